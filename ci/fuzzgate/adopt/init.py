"""`fuzzgate init`: writes what is missing, updates what it wrote, and leaves the rest alone."""

import difflib
import io
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, count
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import LiteralScalarString

from fuzzgate.adopt import generated
from fuzzgate.adopt.actions import Action, write
from fuzzgate.adopt.discovery import Found, OwnTree, discover, unlisted, with_builds
from fuzzgate.adopt.generated import Settings, text_at
from fuzzgate.adopt.gitignore import ignore_leftovers, make_committable
from fuzzgate.adopt.noxfile import provide_sessions
from fuzzgate.adopt.source import Source
from fuzzgate.adopt.starter import write_starter
from fuzzgate.adopt.unsupported import unsupported
from fuzzgate.engines import discoverers
from fuzzgate.model.errors import ToolError, UsageError
from fuzzgate.model.words import counted
from fuzzgate.store.catalog import load_catalog
from fuzzgate.store.corpus import corpus_folder
from fuzzgate.store.reproducers import QUARANTINED, write_attributes
from fuzzgate.system import git
from fuzzgate.system.checkout import CATALOG, CORPUS, QUARANTINE, REGISTRY

_CATALOG_HEAD = """\
# What is fuzzed. The workflows read this file when they run, so a new target needs no other edit.
# Budgets such as smoke_seconds, deep_seconds and shards go under a target, or under `defaults:`.

# `public`: whoever can read the repository sees each bug's input and stack before it is fixed.
# `private`: they are encrypted, and issues go to a private tracker. Start with `fuzzgate keygen`.
disclosure: public

gate:
  # `affected`: a change runs only the targets that it can reach. `all`: every target, every time.
  targets: affected

targets:
"""
_PUBLIC = (
    "disclosure is public: logs, artifacts, issues and commits show each bug before it is fixed. "
    "To keep bugs private until then, start with `fuzzgate keygen FILE`."
)
_PRIVATE = (
    "disclosure is private: the nightly needs the secrets FUZZGATE_AGE_KEY and "
    "FUZZGATE_TRACKER_TOKEN, in an environment `fuzz-private` for the default branch only."
)


def settings_for(root: Path, source: str | None, branch: str | None, *, check: bool) -> Settings:
    keys = load_catalog(root, check_paths=False).settings if (root / CATALOG).exists() else None
    return Settings(
        _unsaid_source(root, check) if source is None else Source.given(source, root),
        branch or generated.recorded_branch(root) or generated.default_branch(root),
        private=keys is not None and keys.disclosure == "private",
        agent=keys is not None and any(producer.agent for producer in keys.producers.values()),
        paths=generated.workflow_paths(root),
    )


def _unsaid_source(root: Path, check: bool) -> Source:
    """The workflows keep their pin, unless they are written by a fuzzgate that runners can get."""
    if (recorded := generated.recorded_source(root)) is None:
        return Source.installed(root)
    with suppress(UsageError):
        if not check and not (installed := Source.installed(root)).is_local:
            return installed
    return recorded


def differences(root: Path, settings: Settings) -> Iterator[str]:
    for path, wanted in generated.workflows(settings).items():
        if (present := text_at(root / path)) is None:
            yield f"{path} is missing. Run `fuzzgate init`."
        elif present != wanted:
            lines = present.splitlines(), wanted.splitlines()
            diff = difflib.unified_diff(*lines, path, "as fuzzgate writes it", lineterm="")
            step = "init" if generated.is_unedited(present) else "init --force"
            yield "\n".join([*diff, f"{path} differs. `fuzzgate {step}` replaces it."])


def adopt(
    root: Path, settings: Settings, *, force: bool, may_edit_noxfile: Callable[[], bool]
) -> Iterator[Action]:
    actions = chain(
        _old_catalog(root) if (root / CATALOG).exists() else _new_catalog(root),
        _other_files(root, settings, force, may_edit_noxfile),
    )
    files = []
    for action in actions:
        files += [action.file] if action.file else []
        yield action
    yield from make_committable(root, [*files, *_folders_to_commit(root)])
    yield from _remarks(root, settings)


def _other_files(
    root: Path, settings: Settings, force: bool, may_edit_noxfile: Callable[[], bool]
) -> Iterator[Action]:
    yield provide_sessions(root, settings.source, may_edit_noxfile)
    yield ignore_leftovers(root)
    yield from (Action("wrote", path) for path in write_attributes(root, [QUARANTINED]))
    for path, wanted in generated.workflows(settings).items():
        present = text_at(root / path)
        if present is None or force or generated.is_unedited(present):
            yield write(root, path, wanted)
        else:
            yield Action(
                "to do",
                f"{path} has edits, so it is left as it is. `fuzzgate init --check` shows them, "
                "and `fuzzgate init --force` replaces them.",
            )


