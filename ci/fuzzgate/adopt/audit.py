"""A target's definition of done: it builds, has committed seeds, is in the gate, and each of its
fixed findings has a regression seed.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fuzzgate.adopt import pins
from fuzzgate.model.catalog import Leg
from fuzzgate.model.record import Record
from fuzzgate.model.status import Status
from fuzzgate.reports.phrases import quarantine_terms
from fuzzgate.runs.context import Run
from fuzzgate.store.corpus import corpus_folder
from fuzzgate.system import git

_GATE_CALL = re.compile(r"(?:fuzzgate smoke|fuzz_smoke|fuzz_target)\b(.*)")
_GATE_TRIGGER = re.compile(r"\b(?:pull_request|merge_group|workflow_call)\b")


@dataclass(frozen=True)
class Remark:
    level: Literal["ok", "warning", "problem"]
    subject: str
    text: str


class Audit:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._root = root = run.checkout.root
        listed = git.ask(root, "ls-files", "-z", "--cached", "--recurse-submodules")
        self._tracked = {root / name for name in listed.split("\0") if name}
        self._gate_calls = list(_gate_calls(root))

    def of(self, name: str, seeds: set[Path] | None) -> Iterator[Remark]:
        """`seeds` is None for a target that does not build, which has been said already."""
        gaps = [
            *(self._seed_gaps(name, seeds) if seeds is not None else ()),
            *self._gate_gaps(name),
            *self._regression_gaps(name, seeds),
        ]
        yield from gaps
        if seeds is not None and not gaps:
            yield Remark("ok", name, "meets the definition of done")

    def _seed_gaps(self, name: str, seeds: set[Path]) -> Iterator[Remark]:
        target = self._run.catalog.targets[name]
        folder = self._run.checkout.relative(corpus_folder(self._root, name, target))
        # Those that a build makes or unpacks follow from what is committed.
        is_made = any(not self._is_in_work_tree(seed) for seed in seeds)
        if is_made or seeds & self._tracked or not target.takes_seeds:
            return
        if seeds:
            yield Remark("warning", name, "none of its seeds is committed. Add them to git.")
        else:
            text = f"has no seeds. Commit a few small valid inputs to {folder}/"
            yield Remark("warning", name, text)

    def _is_in_work_tree(self, file: Path) -> bool:
        return file.is_relative_to(self._root) and not file.is_relative_to(self._run.checkout.state)

    def _gate_gaps(self, name: str) -> Iterator[Remark]:
        catalog = self._run.catalog
        target = catalog.targets[name]
        if quarantine := target.quarantine_on(self._run.matcher.today):
            reason = f"quarantined: {quarantine_terms(quarantine)}"
        elif Status.NEW not in catalog.settings.gate.block:
            reason = "`gate.block` lacks `new`, so a new bug blocks nothing"
        elif not all(map(self._is_gated, Leg.all_of(name, target))):
            reason = "no workflow runs it on pull requests. `fuzzgate init` writes one."
        else:
            return
        yield Remark("warning", name, f"is not in the gate: {reason}")

    def _is_gated(self, leg: Leg) -> bool:
        """A call that names no target runs them all, as a matrix does."""
        known = {name for g in self._run.catalog.legs for name in (g.name, g.target_name)}
        named = (words & known for words in self._gate_calls)
        return any(not names or names & {leg.name, leg.target_name} for names in named)

    def _regression_gaps(self, name: str, seeds: set[Path] | None) -> Iterator[Remark]:
        for record in self._run.matcher.records.values():
            is_ours = record.status == "fixed" and name in record.targets
            if is_ours and (gap := self._regression_gap(record, name, seeds)):
                text = f"the fixed finding {record.id} has no regression seed: {gap}"
                yield Remark("problem", name, text)

    def _regression_gap(self, record: Record, name: str, seeds: set[Path] | None) -> str:
        paths = [reproducer.path for reproducer in record.reproducers if reproducer.target == name]
        for path in paths:
            file = self._root / path
            if not file.is_file():
                return f"{path} is missing. Restore it from git."
            if seeds is not None and file not in seeds:
                return f"{path} is outside the corpus. Run `fuzzgate quarantine lift {record.id}`."
            if file not in self._tracked:
                return f"{path} is not committed. Add it to git."
        return "" if paths else "its record names no reproducer. Add the input that showed it."


def _gate_calls(root: Path) -> Iterator[set[str]]:
    """The words after each call of the gate, in the workflows that a pull request may start."""
    top = Path(git.ask(root, "rev-parse", "--show-toplevel") or root)
    for workflow in pins.present(top).values():
        text = re.sub(r"(?m)(?:^|\s)#.*", "", workflow)
        if pins.is_ours(workflow) and "/gate.yml@" in text and _GATE_TRIGGER.search(text):
            yield set()
        for rest in _GATE_CALL.findall(text) if _GATE_TRIGGER.search(text) else ():
            literal = re.sub(r"\$\{\{.*?\}\}|\$\{?\w+|--\w[\w-]*[= ]\S+", " ", rest)
            yield set(re.findall(r"\w[\w.-]*", literal))
