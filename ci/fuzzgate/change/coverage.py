"""Lays the targets' line coverage over the changed lines."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from fuzzgate.change.callers import uncalled
from fuzzgate.change.lines import ChangedSource, outermost_function
from fuzzgate.model.change import Change, ChangedFile, ChangedFunction, union
from fuzzgate.model.failure import Sources
from fuzzgate.syntax import Function, Statement

MAX_DIFF_LINES = 5000

Hits = Mapping[int, int]
"""For each line of a file that a coverage tool counts, also if it never ran."""


@dataclass(frozen=True)
class LegCoverage:
    leg: str
    target: str
    files: Mapping[str, Hits]
    """Every file of the repository that it links or imports."""


def covered(
    changed: Sequence[ChangedSource], legs: Iterable[LegCoverage], sources: Sources
) -> Change:
    parts = [_of_leg(changed, leg, sources) for leg in legs] or [_of_leg(changed, None, sources)]
    change = union(parts)
    assert change
    room = MAX_DIFF_LINES
    for file, source in zip(change.files, changed, strict=True):
        file.diff, room = source.diff[:room], max(0, room - len(source.diff))
    return change


def _of_leg(changed: Sequence[ChangedSource], leg: LegCoverage | None, sources: Sources) -> Change:
    change, unreached = Change(measured=[leg.leg] if leg else []), {}
    for source in changed:
        hits, file = leg.files.get(source.file, {}) if leg else {}, ChangedFile(file=source.file)
        by_function: dict[Function | None, dict[int, Statement]] = {}
        for number, statement in source.statements.items():
            by_function.setdefault(outermost_function(statement), {})[number] = statement
        for function, statements in by_function.items():
            if function and not _body_hits(function, hits):
                file.unlinked += statements
                change.functions.append(_entry(source.file, function))
                continue
            ran = {n: counts for n, s in statements.items() if (counts := _hits_of(n, s, hits))}
            file.executed += [number for number, counts in ran.items() if any(counts)]
            file.missed += [number for number, counts in ran.items() if not any(counts)]
            if function and leg:
                entry = _entry(source.file, function)
                entry.linked_by, entry.targets = (
                    [leg.target],
                    [leg.target] * any(map(any, ran.values())),
                )
                change.functions.append(entry)
                if not any(_body_hits(function, hits)):
                    unreached[source.file, function.line] = function
        change.files.append(file)
    unnamed = uncalled(unreached, leg.files, sources) if leg else set()
    for entry in change.functions:
        entry.called = (entry.file, entry.line) not in unnamed
    return change


def _entry(file: str, function: Function) -> ChangedFunction:
    return ChangedFunction(
        name=function.name, file=file, line=function.line, last_line=function.last_line
    )


def _hits_of(number: int, statement: Statement, hits: Hits) -> list[int]:
    """The counts that speak for a line. None do if it compiles to nothing, as a declaration may."""
    if isinstance(statement, Function) and not statement.is_closure:
        # Python runs a `def` line on import, whether or not the function is ever called.
        return _body_hits(statement, hits)
    # Some tools count only one line of a statement that has several.
    lines = [number] if number in hits else {token.line for token in statement.tokens}
    return [hits[line] for line in lines if line in hits]


def _body_hits(function: Function, hits: Hits) -> list[int]:
    first = function.body[0].line if function.body else function.line
    return [hits[line] for line in range(first, function.last_line + 1) if line in hits]
