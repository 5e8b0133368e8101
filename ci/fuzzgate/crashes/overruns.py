"""Which line lacks the length check, when an access runs past a buffer's end.

An accessor such as `read_u32(p)` cannot know the buffer's size, so its caller lacks it. And
consecutive accesses, such as `a = p[0]; b = p[1];`, lack one check between them: the input's
length decides which of them fails, so the first names the bug.
"""

import re

from fuzzgate.crashes.calls import Call, Owner, program
from fuzzgate.syntax import Statement, spell

_OVERRUN = re.compile(r"[\w-]+-buffer-overflow|container-overflow|IndexError")
_SUBSCRIPT = re.compile(r"((?:\w|\.|->)+)\[([^\[\]]*)\]")
_CONSTANT_SUBSCRIPT = re.compile(r"(\w+)\[\d+\]")
_CURSOR = re.compile(r"\*((?:\w|\.|->)+)\+\+")
_CONSTANT_PART = re.compile(r"(?:^|\+)(?:\d+|0x[\da-fA-F]+)$")
_COPY = re.compile(r"(?:return )?(?:std::)?mem(?:cpy|move|set)\((.*)\)")
_CALL = re.compile(r"\b(?!(?:return|if)\b)\w+\(")
_BARE_CALL = re.compile(r"(?!return\b)[\w:]+\(.*\)|throw\b.*")
_LONGEST_LINE = 500
_MAX_STATEMENTS = 6


def accessors_caller(calls: list[Call]) -> Call | None:
    inner = program(calls)[:2]
    if len(inner) < 2 or any(c.owner is not Owner.REPOSITORY or c.is_entry for c in inner):
        return None
    return inner[1] if _is_accessor(inner[0]) else None


def first_call(caller: Call, accessor: Call) -> Call:
    """The caller, moved up to the first of calls such as `w = u32(p); h = u16(p + 4);`."""
    if not (caller.statements and accessor.function):
        return caller
    first = caller.statements[-1]
    if passed := re.search(rf"\b{accessor.function.name}\(&?((?:\w|\.|->)+)[^,()]*\)", first.text):
        reads = re.compile(rf"=(?:\(\w+\))?\w+\(&?{re.escape(passed[1])}(?:[+\[][^,()]*)?\)$")
        for earlier in filter(caller.work.__contains__, first.earlier()):
            if earlier.body or not reads.search(earlier.text):
                break
            first = earlier
        return caller.at(first.line)
    return caller


def first_access(call: Call, failure_type: str) -> Call:
    """The innermost call, moved up to the line where its run of accesses begins."""
    first = call.frame.line
    if not _OVERRUN.fullmatch(failure_type) or not call.statements:
        return call
    failing = call.statements[0]
    buffers = _buffers(call.statements, first, failing)
    top = call.function.line if call.function else first
    for line in range(first - 1, top - 1, -1) if buffers else ():
        on_line = call.outline.lines.get(line, [])
        if statements := [found for found in on_line if found is failing or found in call.work]:
            if _buffers(statements, line, failing) != buffers:
                break
            first = line
    return call.at(first)


def _buffers(statements: list[Statement], line: int, failing: Statement) -> set[tuple[str, str]]:
    """What the line accesses, less constant offsets. Nothing if it may branch or call."""
    is_straight = all(
        other is failing or (other.parent is failing.parent and not other.body and not failing.body)
        for other in statements
    )
    text = ";".join(spell([t for t in other.tokens if t.line == line]) for other in statements)
    if not is_straight or len(text) > _LONGEST_LINE or _CALL.search(text):
        return set()
    subscripts = _SUBSCRIPT.findall(text)
    if len(subscripts) != text.count("["):
        return set()
    cursors = {(pointer, "") for pointer in _CURSOR.findall(text)}
    return cursors | {(buffer, _CONSTANT_PART.sub("", index)) for buffer, index in subscripts}


def _reads_nothing(statement: Statement) -> bool:
    """Is it a call whose result is unused, or a check that leads only to such calls?"""
    if statement.body:
        return all(map(_reads_nothing, statement.body))
    return bool(_BARE_CALL.fullmatch(statement.text)) and not _COPY.match(statement.text)


def _is_accessor(call: Call) -> bool:
    """Is every access at a fixed place in a parameter, or a copy just as the caller asked?"""
    work = [statement for statement in call.work if not _reads_nothing(statement)]
    if not call.function or len(work) > _MAX_STATEMENTS or any(found.body for found in work):
        return False
    buffers: list[str] = []
    for text in (statement.text for statement in work):
        if copy := _COPY.fullmatch(text):
            buffers += [
                o for o in copy[1].split(",") if not re.fullmatch(r"&\w+|\d+|sizeof\b.*", o)
            ]
        elif re.search(r"\[|->|\.|\b(?!return\b)\w+\(", _CONSTANT_SUBSCRIPT.sub("", text)):
            return False
        else:
            buffers += _CONSTANT_SUBSCRIPT.findall(text)
    parameters = {parameter.name for parameter in call.function.parameters}
    # An unused parameter may be the length that it should have checked.
    used = {token.text for statement in work for token in statement.tokens}
    return bool(buffers) and set(buffers) <= parameters <= used
