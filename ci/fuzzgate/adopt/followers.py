"""The opt-in workflows, each of which starts when the gate or the nightly has ended."""

from dataclasses import dataclass
from pathlib import Path

from fuzzgate.adopt import pins
from fuzzgate.adopt.inputs import Inputs
from fuzzgate.model.catalog import Settings
from fuzzgate.store.document import Document

STEPS = ("comment", "sarif")
"""The command of the gate's follower, and of the nightly's. It names their files too."""
FOLLOWED_INPUTS = {"runner", "python"}


@dataclass(frozen=True)
class Follower:
    step: str
    path: str
    follows: str = ""
    """The other workflow's name, if that is written already: its owner may have changed it."""


def wanted_followers(
    root: Path, keys: Settings, paths: tuple[str, str], *, edits_stay: bool
) -> tuple[Follower, ...]:
    """`paths` are the gate's and the nightly's."""
    present, asked = pins.present(root), (keys.gate.comment, keys.bot.sarif)
    staying = present if edits_stay else {}
    return tuple(
        Follower(step, _path(step, present, Path(paths[0]).stem), _name(staying, other))
        for step, other, is_asked in zip(STEPS, paths, asked, strict=True)
        if is_asked
    )


def unwanted_followers(root: Path, wanted: tuple[Follower, ...]) -> list[str]:
    """The paths of those that an earlier `init` wrote."""
    present, steps = pins.present(root), {follower.step for follower in wanted}
    paths = (pins.own_workflow(present, f"-{step}") for step in STEPS if step not in steps)
    return list(filter(None, paths))


def followed_inputs(inputs: Inputs) -> Inputs:
    return Inputs(**inputs.model_dump(include=FOLLOWED_INPUTS))


def _path(step: str, present: dict[str, str], prefix: str) -> str:
    paths = (f"{pins.WORKFLOWS}/{one}-{step}.yml" for one in pins.prefixes(prefix))
    return pins.own_workflow(present, f"-{step}") or next(p for p in paths if p not in present)


def _name(present: dict[str, str], path: str) -> str:
    """GitHub calls a workflow without a name by its path."""
    if path not in present:
        return ""
    document = Document.parse(present[path], path)
    return str(document.mapping((), document.data).get("name", path))
