"""Keeps text from a target, an input or a user as text, in a terminal and in Markdown."""

import re

from fuzzgate.model.errors import FIRST_ERROR

_ANSI = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
# Control characters, line and direction overrides, and what XML cannot hold.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_MARKUP = re.compile(r"[\\`*\[\]|~$!]|(?<![^\W_])_|_(?![^\W_])|^[-+#=]|(?<=\d)[.)](?= )")
_LINKED = re.compile(r"(@|#(?=\d)|(?<=\bGH)-|:(?=//)|(?<=\bwww)\.)", re.IGNORECASE)


def printable(text: str) -> str:
    text = _ANSI.sub("", text).replace("\r\n", "\n")
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str, limit: int = 400) -> str:
    line = " ".join(printable(text[: 4 * limit]).split())
    return line if len(line) <= limit else f"{line[: limit - 1]}…"


def cut(text: str, limit: int) -> str:
    shown = printable(text[: limit + 1])
    return shown if len(shown) <= limit else f"{shown[:limit]}…"


def for_terminal(text: str) -> str:
    """Also harmless in a workflow's log, where `::name::` and `##[name]` are commands."""
    return re.sub(r"(?m)^(\s*):(?=:)", r"\1: ", printable(text)).replace("##[", "## [")


def last_lines(text: str, count: int) -> str:
    return "\n".join(line[:300] for line in text.rstrip().split("\n")[-count:])


def telling_lines(log: str, count: int) -> str:
    """Of the log of something that failed: a build's first error, or else the end."""
    return last_lines(log.rpartition(FIRST_ERROR)[2], count)


def unlinked(text: str) -> str:
    """Looks the same, but GitHub sees no link, mention or issue reference in it."""
    return _LINKED.sub("\\1\u200b", text)


def prose(text: str, limit: int = 400) -> str:
    """One line of Markdown with no markup, HTML, link, mention or issue reference."""
    escaped = unlinked(_MARKUP.sub(r"\\\g<0>", one_line(text, limit)))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def code(text: str, limit: int = 400) -> str:
    """A Markdown code span. In a table's cell, pass it through `cell`."""
    line = one_line(text, limit) or " "
    fence = _fence(line, 1)
    return f"{fence} {line} {fence}" if "`" in line else f"{fence}{line}{fence}"


def cell(markdown: str) -> str:
    return re.sub(
        r"(\\*)\|", lambda found: found[1] + ("|" if len(found[1]) % 2 else "\\|"), markdown
    )


def block(text: str, language: str = "text") -> str:
    text = printable(text).rstrip("\n")
    fence = _fence(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def folded(summary: str, markdown: str) -> str:
    """`summary` is HTML, so it must be our own words."""
    return f"<details><summary>{summary}</summary>\n\n{markdown}\n\n</details>"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
