"""The files that `init` renders, and how it tells its own output from a person's edits."""

import json
import re
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

import jinja2

from fuzzgate.adopt.source import Source
from fuzzgate.github.matrix import MAX_STEP_MINUTES
from fuzzgate.system import git
from fuzzgate.system.files import sha256

WORKFLOWS = ".github/workflows"
GATE = f"{WORKFLOWS}/fuzz.yml"
NIGHTLY = f"{WORKFLOWS}/fuzz-nightly.yml"
NOXFILE = "noxfile.py"

_STAMP = "# Written by `fuzzgate init`, which updates it unless it has been edited ({digest}).\n"


@dataclass(frozen=True)
class Settings:
    """All that the workflows depend on. The rest of the catalog is read when they run."""

    source: Source
    branch: str
    private: bool = False
    """The catalog's `disclosure`, which decides who gets the key and what is cached."""
    agent: bool = False
    """Whether a producer is a coding agent, for which the nightly needs a key."""
    paths: tuple[str, str] = (GATE, NIGHTLY)


def text_at(path: Path) -> str | None:
    """As git may have checked it out: with other line ends, or a BOM."""
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.exists() else None


def workflows(settings: Settings) -> dict[str, str]:
    values = {
        "source": settings.source.text,
        "branch": settings.branch,
        "private": settings.private,
        "agent": settings.agent,
        "minutes": MAX_STEP_MINUTES,
    }
    return {
        path: _stamped(_render(Path(usual).name, prefix=_prefix(path), **values))
        for usual, path in zip((GATE, NIGHTLY), settings.paths, strict=True)
    }


def workflow_paths(root: Path) -> tuple[str, str]:
    """Where the gate and the nightly are, or else where they collide with nobody's workflow."""
    present = _present(root)
    others = {path: text for path, text in present.items() if not _is_ours(text)}
    prefixes = chain(["fuzz", "fuzzgate"], (f"fuzzgate{number}" for number in count(2)))
    free = next(p for p in prefixes if not any(_collides(p, *other) for other in others.items()))

    def path(ending: str) -> str:
        name = re.compile(rf"{WORKFLOWS}/fuzz(?:gate\d*)?{ending}\.ya?ml")
        ours = (path for path in present if path not in others and name.fullmatch(path))
        return next(ours, f"{WORKFLOWS}/{free}{ending}.yml")

    return path(""), path("-nightly")


def rivals(root: Path) -> dict[str, str]:
    """Other people's workflows that have a name that ours would have, with their text."""
    present = _present(root).items()
    return {p: text for p, text in present if not _is_ours(text) and _collides("fuzz", p, text)}


def _present(root: Path) -> dict[str, str]:
    files = sorted(filter(Path.is_file, (root / WORKFLOWS).glob("*.y*ml")))
    return {f"{WORKFLOWS}/{file.name}": text_at(file) or "" for file in files}


def _is_ours(workflow: str) -> bool:
    """Also after edits."""
    return _STAMP.partition(",")[0] in workflow or "FUZZGATE_SOURCE" in workflow


def _collides(prefix: str, path: str, workflow: str) -> bool:
    """By its file, its name, or a concurrency group, through which one would cancel the other."""
    name = rf"""^name: *["']?{prefix}(?: nightly)?["']? *(?:#.*)?$"""
    group = rf"""\b(?:group|concurrency): *["']?{prefix}-(?:nightly|bot|\$)"""
    return _prefix(path) == prefix or bool(re.search(f"(?im){name}|{group}", workflow))


def _prefix(path: str) -> str:
    return Path(path).stem.removesuffix("-nightly")


def is_unedited(workflow: str) -> bool:
    return workflow == _stamped(workflow.partition("\n")[2])


def noxfile(source: Source) -> str:
    return _render(NOXFILE, requirement=source.requirement)


def is_plain_noxfile(text: str) -> bool:
    """Ours, from whichever source."""
    pins = re.findall(r'"(fuzzgate @ \S+)"', text)
    return any(text == _render(NOXFILE, requirement=pin) for pin in pins)


def recorded_source(root: Path) -> Source | None:
    found = re.search(r"""FUZZGATE_SOURCE: ["']?([^"'\s]+)""", _gate_text(root))
    return Source(found[1]) if found else None


def recorded_branch(root: Path) -> str | None:
    found = re.search(r'(?m)^    branches: \[("(?:[^"\\]|\\["\\])+")\]$', _gate_text(root))
    return json.loads(found[1], strict=False) if found else None


def _gate_text(root: Path) -> str:
    return text_at(root / workflow_paths(root)[0]) or ""


def default_branch(root: Path) -> str:
    """The remote's; else a usual one, because `init` is often run on a branch of its own."""
    remote = git.ask(root, "symbolic-ref", "--quiet", "refs/remotes/origin/HEAD")
    usual = (
        name
        for name in ("main", "master", "trunk")
        if any(git.commit_of(root, f"refs/{at}/{name}") for at in ("heads", "remotes/origin"))
    )
    current = git.ask(root, "branch", "--show-current") or "main"
    return remote.removeprefix("refs/remotes/origin/") or next(usual, current)


def _stamped(body: str) -> str:
    return _STAMP.format(digest=sha256(body.encode())[:12]) + body


def _render(name: str, **values: object) -> str:
    # Workflows and shell have their own uses for braces.
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("fuzzgate.adopt"),
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        comment_start_string="<#",
        comment_end_string="#>",
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters["quoted"] = lambda text: json.dumps(text, ensure_ascii=False)
    return templates.get_template(f"{name}.j2").render(values)
