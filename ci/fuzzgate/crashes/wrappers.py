"""A C++ wrapper's stack does not show its cause, but its message usually quotes it."""

import re

from fuzzgate.crashes.calls import Call, program
from fuzzgate.crashes.failure_types import CONVERSION
from fuzzgate.crashes.helpers import through_helpers
from fuzzgate.crashes.text import normalize
from fuzzgate.model.failure import Failure
from fuzzgate.syntax import Statement

_LIBRARY_WORDS = re.compile(
    r"\b(?:basic_string(?:_view)?|vector|deque|array|bitset|(?:unordered_)?map|_Map_base|std)::\w+"
    rf"|\b{CONVERSION}\b"
)
_PROSE = re.compile(r'"((?=.*[A-Za-z]{3})[^"\\ :]*[ :][^"\\]*)"')


def quoted_cause(failure: Failure, calls: list[Call]) -> str:
    """What the message says of a cause that the stack does not show, if there is one."""
    calls = program(calls)
    if failure.identity:
        # It was thrown again, or the stack was unwound.
        has_source = any(call.source for call in calls)
        return _fixed_words(failure.message, calls, set()) if has_source else failure.identity
    throws = (found for call in through_helpers(calls, failure) for found in call.statements)
    handler = next((g for throw in throws for g in throw.guards() if g.keyword == "catch"), None)
    if handler is None or not _uses_exception(handler):
        return ""
    return _fixed_words(failure.message, calls, set(handler.walk()))


def _fixed_words(message: str, calls: list[Call], wrapping: set[Statement]) -> str:
    """What the standard library or the program wrote, since the rest may come from the input."""
    written = {
        prose[1].strip()
        for outline in {call.outline for call in calls}
        for statement in outline.statements
        if statement not in wrapping
        for token in statement.tokens
        if (prose := _PROSE.fullmatch(token.text)) and prose[1].strip() in message
    }
    # Leaves the id alone when the source gains a string that is part of another.
    whole = [text for text in written if not any(text in other for other in written - {text})]
    return " | ".join([*sorted(whole), *_LIBRARY_WORDS.findall(message)[-1:]]) or normalize(message)


def _uses_exception(handler: Statement) -> bool:
    caught = handler.tokens[-2].text if handler.tokens[1:] else ""
    return caught.isidentifier() and any(
        token.text == caught for statement in handler.walk() for token in statement.tokens
    )
