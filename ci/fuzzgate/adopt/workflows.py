"""Keeps a repository's workflows in step with fuzzgate, in their form and with their edits."""

import difflib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fuzzgate.adopt import generated, pins
from fuzzgate.adopt.actions import Action, write
from fuzzgate.adopt.followers import unwanted_followers, wanted_followers
from fuzzgate.adopt.generated import Settings
from fuzzgate.adopt.inputs import Inputs, calling_job
from fuzzgate.adopt.pins import CALL, call_in, text_at
from fuzzgate.adopt.source import ANY_SOURCE, Source
from fuzzgate.model.errors import UsageError
from fuzzgate.store.catalog import load_catalog
from fuzzgate.store.document import Document
from fuzzgate.system.checkout import CATALOG

_GATE_JOB = "fuzz-gate"
_IDLE = "does nothing, because its key in the catalog is off or disclosure is private."


@dataclass(frozen=True)
class Request:
    """What the command line asks for. The rest stays as the repository has it."""

    source: str | None = None
    branch: str | None = None
    inline: bool | None = None
    assignments: Sequence[str] = ()
    check: bool = False
    force: bool = False


def settings_for(root: Path, request: Request) -> Settings:
    keys = load_catalog(root, check_paths=False).settings if (root / CATALOG).exists() else None
    private = keys is not None and keys.disclosure == "private"
    paths = generated.workflow_paths(root)
    texts = [text_at(root / path) or "" for path in paths]
    source = _source(root, request, texts)
    gate, nightly = (_inputs(text, path, request) for text, path in zip(texts, paths, strict=True))
    settings = Settings(
        source,
        request.branch or _recorded_branch(texts[0]) or generated.default_branch(root),
        private=private,
        agent=keys is not None and any(producer.agent for producer in keys.producers.values()),
        paths=paths,
        inline=_is_inline(request, source, texts[0] or texts[1], private=private),
        inputs=(gate, nightly),
        followers=wanted_followers(root, keys, paths, edits_stay=not request.force)
        if keys and not private
        else (),
    )
    if not (request.check or request.force):
        for path, text in zip(paths, texts, strict=True):
            _refuse_to_lose_edits(path, text, settings, request)
    return settings


def _refuse_to_lose_edits(path: str, workflow: str, settings: Settings, request: Request) -> None:
    # Any pull request can read a cache, and a target may leave its inputs among the builds.
    would_leak = settings.private and "fuzz-build@" in workflow
    is_outdated = would_leak or _changes_form(workflow, settings) or request.assignments
    if is_outdated and _is_edited(workflow):
        cause = "private disclosure" if would_leak else "this"
        raise UsageError(
            f"{path} has edits, and {cause} would have to write it anew. `fuzzgate init --force` "
            "replaces the edits, but keeps the settings under `with`."
        )


def _source(root: Path, request: Request, workflows: Sequence[str]) -> Source:
    """Inline workflows follow the fuzzgate that writes them, if runners can get that one."""
    if request.source is not None:
        return Source.given(request.source, root)
    if not (pinned := [source for source in map(pins.source_in, workflows) if source]):
        return Source.installed(root)
    recorded = pinned[0]
    if any(map(call_in, workflows)):
        # Commits have no order to go by. The pin that has left the noxfile's is Dependabot's.
        noxfiles = pins.noxfile_source(root)
        if not (noxfiles or recorded.is_same(pinned[-1])):
            raise UsageError(
                f"the gate pins {recorded.text} and the nightly {pinned[-1].text}, and no pin in "
                "the noxfile shows which is the newer. Choose one with --source."
            )
        noxfiles = noxfiles or recorded
        return next((source for source in pinned if not source.is_same(noxfiles)), noxfiles)
    with suppress(UsageError):
        if not request.check and not (installed := Source.installed(root)).is_local:
            return installed
    return recorded


def _inputs(workflow: str, path: str, request: Request) -> Inputs:
    try:
        recorded = Inputs.recorded(workflow, path)
    except UsageError:
        # Edits that stay may use expressions, or the inputs of a later fuzzgate.
        if not _is_edited(workflow) or (request.force and call_in(workflow)):
            raise
        recorded = Inputs()
    return recorded.changed(request.assignments)


