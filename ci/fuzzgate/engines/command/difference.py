"""Says how two commands disagree: readably, and in terms that the input does not change."""

import difflib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from fuzzgate.engines.command import Aspect
from fuzzgate.engines.command.running import Execution

_FIELD = re.compile(r"""(?<!\w)([A-Za-z_][A-Za-z_-]{1,40})["']? ?[:=]""")
# Two lines differ in the first of these whose removal makes them equal.
_MANNERS = {"white space": re.compile(r"\s+"), "numbers": re.compile(r"[\s\d.+-]+|(?<=\d)[eE]")}
_DIFF_LINES = 60
_CONTEXT_LINES = 3
_LINE_CHARACTERS = 400
_EXCERPT_CHARACTERS = 30


@dataclass(frozen=True)
class Difference:
    aspect: str
    what: str
    """The same for every input that shows this disagreement."""
    summary: str
    shown: str


def observed(ran: Execution, aspects: Sequence[Aspect]) -> list[object]:
    values = {"exit": ran.done.returncode, "stdout": ran.stdout, "stderr": ran.stderr}
    return [values[aspect] for aspect in aspects]


def difference(
    one: Execution, other: Execution, aspects: Sequence[Aspect], data: bytes
) -> Difference | None:
    if "exit" in aspects and one.done.returncode != other.done.returncode:
        what = f"{one.done.returncode} against {other.done.returncode}"
        return Difference("exit status", what, f"exit code {what}", "")
    texts = {"stdout": (one.stdout, other.stdout), "stderr": (one.stderr, other.stderr)}
    for aspect, (ours, theirs) in texts.items():
        if aspect in aspects and ours != theirs:
            return _in_text(aspect, ours, theirs, (one.line.written, other.line.written), data)
    return None


def _in_text(
    aspect: str, ours: str, theirs: str, labels: tuple[str, str], data: bytes
) -> Difference:
    sides = [re.findall(r".*\n|.+", text) for text in (ours, theirs)]
    pairs = enumerate(zip_longest(*sides, fillvalue=""))
    number, (left, right) = next((n, pair) for n, pair in pairs if pair[0] != pair[1])
    column = len(os.path.commonprefix([left, right]))  # noqa: RUF071
    fields = _FIELD.findall(left[max(0, column - 200) : column])
    field = next((name for name in fields[::-1] if name.encode() not in data), "")
    manner = "white space" if ours.split() == theirs.split() else _manner(left, right)
    start = max(0, column - _EXCERPT_CHARACTERS)
    excerpts = [repr(line[start : column + _EXCERPT_CHARACTERS]) for line in (left, right)]
    summary = f"line {number + 1}: {' against '.join(excerpts)}"
    first = max(0, number - _CONTEXT_LINES)
    windows = [[_visible(line, column) for line in side[first:][:_DIFF_LINES]] for side in sides]
    diff = difflib.unified_diff(windows[0], windows[1], labels[0], labels[1])
    shown = f"{aspect}, from line {first + 1}:\n{''.join(diff)}"
    return Difference(aspect, f"{manner} after {field}" if field else manner, summary, shown)


def _manner(left: str, right: str) -> str:
    same = (name for name, gone in _MANNERS.items() if gone.sub("", left) == gone.sub("", right))
    return next(same, "text")


def _visible(line: str, column: int) -> str:
    """A long line is cut around the column in which the first difference lies."""
    body = line.removesuffix("\n")
    if len(body) > _LINE_CHARACTERS:
        start = max(0, min(column, len(body)) - _LINE_CHARACTERS // 2)
        body = f"{'…' * bool(start)}{body[start : start + _LINE_CHARACTERS]}…"
    body = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in body)
    return f"{body}\n" if line.endswith("\n") else f"{body}\n\\ No newline at the end\n"
