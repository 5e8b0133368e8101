"""Lays the targets' line coverage over the changed lines."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from fuzzgate.change.callers import Callers, Hits, body_hits, owners_of
from fuzzgate.change.lines import ChangedSource, outermost_function
from fuzzgate.change.scope import depends_on_options
from fuzzgate.model.change import Change, ChangedFile, ChangedFunction, union
from fuzzgate.model.failure import Sources
from fuzzgate.syntax import Function, Language, Statement

MAX_DIFF_LINES = 5000
_DROP_UNUSED_CODE = (Language.CPP, Language.RUST)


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
    change = Change(measured=[leg.leg] if leg else [])
    files, targets = (leg.files, [leg.target]) if leg else ({}, [])
    callers = Callers(files, sources)
    for source in changed:
        hits, file = files.get(source.file, {}), ChangedFile(file=source.file)
        by_function: dict[Function | None, dict[int, Statement]] = {}
        for number, statement in source.statements.items():
            by_function.setdefault(outermost_function(statement), {})[number] = statement
        for function, statements in by_function.items():
            ran = {n: counts for n, s in statements.items() if (counts := _hits_of(n, s, hits))}
            if function and not body_hits(function, hits):
                if not hits or depends_on_options(function, source.language, source.lines):
                    file.unlinked += statements
                    change.functions.append(entry := _entry(source.file, function))
                    entry.left_out_of = targets if hits else []
                    continue
                ran = {n: [0] for n in statements if source.language in _DROP_UNUSED_CODE}
            file.executed += [number for number, counts in ran.items() if any(counts)]
            file.missed += [number for number, counts in ran.items() if not any(counts)]
            if function:
                change.functions.append(entry := _entry(source.file, function))
                entry.linked_by = targets
                entry.targets = targets if any(map(any, ran.values())) else []
                entry.called = callers.may_reach(source.file, function)
        change.files.append(file)
    return change


def _entry(file: str, function: Function) -> ChangedFunction:
    return ChangedFunction(
        name=function.name,
        owner="".join(owners_of(function)[:1]),
        file=file,
        line=function.line,
        last_line=function.last_line,
    )


def _hits_of(number: int, statement: Statement, hits: Hits) -> list[int]:
    """The counts that speak for a line. None do if it compiles to nothing, as a declaration may."""
    if isinstance(statement, Function) and not statement.is_closure:
        # Python runs a `def` line on import, whether or not the function is ever called.
        return body_hits(statement, hits)
    # Some tools count only one line of a statement that has several.
    lines = [number] if number in hits else {token.line for token in statement.tokens}
    return [hits[line] for line in lines if line in hits]
