"""The line that says which bug an issue is about, and what the bot has done about it."""

import re
from collections.abc import Iterator
from datetime import date
from typing import Literal

from pydantic import AwareDatetime, Field, ValidationError

from fuzzgate.model.base import Name, Reported
from fuzzgate.model.words import counted

MARKER_VERSION = 1
MAX_TARGETS = 20
OUTAGE_KEY = "nightly:infrastructure"

_OPENING = "<!-- fuzzgate"
_MARKER = re.compile(rf"{_OPENING} (\{{.{{1,4000}}\}}) -->\s*")
_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*$)|~{3,})")
_TALLY = "**Seen in "


class Marker(Reported):
    version: int = Field(MARKER_VERSION, ge=1)
    key: str = Field(
        pattern=rf"^([0-9a-f]{{12}}|target:[A-Za-z0-9_.-]{{1,100}}|{OUTAGE_KEY})$",
        description="A finding's id, `target:NAME` for a target that is broken, or `OUTAGE_KEY`.",
    )
    repository: str = Field(
        "", pattern=r"^[A-Za-z0-9_./-]{0,200}$", description="If it is not the issue's own."
    )
    state: Literal["open", "unproven", "fixed"] = "open"
    turns: int = Field(0, ge=0, le=10**9, description="How many comments the bot has made.")
    runs: int = Field(1, ge=1, le=10**9, description="How many runs are known to have shown it.")
    targets: list[Name] = Field([], max_length=MAX_TARGETS)
    seen: date | None = Field(None, description="The day of the last of those runs.")
    as_of: AwareDatetime | None = Field(None, description="The start of the last run that wrote.")


def target_key(name: str) -> str:
    return f"target:{name}"


def read_marker(body: str) -> Marker | None:
    return next((marker for _, marker in _markers(body.split("\n"))), None)


def marked(text: str, marker: Marker) -> str:
    """A new body. Whatever `text` quotes, it holds no marker afterwards."""
    return f"{_heading(marker)}\n\n{_defused(text)}"


def remarked(body: str, marker: Marker) -> str:
    """Replace the marker and the tally under it, and keep all that people have written."""
    lines = body.split("\n")
    start = next(number for number, _ in _markers(lines))
    end = start + 1 + "".join(lines[start + 1 : start + 2]).startswith(_TALLY)
    return "\n".join([*lines[:start], _heading(marker), *lines[end:]])


def signature(marker: Marker) -> str:
    """Starts the comment that goes with this marker, so that a second try can see the first."""
    return f"{_OPENING}-comment {marker.turns} {marker.state} -->"


def signed(text: str, marker: Marker) -> str:
    return f"{signature(marker)}\n{_defused(text)}"


def _defused(text: str) -> str:
    return text.replace(_OPENING, "<!--\u200b fuzzgate")


def _heading(marker: Marker) -> str:
    targets = ", ".join(f"`{name}`" for name in marker.targets)
    tally = f"{_TALLY}{counted(marker.runs, 'run')}** of {targets}, last counted on {marker.seen}."
    return f"{_OPENING} {marker.model_dump_json()} -->\n{tally}"


def _markers(lines: list[str]) -> Iterator[tuple[int, Marker]]:
    """One in a block of code or a quotation was pasted there, and does not count."""
    fence = ""
    for number, line in enumerate(lines):
        if found := _FENCE.match(line):
            closes = fence and found[1].startswith(fence) and not line[found.end() :].strip()
            fence = "" if closes else fence or found[1]
        elif not fence and (found := _MARKER.fullmatch(line)):
            try:
                yield number, Marker.model_validate_json(found[1])
            except ValidationError:
                continue