def _is_inline(request: Request, source: Source, workflow: str, *, private: bool) -> bool:
    calls = bool(call_in(workflow))
    obstacle = ""
    if private:
        obstacle = "private disclosure needs inline workflows, to reach an environment's secrets"
    elif not source.on_github or not (calls or source.is_fixed):
        example = ANY_SOURCE.replace("HOST", "github.com")
        obstacle = f"{source.text} is not a commit on GitHub. Try --source {example}"
    if request.inline is False and obstacle:
        raise UsageError(f"--no-inline cannot work: {obstacle}.")
    if request.inline is None:
        return bool(obstacle) or bool(workflow and not calls)
    return request.inline


def _recorded_branch(gate: str) -> str | None:
    found = re.search(r'(?m)^    branches: \[("(?:[^"\\]|\\["\\])+")\]$', gate)
    return json.loads(found[1], strict=False) if found else None


def _is_edited(workflow: str) -> bool:
    return bool(workflow) and not generated.is_unedited(workflow)


def _changes_form(workflow: str, settings: Settings) -> bool:
    return bool(call_in(workflow)) == settings.inline


def _as_written(root: Path, settings: Settings) -> Iterator[tuple[str, str, str]]:
    """Each workflow's path, its present text, and what fuzzgate would write in its place."""
    for path, wanted in generated.workflows(settings).items():
        present = text_at(root / path) or ""
        wanted = pins.with_newer_actions(wanted, present)
        if (call := call_in(present)) and settings.source.is_same(pins.source_in(present)):
            wanted = CALL.sub(call[0].replace("\\", r"\\"), wanted)
        yield path, present, wanted


def update(root: Path, settings: Settings, *, force: bool) -> Iterator[Action]:
    for path in unwanted_followers(root, settings.followers):
        if force or not _is_edited(text_at(root / path) or ""):
            (root / path).unlink()
            yield Action("removed", path)
        else:
            yield Action("to do", f"{path} {_IDLE} It has edits, so delete it yourself.")
    for path, present, wanted in _as_written(root, settings):
        if force or not _is_edited(present):
            yield write(root, path, wanted)
            continue
        yield write(root, path, pins.with_source(present, settings.source))
        if settings.inline:
            yield Action(
                "to do",
                f"{path} has edits, so only its pin is kept up to date. `fuzzgate init --check` "
                "shows them, and `fuzzgate init --force` replaces them.",
            )
            continue
        for secret in re.findall(r"(?m)^ +(\w+): \$\{\{ secrets\.", wanted):
            if secret not in present and "secrets: inherit" not in present:
                yield Action("to do", f"{path} does not pass on the secret {secret}.")


def differences(root: Path, settings: Settings) -> Iterator[str]:
    for path in unwanted_followers(root, settings.followers):
        yield f"{path} {_IDLE} Delete it."
    for path, present, wanted in _as_written(root, settings):
        step = "init --force" if _is_edited(present) else "init"
        if _is_edited(present) and not settings.inline and not _changes_form(present, settings):
            # A caller is its owner's to edit.
            wanted, step = pins.with_source(present, settings.source), "init"
        if not present:
            yield f"{path} is missing. Run `fuzzgate init`."
        elif present != wanted:
            lines = present.splitlines(), wanted.splitlines()
            diff = difflib.unified_diff(*lines, path, "as fuzzgate writes it", lineterm="")
            yield "\n".join([*diff, f"{path} differs. `fuzzgate {step}` replaces it."])


def required_check(root: Path) -> str | None:
    """As GitHub names it, for the gate that is there now."""
    path = generated.workflow_paths(root)[0]
    if not (gate := text_at(root / path)):
        return None
    if not call_in(gate):
        return _GATE_JOB
    name, job = calling_job(Document.parse(gate, path), gate)
    return f"{job.get('name') or name} / {_GATE_JOB}"
