"""The files that `init` renders, and how it tells its own output from a person's edits."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

import jinja2

from fuzzgate.adopt import pins
from fuzzgate.adopt.followers import FOLLOWED_INPUTS, STEPS, Follower, followed_inputs
from fuzzgate.adopt.inputs import INLINE_RECORD, Inputs
from fuzzgate.adopt.pins import WORKFLOWS
from fuzzgate.adopt.source import Source
from fuzzgate.github.matrix import MAX_STEP_MINUTES
from fuzzgate.github.python import DEFAULT_PYTHON
from fuzzgate.system import git
from fuzzgate.system.files import sha256

GATE = f"{WORKFLOWS}/fuzz.yml"
NIGHTLY = f"{WORKFLOWS}/fuzz-nightly.yml"
NOXFILE = "noxfile.py"

ACTIONS = {
    "checkout": "3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1",
    "setup-python": "5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0",
    "upload-artifact": "bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0",
    "download-artifact": "3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1",
    "cache": "27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5",
}
_FOLLOWER = "follower.yml"
_INLINE_STAMP = f"{pins.STAMP}, which updates it unless it has been edited"
_CALLER_STAMP = f"{pins.STAMP}. Edit it freely: `init` then moves only its pin"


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
    inline: bool = True
    """The whole workflows, in place of calls to the reusable ones."""
    inputs: tuple[Inputs, Inputs] = field(default_factory=lambda: (Inputs(), Inputs()))
    """The gate's and the nightly's."""
    followers: tuple[Follower, ...] = ()


def workflows(settings: Settings) -> dict[str, str]:
    stamp = _INLINE_STAMP if settings.inline else _CALLER_STAMP

    def stamped(template: str, path: str, inputs: Inputs, **more: str) -> str:
        body = _render(
            template,
            form="inline" if settings.inline else "caller",
            prefix=_prefix(path),
            source=settings.source,
            branch=settings.branch,
            private=settings.private,
            agent=settings.agent,
            inputs=inputs,
            **more,
        )
        return f"{stamp} ({_digest(_without_pins(body))}).\n{body}"

    each = zip((GATE, NIGHTLY), settings.paths, settings.inputs, strict=True)
    texts = {path: stamped(Path(usual).name, path, inputs) for usual, path, inputs in each}
    for follower in settings.followers:
        other = STEPS.index(follower.step)
        path, inputs = settings.paths[other], followed_inputs(settings.inputs[other])
        more = {"step": follower.step, "follows": follower.follows}
        texts[follower.path] = stamped(_FOLLOWER, path, inputs, **more)
    return texts


def reusable_workflows() -> dict[str, str]:
    """Those that fuzzgate's own repository publishes."""
    values = {"form": "reusable", "prefix": "fuzz", "private": False, "agent": True}
    return {
        f"{WORKFLOWS}/{name}": _render(Path(usual).name, inputs=Inputs(), **values)
        for usual, name in ((GATE, "gate.yml"), (NIGHTLY, "nightly.yml"))
    } | {
        f"{WORKFLOWS}/{step}.yml": _render(_FOLLOWER, inputs=Inputs(), step=step, **values)
        for step in STEPS
    }


def workflow_paths(root: Path) -> tuple[str, str]:
    """Where the gate and the nightly are, or else where they collide with nobody's workflow."""
    present = pins.present(root)
    others = {path: text for path, text in present.items() if not pins.is_ours(text)}
    prefixes = pins.prefixes("fuzz")
    free = next(p for p in prefixes if not any(_collides(p, *other) for other in others.items()))

    def path(ending: str) -> str:
        return pins.own_workflow(present, ending) or f"{WORKFLOWS}/{free}{ending}.yml"

    return path(""), path("-nightly")


def rivals(root: Path) -> dict[str, str]:
    """Other people's workflows that have a name that ours would have, with their text."""
    others = ((path, text) for path, text in pins.present(root).items() if not pins.is_ours(text))
    return {path: text for path, text in others if _collides("fuzz", path, text)}


def _collides(prefix: str, path: str, workflow: str) -> bool:
    """By its file, its name, or a concurrency group, through which one would cancel the other."""
    name = rf"""^name: *["']?{prefix}(?: nightly)?["']? *(?:#.*)?$"""
    group = rf"""\b(?:group|concurrency): *["']?{prefix}-(?:nightly|bot|\$)"""
    return _prefix(path) == prefix or bool(re.search(f"(?im){name}|{group}", workflow))


def _prefix(path: str) -> str:
    return Path(path).stem.removesuffix("-nightly")


def is_unedited(workflow: str) -> bool:
    """A pin that has moved is no edit."""
    stamp, _, body = workflow.partition("\n")
    # The first release took the digest with its pins, which are today's.
    released = pins.ACTION.sub(lambda m: f"{m[1]}@{ACTIONS.get(m[1].split('/')[1])}", body)
    digests = map(_digest, (_without_pins(body), body, released))
    return stamp.startswith(pins.STAMP) and any(stamp.endswith(f"({d}).") for d in digests)


def _without_pins(body: str) -> str:
    return INLINE_RECORD.sub("", pins.CALL.sub("", pins.ACTION.sub(r"\1", body)))


def _digest(text: str) -> str:
    return sha256(text.encode())[:12]


def noxfile(source: Source) -> str:
    return _render(NOXFILE, requirement=source.requirement)


def is_plain_noxfile(text: str) -> bool:
    """Ours, from whichever source."""
    pin = pins.NOXFILE_PIN.search(text)
    return pin is not None and text == _render(NOXFILE, requirement=pin[0])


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
    templates.globals |= {
        "actions": ACTIONS,
        "default_python": DEFAULT_PYTHON,
        "declared": Inputs.model_fields,
        "followed_inputs": FOLLOWED_INPUTS,
        "minutes": MAX_STEP_MINUTES,
    }
    return templates.get_template(f"{name}.j2").render(values)
