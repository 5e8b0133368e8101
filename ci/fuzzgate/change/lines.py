"""The lines of the product's code that a change adds or edits."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fuzzgate import syntax
from fuzzgate.change import scope
from fuzzgate.model.change import DiffLine
from fuzzgate.model.errors import ToolError
from fuzzgate.syntax import Function, Language, Outline, Statement
from fuzzgate.system import ancestry
from fuzzgate.system.diff import Diff, Hunk
from fuzzgate.system.sources import SourceTree

MAX_FILES = 10_000
_CONTEXT_LINES = 3
_LONGEST_LINE = 200


@dataclass(frozen=True)
class ChangedSource:
    file: str
    language: Language
    lines: Sequence[str]
    statements: dict[int, Statement]
    """For each changed line that holds code, the first statement on it."""
    diff: list[DiffLine]


def branch_diff(root: Path, base: str) -> Diff:
    """Since the branch left `base`, so that what the base has gained meanwhile does not count."""
    return Diff(root, ancestry.merge_base(root, base, "HEAD") or base)


def changed_sources(sources: SourceTree, base: str) -> list[ChangedSource]:
    diff = branch_diff(sources.root, base)
    names = scope.own_files(sources.root, sorted(filter(syntax.language_of, diff.old_names)))
    if len(names) > MAX_FILES:
        raise ToolError(f"it has {len(names):,} source files, and the limit is {MAX_FILES:,}")
    diff.read_ahead(names)
    return [source for name in names if (source := _changed_source(sources, diff, name))]


def outermost_function(statement: Statement) -> Function | None:
    """Closures and nested functions count as part of the function around them."""
    around = [block for block in (statement, *statement.blocks()) if isinstance(block, Function)]
    return around[-1] if around else None


def _changed_source(sources: SourceTree, diff: Diff, name: str) -> ChangedSource | None:
    source, language = sources.find(name), syntax.language_of(name)
    assert language
    # A link may lead anywhere, and the report quotes these lines.
    is_link = (sources.root / name).is_symlink()
    if is_link or not source or not scope.is_own_source(name, language, source.lines):
        return None
    lines = source.lines[:-1] if source.lines[-1:] == [""] else source.lines
    whole = [Hunk(range(0), range(1, len(lines) + 1), "", "")]
    if not (hunks := diff.hunks(name) if diff.old_names[name] else whole):
        return None
    outline = syntax.parse("\n".join(source.lines), language)
    gaps = [hunk.new.start for hunk in hunks if not hunk.new]
    numbers = sorted(
        {number for hunk in hunks for number in hunk.new}.union(_around(gaps, outline))
    )
    statements = {n: outline.lines[n][0] for n in numbers if n in outline.lines}
    own = {n: s for n, s in statements.items() if _is_product_code(s, language, lines)}
    return ChangedSource(name, language, lines, own, [*_shown(hunks, lines)]) if own else None


def _is_product_code(statement: Statement, language: Language, lines: Sequence[str]) -> bool:
    is_docstring = language is Language.PYTHON and all(t.kind == "string" for t in statement.tokens)
    return not is_docstring and scope.is_own_statement(statement, language, lines)


def _around(gaps: Sequence[int], outline: Outline) -> Iterator[int]:
    """The lines on each side of deleted ones. Inside a function, the nearest that hold code."""
    code = sorted(outline.lines)
    # In reverse, so that the outermost function has the last word.
    ends = {
        gap: function.last_line
        for function in reversed(outline.functions)
        for gap in gaps[bisect_right(gaps, function.line) : bisect_right(gaps, function.last_line)]
    }
    for gap in gaps:
        if gap in ends:
            after = bisect_left(code, gap)
            yield from (number for number in code[after - 1 : after + 1] if number <= ends[gap])
        else:
            yield from (gap - 1, gap)


def _shown(hunks: Sequence[Hunk], lines: Sequence[str]) -> Iterator[DiffLine]:
    added = {number for hunk in hunks for number in hunk.new}
    removed = {hunk.new.start: hunk.removed.split("\n") for hunk in hunks if hunk.old}
    near = (range(h.new.start - _CONTEXT_LINES, h.new.stop + _CONTEXT_LINES) for h in hunks)
    for number in sorted({number for numbers in near for number in numbers}):
        yield from (DiffLine(mark="-", text=_cut(text)) for text in removed.get(number, ()))
        if 0 < number <= len(lines):
            yield DiffLine(
                mark="+" if number in added else " ", number=number, text=_cut(lines[number - 1])
            )


def _cut(line: str) -> str:
    return line[:_LONGEST_LINE].rstrip().encode(errors="replace").decode()
