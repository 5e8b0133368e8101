"""Measures how much of the change a run reached. Whatever goes wrong here, the verdict stands."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from fuzzgate.change.coverage import LegCoverage, covered
from fuzzgate.change.lines import ChangedSource, changed_sources
from fuzzgate.engines import engine_named
from fuzzgate.engines.builds import engine_of, harness_of
from fuzzgate.engines.coverage import InputsOf, Measurement, MeasuresCoverage, own_files
from fuzzgate.engines.workspace import Builder, Workspace
from fuzzgate.model.change import Change, NotMeasured
from fuzzgate.model.errors import ToolError
from fuzzgate.model.report import Finding, LegReport
from fuzzgate.store.corpus import all_inputs
from fuzzgate.triage.base import BaseCommit


class ChangeCoverage:
    """Shared by the legs of a run."""

    def __init__(self, workspace: Workspace, base: BaseCommit) -> None:
        self._workspace = workspace
        self._sources = workspace.checkout.sources
        self._base = base
        self._hits: dict[str, dict[str, Counter[int]]] = {}
        self._unmeasured: dict[str, NotMeasured] = {}

    @contextmanager
    def measuring(self, builder: Builder, *, at_once: bool) -> Iterator[None]:
        """Measures the corpus as the block leaves it. `at_once` builds for that in the meantime."""
        ended, has_fuzzed = threading.Event(), False

        def inputs_of(built: Builder) -> list[Path]:
            ended.wait()
            if not has_fuzzed:
                raise ToolError("it did not fuzz to its end")
            # An engine starts from inputs like these, but does not keep them in its corpus.
            folder = built.cleanup.enter_context(built.scratch())
            for name, data in {"empty": b"", "one byte": b"\n"}.items():
                (folder / name).write_bytes(data)
            return [*all_inputs(built), *sorted(folder.iterdir())]

        with ThreadPoolExecutor(1) as pool:
            early = pool.submit(self._measure, builder, inputs_of) if at_once else None
            try:
                yield
                has_fuzzed = True
            finally:
                ended.set()
            (early or pool.submit(self._measure, builder, inputs_of)).result()

    def add(self, builder: Builder, measurement: Measurement) -> None:
        files = {name: file.hits for name, file in own_files(measurement, self._sources).items()}
        if harness := harness_of(builder).facts.source:
            # Go leaves it out, but it is where calls begin.
            files.setdefault(builder.checkout.relative(harness), Counter())
        self._hits[builder.leg.name] = files

    def report(self, legs: Sequence[LegReport], findings: Sequence[Finding]) -> Change:
        try:
            changed = self._changed()
        except ToolError as error:
            return Change(not_measured=[NotMeasured(reason=str(error))])
        measured = [
            LegCoverage(leg.name, leg.target, _with_stacks(self._hits[leg.name], leg, findings))
            for leg in legs
            if leg.name in self._hits
        ]
        change = covered(changed, measured, self._sources)
        change.not_measured = [
            self._unmeasured.get(leg.name) or _why_not(leg)
            for leg in legs
            if changed and leg.name not in self._hits and leg.verdict != "unaffected"
        ]
        return change

    def _changed(self) -> list[ChangedSource]:
        if self._base.problem:
            raise ToolError("the base cannot be read")
        return self._workspace.once(
            "change", lambda: changed_sources(self._sources, self._base.commit)
        )

    def _measure(self, builder: Builder, inputs_of: InputsOf) -> None:
        leg = builder.leg
        try:
            if isinstance(engine := engine_of(leg), MeasuresCoverage) and self._changed():
                self.add(builder, engine.coverage(builder, leg.target, inputs_of))
        except Exception as error:
            reason = str(error) if isinstance(error, ToolError) else repr(error)
            self._unmeasured[leg.name] = NotMeasured(leg=leg.name, reason=reason)


def _why_not(leg: LegReport) -> NotMeasured:
    if not isinstance(engine_named(leg.engine), MeasuresCoverage):
        reason = f"the {leg.engine} engine has no line coverage"
        return NotMeasured(leg=leg.name, reason=reason, failed=False)
    if leg.quarantine:
        return NotMeasured(leg=leg.name, reason="it is in quarantine", failed=False)
    return NotMeasured(leg=leg.name, reason="it did not run to its end")


def _with_stacks(
    files: dict[str, Counter[int]], leg: LegReport, findings: Iterable[Finding]
) -> dict[str, Counter[int]]:
    """An input that fails leaves no profile, but the lines on its stack have surely run."""
    for finding in (finding for finding in findings if leg.target in finding.targets):
        for frame in (frame for frame in finding.stack if frame.own):
            files.setdefault(frame.file, Counter())[frame.line] += 1
    return files
