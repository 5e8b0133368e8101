"""Gathers the legs' line coverage, and says how much of the change they reached."""

from collections import Counter
from collections.abc import Iterable, Sequence

from fuzzgate.change.coverage import LegCoverage, covered
from fuzzgate.change.lines import ChangedSource, changed_sources
from fuzzgate.engines import engine_named
from fuzzgate.engines.coverage import Measurement, MeasuresCoverage, own_files
from fuzzgate.engines.workspace import Builder, Workspace
from fuzzgate.model.change import Change, NotMeasured
from fuzzgate.model.errors import ToolError
from fuzzgate.model.report import Finding, LegReport
from fuzzgate.model.status import Verdict
from fuzzgate.triage.base import BaseCommit


class ChangeCoverage:
    """Shared by the legs of a run."""

    def __init__(self, workspace: Workspace, base: BaseCommit, targets: Iterable[str]) -> None:
        """`targets` are all of the catalog's."""
        self._workspace = workspace
        self._sources = workspace.checkout.sources
        self._base = base
        self._targets = set(targets)
        self._hits: dict[str, dict[str, Counter[int]]] = {}
        self._unmeasured: dict[str, NotMeasured] = {}

    def has_code(self) -> bool:
        try:
            return bool(self.changed())
        except ToolError:
            return False

    def add(self, builder: Builder, measurement: Measurement) -> None:
        files = {name: file.hits for name, file in own_files(measurement, self._workspace).items()}
        for file in measurement.harness_files:
            files.setdefault(builder.checkout.relative(file), Counter())
        self._hits[builder.leg.name] = files

    def give_up(self, leg: NotMeasured) -> None:
        assert leg.leg
        self._unmeasured[leg.leg] = leg

    def report(self, legs: Sequence[LegReport], findings: Sequence[Finding]) -> Change:
        try:
            changed = self.changed()
        except ToolError as error:
            return Change(not_measured=[NotMeasured(reason=str(error))])
        measured = [
            LegCoverage(leg.name, leg.target, _with_stacks(self._hits[leg.name], leg, findings))
            for leg in legs
            if leg.name in self._hits
        ]
        # Also of a leg that was not measured, or the line that fails would be "never reached".
        stacks = {(f.file, f.line) for finding in findings for f in finding.stack if f.own}
        change = covered(changed, measured, self._sources).with_executed(stacks)
        change.not_measured = [
            self._unmeasured.get(leg.name) or _why_not(leg)
            for leg in legs
            if changed and leg.name not in self._hits and leg.verdict is not Verdict.UNAFFECTED
        ]
        if changed:
            change.other_targets = sorted(self._targets - {leg.target for leg in legs})
        return change

    def changed(self) -> list[ChangedSource]:
        if self._base.problem:
            raise ToolError("the commit to compare with cannot be read")
        return self._workspace.once(
            "change", lambda: changed_sources(self._sources, self._base.commit)
        )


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
