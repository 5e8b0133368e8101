"""A bisection's conclusion in words, for the terminal and for an issue."""

from collections.abc import Callable

from fuzzgate.model.bisection import Bisection, Conclusion
from fuzzgate.model.words import counted


def conclusion(done: Bisection, name: Callable[[str], str]) -> str:
    """`name` writes a commit. A list of them is in Markdown, which a terminal shows as well."""
    newest = name(done.suspects[0]) if done.suspects else ""
    match done.conclusion:
        case Conclusion.COMMIT:
            return f"This commit added the bug: {newest}"
        case Conclusion.UNCOMMITTED:
            return "No commit added the bug: it is in changes that are not committed."
        case Conclusion.OLDER:
            return (
                "The bug is older than anything that builds and runs the input, or just as old. "
                f"The oldest commit that shows it: {newest}"
            )
        case Conclusion.UNTESTABLE:
            return "No answer: no older commit that was tried builds and runs the input."
        case Conclusion.SHALLOW:
            return (
                "No answer: the clone is shallow, and the bug may be older than its history. "
                "Fetch the rest: git fetch --unshallow"
            )
        case Conclusion.RANGE:
            opening = "Some commits could not be tested."
        case Conclusion.OUT_OF_TIME:
            opening = "The time ran out."
    lines = [f"- {name(commit)}" for commit in done.suspects]
    if unlisted := done.count - len(lines):
        lines.append(f"- and {counted(unlisted, 'older commit')}")
    return "\n".join([f"{opening} One of these added the bug, newest first:", "", *lines])
