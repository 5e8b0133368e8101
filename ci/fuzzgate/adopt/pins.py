"""Finds our workflows, and reads and moves the pins in them. Light enough for every nox run."""

import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from fuzzgate.adopt.source import Source

WORKFLOWS = ".github/workflows"
STAMP = "# Written by `fuzzgate init`"

CALL = re.compile(
    r"""(?m)^( +uses: *["']?)([\w.-]+/[\w.-]+)"""
    r"""(/\.github/workflows/(?:gate|nightly|comment|sarif)\.yml@)"""
    r"""([\w./+-]+)(["']?)(?: +#.*)?$"""
)
"""With the version that Dependabot may note after it."""
ACTION = re.compile(r"(?m)(?<=uses: )(actions/[\w/-]+)@(\S+(?: # v[\d.]+)?)$")
NOXFILE_PIN = re.compile(r"""(?<=["'])fuzzgate @ ([^"']+)""")
_VARIABLE = re.compile(r"""(?m)^( +FUZZGATE_SOURCE: )["']?([^"'\s]+)["']?""")


def text_at(path: Path) -> str | None:
    """As git may have checked it out: with other line ends, or a BOM."""
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.exists() else None


def present(root: Path) -> dict[str, str]:
    files = sorted(filter(Path.is_file, (root / WORKFLOWS).glob("*.y*ml")))
    return {f"{WORKFLOWS}/{file.name}": text_at(file) or "" for file in files}


def call_in(workflow: str) -> re.Match[str] | None:
    """Of fuzzgate. The owner may have added a job that calls somebody else's `nightly.yml`."""
    calls = () if _VARIABLE.search(workflow) else CALL.finditer(workflow)
    return min(calls, key=lambda call: "fuzzgate" not in call[2].lower(), default=None)


def is_ours(workflow: str) -> bool:
    """Also after edits."""
    if call := call_in(workflow):
        return STAMP in workflow or "fuzzgate" in call[2].lower()
    return STAMP in workflow or "FUZZGATE_SOURCE" in workflow


def prefixes(first: str) -> Iterator[str]:
    """What our files' names may start with, in the order in which they are tried."""
    yield from (first, "fuzzgate")
    yield from (f"fuzzgate{number}" for number in count(2))


def own_workflow(workflows: dict[str, str], ending: str = "") -> str | None:
    """The gate's path, or with an ending such as `-nightly` another's."""
    name = re.compile(rf"{WORKFLOWS}/fuzz(?:gate\d*)?{ending}\.ya?ml")
    return next((p for p, text in workflows.items() if name.fullmatch(p) and is_ours(text)), None)


def recorded_source(root: Path) -> Source | None:
    """The gate's."""
    workflows = present(root)
    return source_in(workflows.get(own_workflow(workflows) or "", ""))


def source_in(workflow: str) -> Source | None:
    if call := call_in(workflow):
        return Source(f"git+https://github.com/{call[2]}@{call[4]}")
    return Source(found[2]) if (found := _VARIABLE.search(workflow)) else None


def noxfile_source(root: Path) -> Source | None:
    found = NOXFILE_PIN.search(text_at(root / "noxfile.py") or "")
    return Source(re.sub(r"^file:(?=\.)", "", found[1])) if found else None


def with_source(workflow: str, source: Source) -> str:
    """Nothing else in it changes. A caller needs a source on GitHub."""
    if source.is_same(source_in(workflow)):
        return workflow
    if (place := source.on_github) and (ours := call_in(workflow)):
        moved = rf"\g<1>{place.repository}\g<3>{place.ref}\g<5>"
        return CALL.sub(lambda one: one.expand(moved) if one[2] == ours[2] else one[0], workflow)
    return _VARIABLE.sub(lambda found: f'{found[1]}"{source.text}"', workflow)


def with_newer_actions(workflow: str, earlier: str) -> str:
    """Keep what Dependabot has bumped in the earlier text."""

    def version(pin: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", pin.partition("#")[2])]

    theirs = dict(ACTION.findall(earlier))
    return ACTION.sub(
        lambda ours: f"{ours[1]}@{max(ours[2], theirs.get(ours[1], ''), key=version)}", workflow
    )
