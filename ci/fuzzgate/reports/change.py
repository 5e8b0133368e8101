"""What every format says about the coverage of the change."""

from collections.abc import Iterator

from fuzzgate.model.change import Change, ChangedFunction, NotMeasured
from fuzzgate.model.words import counted

FUNCTIONS_LISTED = 10
_REASONS_LISTED = 5


def sentences(change: Change) -> Iterator[str]:
    yield answer(change)
    yield from map(never_reached, change.unreached[:FUNCTIONS_LISTED])
    yield from remarks(change)


def answer(change: Change) -> str:
    """To "did you fuzz my change?"."""
    if not change.is_measured:
        return "Your change: not measured."
    if not change.lines:
        return "Your change: it alters no line that a fuzzer could run."
    ran = f"{change.executed:,} of {counted(change.lines, 'changed line')}"
    return f"Your change: the fuzzers ran {ran}."


def remarks(change: Change) -> Iterator[str]:
    if more := len(change.unreached[FUNCTIONS_LISTED:]):
        yield f"Never reached: {counted(more, 'more function')}, which report.json lists."
    by_reason: dict[str, list[NotMeasured]] = {}
    for part in change.not_measured:
        by_reason.setdefault(part.reason.rstrip("."), []).append(part)
    for reason, parts in list(by_reason.items())[:_REASONS_LISTED]:
        legs = ", ".join(part.leg for part in parts if part.leg)
        log = f" See {parts[0].log}." if parts[0].log else ""
        yield f"Not measured{' for ' * bool(legs)}{legs}: {reason}.{log}"


def never_reached(function: ChangedFunction) -> str:
    place = f"{function.file}:{function.line}, {counted(function.lines, 'line')}"
    return f"Never reached: {function.label} ({place}). {next_step(function)}"


def next_step(function: ChangedFunction) -> str:
    if not function.linked_by and function.left_out_of:
        return (
            f"The build of {', '.join(function.left_out_of)} compiles its file without it, "
            "so it needs other build options."
        )
    if not function.linked_by:
        return "No target links or imports it, so it needs a harness."
    targets = ", ".join(function.linked_by)
    if not function.called:
        return (
            f"No target calls it. It is part of {targets}, but needs a harness before a seed helps."
        )
    return f"It is part of {targets}, but no input got there, so it needs a seed."
