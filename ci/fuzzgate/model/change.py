"""How much of a change the fuzzers ran, as the report keeps it."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Literal, Self

from pydantic import Field

from fuzzgate.model.base import Count, Name, Reported


class DiffLine(Reported):
    mark: Literal["+", "-", " "]
    number: int = Field(0, description="In today's file; 0 for a removed line.")
    text: str


class ChangedFile(Reported):
    """Each changed line that holds code is in one of the three lists."""

    file: str
    executed: list[int] = []
    missed: list[int] = Field([], description="A target links or imports it, but it never ran.")
    unlinked: list[int] = Field([], description="No measured target links or imports it.")
    diff: list[DiffLine] = Field([], description="Left out in the later files of a large change.")

    @property
    def lines(self) -> list[int]:
        return [*self.executed, *self.missed, *self.unlinked]


class ChangedFunction(Reported):
    name: str
    owner: str = Field("", description="The type that it is a method of.")
    file: str
    line: int
    last_line: int = 0
    lines: Count = Field(0, description="Its changed lines that hold code.")
    executed: Count = 0
    targets: list[Name] = Field([], description="The targets that ran any of those lines.")
    linked_by: list[Name] = Field([], description="The targets that link or import it.")
    called: bool = Field(True, description="False if nothing that ran can lead to it.")
    left_out_of: list[Name] = Field([], description="The targets that compile its file without it.")

    @property
    def label(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name


class NotMeasured(Reported):
    leg: Name | None = Field(None, description="None if the change itself could not be read.")
    reason: str
    failed: bool = Field(True, description="False if the leg never has line coverage to give.")
    log: str | None = None


class Change(Reported):
    lines: Count = Field(0, description="Changed lines that hold code.")
    executed: Count = 0
    functions: list[ChangedFunction] = Field([], description="Each added or edited one.")
    files: list[ChangedFile] = []
    measured: list[Name] = Field([], description="The legs whose line coverage this holds.")
    not_measured: list[NotMeasured] = []
    other_targets: list[Name] = Field([], description="Those of the catalog that it leaves out.")

    @property
    def is_whole(self) -> bool:
        """Whether it speaks for every target."""
        return not (self.not_measured or self.other_targets)

    @property
    def is_measured(self) -> bool:
        return bool(self.measured) or self.is_whole

    @property
    def unreached(self) -> list[ChangedFunction]:
        """The largest first."""
        never = (f for f in self.functions if f.lines and not f.executed and self.is_measured)
        return sorted(never, key=lambda function: -function.lines)

    def with_executed(self, lines: Collection[tuple[str, int]]) -> Self:
        """`lines` are known to have run, each given by its file and its number."""

        def marked(file: ChangedFile) -> ChangedFile:
            ran = {number for number in file.lines if (file.file, number) in lines}
            moved = {
                "executed": sorted({*file.executed, *ran}),
                "missed": [number for number in file.missed if number not in ran],
                "unlinked": [number for number in file.unlinked if number not in ran],
            }
            return file.model_copy(update=moved)

        return self.model_copy(update={"files": [*map(marked, self.files)]}).counted()

    def counted(self) -> Self:
        """With each total worked out from `files`."""
        numbers = {file.file: (sorted(file.lines), sorted(file.executed)) for file in self.files}

        def count(function: ChangedFunction) -> ChangedFunction:
            lines, executed = (
                max(0, bisect_right(ns, function.last_line) - bisect_left(ns, function.line))
                for ns in numbers.get(function.file, ([], []))
            )
            return function.model_copy(update={"lines": lines, "executed": executed})

        totals = {
            "lines": sum(len(file.lines) for file in self.files),
            "executed": sum(len(file.executed) for file in self.files),
            "functions": [*map(count, self.functions)],
        }
        return self.model_copy(update=totals)

    def shortfall(self, percent: float | None) -> str:
        """Why the change misses `gate.min_changed_lines`. A failed measurement proves no miss."""
        has_gaps = self.other_targets or any(part.failed for part in self.not_measured)
        is_sure = self.is_measured and not has_gaps
        if percent is None or not is_sure or 100 * self.executed >= percent * self.lines:
            return ""
        return (
            f"the fuzzers ran {self.executed:,} of {self.lines:,} changed lines, and "
            f"`gate.min_changed_lines` asks for {percent:g}%. Add a seed or a harness that reaches "
            "the rest."
        )


def union(changes: Sequence[Change], reported: Collection[str] = ()) -> Change | None:
    """Of the legs of a matrix, in which the targets in `reported` have a report."""
    files, functions = defaultdict(list), defaultdict(list)
    for change in changes:
        for file in change.files:
            files[file.file].append(file)
        for function in change.functions:
            functions[function.file, function.line].append(function)
    joined = Change(
        files=[*map(_joined_file, files.values())],
        functions=[*map(_joined_function, functions.values())],
        measured=_all_of(change.measured for change in changes),
        not_measured=[*{(n.leg, n.reason): n for c in changes for n in c.not_measured}.values()],
        other_targets=[t for t in _all_of(c.other_targets for c in changes) if t not in reported],
    )
    return joined.counted() if changes else None


def _joined_file(parts: Sequence[ChangedFile]) -> ChangedFile:
    executed = {line for part in parts for line in part.executed}
    missed = {line for part in parts for line in part.missed} - executed
    unlinked = set.intersection(*(set(part.unlinked) for part in parts))
    lines = {"executed": sorted(executed), "missed": sorted(missed), "unlinked": sorted(unlinked)}
    return parts[0].model_copy(update=lines)


def _joined_function(parts: Sequence[ChangedFunction]) -> ChangedFunction:
    linked = [part for part in parts if part.linked_by] or parts
    joined = {
        "targets": _all_of(part.targets for part in parts),
        "linked_by": _all_of(part.linked_by for part in parts),
        "left_out_of": _all_of(part.left_out_of for part in parts),
        "called": any(part.called for part in linked),
    }
    return parts[0].model_copy(update=joined)


def _all_of(groups: Iterable[Iterable[str]]) -> list[str]:
    return sorted({name for group in groups for name in group})