def _folders_to_commit(root: Path) -> list[str]:
    """Without a corpus that is there and ignored, which is a fuzzer's own output."""
    targets = load_catalog(root, check_paths=False).targets
    corpora = [corpus_folder(root, name, target) for name, target in targets.items()]
    ours = (f"{CORPUS}/{c.name}" for c in corpora if c.parent == root / CORPUS and not c.exists())
    return [f"{folder}/" for folder in (REGISTRY, QUARANTINE, *ours)]


def _remarks(root: Path, settings: Settings) -> Iterator[Action]:
    for path, text in generated.rivals(root).items():
        yield Action("note", f"{path} is not fuzzgate's, so it stays, and both will run.")
        if "fuzz-gate" in text:
            yield Action("warning", f"{path} may have a check `fuzz-gate` too. Rename that one.")
    yield Action("note", _PRIVATE if settings.private else _PUBLIC)
    if settings.source.warning:
        yield Action("warning", settings.source.warning)
    if inside := git.ask(root, "rev-parse", "--show-prefix"):
        yield Action(
            "warning",
            f"GitHub runs no workflow of {inside}.github, only those at the repository's root. "
            f"Move the catalog to {CATALOG} there, and run init again.",
        )


def _new_catalog(root: Path) -> Iterator[Action]:
    found = with_builds(root, discover(root))
    yield from unsupported(OwnTree(root), {one.harness.file for one in found})
    if not found:
        yield from write_starter(root)
        found = with_builds(root, discover(root))
    if not found:
        raise ToolError("another file has the starter's name. Move it, or write a harness.")
    for one in found:
        note = f"; {one.harness.note}" if one.harness.note else ""
        yield Action("found", f"{one.harness.name} ({one.engine}) in {one.harness.file}{note}")
    yield write(root, CATALOG, _CATALOG_HEAD + _entries(found, taken=()))


def _old_catalog(root: Path) -> Iterator[Action]:
    catalog = load_catalog(root, check_paths=False)
    yield Action("kept", CATALOG)
    yield from unsupported(OwnTree(root), {one.harness.file for one in discover(root)})
    if forgotten := unlisted(root, catalog):
        files = {one.harness.file for one in forgotten}
        forgotten = [one for one in with_builds(root, forgotten) if one.harness.file in files]
        yield Action(
            "to do",
            f"{CATALOG} lacks {counted(len(forgotten), 'target')}. Add under `targets:`, or name "
            f"under `exclude:`\n{_entries(forgotten, taken=catalog.targets)}",
        )


def _entries(found: Sequence[Found], taken: Iterable[str]) -> str:
    used, entries = {name.lower() for name in taken}, {}
    scripts: dict[str, LiteralScalarString] = {}
    plans: dict[str, CommentedMap] = {}
    for one in found:
        names = (one.harness.name + (f"_{n}" if n > 1 else "") for n in count(1))
        name = next(name for name in names if name.lower() not in used)
        used.add(name.lower())
        implied = discoverers()[one.engine].keys_from_name if name != one.harness.name else {}
        spelled = {key: form.format(one.harness.name) for key, form in implied.items()}
        keys = {"engine": one.engine, **spelled, **one.harness.keys}
        entries[name] = {
            key: _plan(key, value, plans) if isinstance(value, dict) else _shared(value, scripts)
            for key, value in keys.items()
        }
    yaml, text = YAML(), io.StringIO()
    yaml.width = 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(entries, text)
    return textwrap.indent(text.getvalue(), "  ")


def _plan(key: str, value: dict[str, object], seen: dict[str, CommentedMap]) -> CommentedMap:
    """A mapping is written only once too, with each of its lists on one line."""
    if (same := seen.get(repr(value))) is not None:
        same.yaml_set_anchor(f"{key}{[*seen].index(repr(value)) + 1}", always_dump=True)
        return same
    seen[repr(value)] = written = CommentedMap()
    for name, inner in value.items():
        written[name] = _plan(name, inner, {}) if isinstance(inner, dict) else inner
        if isinstance(inner, list):
            written[name] = CommentedSeq(inner)
            written[name].fa.set_flow_style()
    return written


def _shared(value: object, scripts: dict[str, LiteralScalarString]) -> object:
    """A script of several lines is written as a block, and only once."""
    if isinstance(value, list | tuple):
        return list(value)
    if not isinstance(value, str) or "\n" not in value:
        return value
    if value in scripts:
        scripts[value].yaml_set_anchor(f"script{[*scripts].index(value) + 1}", always_dump=True)
    return scripts.setdefault(value, LiteralScalarString(f"{value.rstrip()}\n"))
