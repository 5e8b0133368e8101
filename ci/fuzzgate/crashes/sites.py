"""Naming a line of code so that the name survives edits around it."""

import re
from functools import lru_cache
from typing import NamedTuple

from fuzzgate.crashes.calls import Call, statements_at
from fuzzgate.crashes.text import one_line
from fuzzgate.model.failure import Site
from fuzzgate.syntax import Outline, Statement, spell

_MAX_TEXT = 1000

_Lines = dict[int, Statement]


class Place(NamedTuple):
    site: Site
    literal: Site
    """As the first release spelled it: with variables' names, and a closure's own symbol."""


def place(call: Call, text: str, literal: str = "") -> Place:
    # Every harness may have an entry function of the same name, so its file tells them apart.
    harness = call.source.path if call.is_entry and call.source else None
    prefix = f"{one_line(harness)}:" if harness else ""
    return Place(
        Site(function=prefix + call.name, text=one_line(text, _MAX_TEXT)),
        Site(function=prefix + call.plain_name, text=one_line(literal or text, _MAX_TEXT)),
    )


@lru_cache(maxsize=4096)
def line_place(call: Call, *, deliberate: bool = False) -> Place:
    """The call's line, with as much context as tells it from the function's other lines."""
    if not call.statements:
        return place(call, "")
    first, line = call.statements[0], call.frame.line
    text = _text(call.outline, line)
    equal = {n: s for n, s in _lines(call.namesakes).items() if _text(call.outline, n) == text}
    # A bare `abort()` says nothing; what guards it names the bug.
    is_bare = deliberate and not first.body and not re.search(r"""["']|\(.*[<>=]""", text)
    spellings = _in_context(call, line, equal | {line: first}, min_guards=int(is_bare))
    which = which_on_line(call, call.frame.column)
    return place(call, *(text + context + which for context in spellings))


def header_place(call: Call, header: Statement) -> Place:
    statements = (found for function in call.namesakes for found in function.walk())
    equal = {found.line: found for found in statements if found.text == header.text}
    spellings = _in_context(call, header.line, equal | {header.line: header}, min_guards=0)
    return place(call, *(header.text + context for context in spellings))


def _in_context(call: Call, line: int, equal: _Lines, min_guards: int) -> tuple[str, str]:
    """What tells the line from those equal to it: without variables' names, and literally."""
    if len(equal) == 1 and not min_guards:
        return "", ""
    names = _own_names(call.outline, call.namesakes)
    context, is_unique = _context(line, equal, min_guards, dict.fromkeys(names, "_"))
    if not is_unique:
        numbered = _context(line, equal, min_guards, {n: f"${i}" for i, n in enumerate(names, 1)})
        context = numbered[0] if numbered[1] else context
    function = equal[line].function
    inside = {n: s for n, s in equal.items() if n == line or (function and function in s.blocks())}
    return context, _context(line, inside, min_guards, {})[0]


def _context(line: int, equal: _Lines, needed: int, aliases: dict[str, str]) -> tuple[str, bool]:
    """The fewest guards that tell the line from its twins, and whether any do."""

    def spelled(guard: Statement) -> str:
        return spell(
            token._replace(text=aliases.get(token.text, token.text))
            if token.kind == "name"
            else token
            for token in guard.tokens
        )

    twins = {number: [*map(spelled, statement.guards())] for number, statement in equal.items()}
    guards = twins.pop(line)
    while needed < len(guards) and any(c[:needed] == guards[:needed] for c in twins.values()):
        needed += 1
    same = [number for number, other in twins.items() if other[:needed] == guards[:needed]]
    earlier = sum(number < line for number in same)
    context = "".join(f" <- {guard}" for guard in guards[:needed])
    return context + (f" #{earlier + 1}" if earlier else ""), not (same and guards)


@lru_cache(maxsize=256)
def _own_names(outline: Outline, functions: tuple[Statement, ...]) -> list[str]:
    """The names that a rename nearby may change, in the order in which they first appear."""
    statements = [found for function in functions for found in (function, *function.walk())]
    own = {name for found in statements for name in found.variables}
    own |= {function.name for function in outline.functions}
    words = (token.text for found in statements for token in found.tokens)
    return [word for word in dict.fromkeys(words) if word in own]


@lru_cache(maxsize=256)
def _lines(functions: tuple[Statement, ...]) -> _Lines:
    """Each of their lines, with its first statement."""
    statements = [found for function in functions for found in (function, *function.walk())]
    return {token.line: found for found in reversed(statements) for token in found.tokens}


@lru_cache(maxsize=65536)
def _text(outline: Outline, line: int) -> str:
    """The line's tokens, and those that follow until the brackets opened there are closed."""
    texts = []
    for statement in statements_at(outline, line):
        tokens, depth = [], 0
        for token in statement.tokens:
            if token.line > line and depth == 0:
                break
            if token.line >= line:
                tokens.append(token)
                depth = max(depth + token.nesting, 0)
        texts.append(spell(tokens))
    return ";".join(texts)


def which_on_line(call: Call, column: int) -> str:
    """Tells the second call in `a.unwrap() + b.unwrap()` from the first."""
    if not (column and call.source and call.statements):
        return ""
    text, start = call.source.lines[call.frame.line - 1], column - 1
    word = re.match(r"\w+", text[start:])
    earlier = len(re.findall(rf"\b{word[0]}\b", text[:start])) if word else 0
    return f" @{earlier + 1}" if earlier else ""
