"""Lays the targets' line coverage over the changed lines."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from fuzzgate.change.callers import Callers, Hits, body_hits, owners_of
from fuzzgate.change.imports import imported_late, module_name
from fuzzgate.change.lines import ChangedSource, outermost_function
from fuzzgate.change.scope import depends_on_options
from fuzzgate.model.change import Change, ChangedFile, ChangedFunction, union
from fuzzgate.model.failure import Sources
from fuzzgate.model.words import as_unicode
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
    files = {**_not_yet_imported(changed, files, sources), **files}
    callers = Callers(files, sources)
    for source in changed:
        hits, file = files.get(source.file, {}), ChangedFile(file=as_unicode(source.file))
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
            elif function and _runs_as_it_is_defined(function, source, hits):
                ran = {}
            file.executed += [number for number, counts in ran.items() if any(counts)]
            file.missed += [number for number, counts in ran.items() if not any(counts)]
            if function:
                change.functions.append(entry := _entry(source.file, function))
                entry.linked_by = targets
                entry.targets = targets if any(map(any, ran.values())) else []
                entry.called = callers.may_reach(source.file, function)
        change.files.append(file)
    return change


def _not_yet_imported(
    changed: Sequence[ChangedSource], linked: Iterable[str], sources: Sources
) -> dict[str, Hits]:
    """Python modules that a target imports on a path that no input took. They need no harness."""
    modules = [source for source in changed if source.language is Language.PYTHON]
    importers = (sources.find(file) for file in linked if modules and file.endswith(".py"))
    names = {name for one in importers if one for name in imported_late("\n".join(one.lines))}
    return {
        module.file: dict.fromkeys(range(1, len(module.lines) + 1), 0)
        for module in modules
        if module_name(module.file) in names
    }


def _runs_as_it_is_defined(function: Function, source: ChangedSource, hits: Hits) -> bool:
    """Of Python's `def f(): return 1`, line coverage cannot tell the import from a call."""
    if source.language is not Language.PYTHON or not function.body:
        return False
    line = function.body[0].line
    return bool(hits.get(line)) and any(token.line == line for token in function.tokens)


def _entry(file: str, function: Function) -> ChangedFunction:
    return ChangedFunction(
        name=function.name,
        owner="".join(owners_of(function)[:1]),
        file=as_unicode(file),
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
