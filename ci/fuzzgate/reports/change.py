"""What every format says about the coverage of the change."""

from collections.abc import Iterator

from fuzzgate.model.change import Change, ChangedFunction, NotMeasured
from fuzzgate.model.words import counted

FUNCTIONS_LISTED = 10
_REASONS_LISTED = 5


def sentences(change: Change) -> Iterator[str]:
    yield answer(change)
    yield from (never_reached(function, change) for function in change.unreached[:FUNCTIONS_LISTED])
    yield from remarks(change)


def answer(change: Change) -> str:
    """To "did you fuzz my change?"."""
    if not change.is_measured:
        return "Your change: not measured."
    if not change.lines:
        return "Your change: none of its lines counts for coverage."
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
    if others := change.other_targets:
        yield f"Not measured for {', '.join(others)}: no run is in this report."


def never_reached(function: ChangedFunction, change: Change) -> str:
    place = f"{function.file}:{function.line}, {counted(function.lines, 'line')}"
    return f"Never reached: {function.label} ({place}). {next_step(function, change)}"


def next_step(function: ChangedFunction, change: Change) -> str:
    target, needs = ("target", "needs") if change.is_whole else ("measured target", "may need")
    if not function.linked_by and function.left_out_of:
        return (
            f"The build of {', '.join(function.left_out_of)} compiles its file without it, "
            f"so it {needs} other build options."
        )
    if not function.linked_by:
        return f"No {target} links or imports it, so it {needs} a harness."
    targets = ", ".join(function.linked_by)
    if not function.called:
        return (
            f"No {target} calls it. It is part of {targets}, "
            f"but {needs} a harness before a seed helps."
        )
    return f"It is part of {targets}, but no input got there, so it {needs} a seed."
