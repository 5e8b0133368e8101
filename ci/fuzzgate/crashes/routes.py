"""The way by which an input came to a bug."""

from fuzzgate.crashes.calls import Call, Owner, without_recursion
from fuzzgate.crashes.sites import line_place, which_on_line
from fuzzgate.model.failure import Location


def route_to(culprit: Call | None, stacks: list[list[Call]]) -> list[Location]:
    """The repository's call sites outside the culprit, innermost first, with no recursion.

    Each one's `text` tells it from the function's other call sites.
    """
    outer_parts = (
        calls[index:]
        for calls in stacks
        for index, call in enumerate(calls)
        if culprit and call.key == culprit.key
    )
    # One of a hang's samples may have been cut short before the harness.
    calls = max(outer_parts, key=lambda part: part[-1].is_entry, default=[])
    # Python before 3.12 gives a comprehension a frame of its own, on its function's line.
    callers = {
        (call.frame.file, call.frame.line, call.name): call
        for call in without_recursion(calls)[1:]
        if call.owner is Owner.REPOSITORY
    }
    return [call.location.model_copy(update={"text": _text(call)}) for call in callers.values()]


def _text(call: Call) -> str:
    return line_place(call).site.text + which_on_line(call, call.frame.call_column)
