"""`fuzzgate init`: writes what is missing, updates what it wrote, and leaves the rest alone."""

import difflib
import io
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Literal

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import LiteralScalarString

from fuzzgate.adopt import generated
from fuzzgate.adopt.discovery import Found, OwnTree, discover, unlisted
from fuzzgate.adopt.generated import NOXFILE, Settings, text_at
from fuzzgate.adopt.source import Source
from fuzzgate.engines import discoverers
from fuzzgate.engines.discovery import Starter
from fuzzgate.model.errors import UsageError
from fuzzgate.model.words import counted
from fuzzgate.store.catalog import load_catalog
from fuzzgate.store.reproducers import QUARANTINED, write_attributes
from fuzzgate.system import git
from fuzzgate.system.checkout import CATALOG, STATE
from fuzzgate.system.files import write_atomic

_IGNORED = (f"{STATE}/", "fuzz-out/", ".nox/")
_CATALOG_HEAD = """\
# What is fuzzed. The workflows read this file when they run, so a new target needs no other edit.
# Budgets such as smoke_seconds, deep_seconds and shards go under a target, or under `defaults:`.

# `public`: whoever can read the repository sees each bug's input and stack before it is fixed.
# `private`: they are encrypted, and issues go to a private tracker. Start with `fuzzgate keygen`.
disclosure: public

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


@dataclass(frozen=True)
class Action:
    kind: Literal["wrote", "updated", "kept", "found", "to do", "note", "warning"]
    text: str


def settings_for(root: Path, source: str | None, branch: str | None, *, check: bool) -> Settings:
    keys = load_catalog(root, check_paths=False).settings if (root / CATALOG).exists() else None
    return Settings(
        _unsaid_source(root, check) if source is None else Source.given(source, root),
        branch or generated.recorded_branch(root) or generated.default_branch(root),
        private=keys is not None and keys.disclosure == "private",
        agent=keys is not None and any(producer.agent for producer in keys.producers.values()),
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


def adopt(root: Path, settings: Settings, *, force: bool) -> Iterator[Action]:
    yield from _old_catalog(root) if (root / CATALOG).exists() else _new_catalog(root)
    yield _noxfile(root, settings.source)
    yield _gitignore(root)
    yield from (Action("wrote", path) for path in write_attributes(root, [QUARANTINED]))
    for path, wanted in generated.workflows(settings).items():
        present = text_at(root / path)
        if present is None or force or generated.is_unedited(present):
            yield _write(root, path, wanted)
        else:
            yield Action(
                "to do",
                f"{path} has edits, so it is left as it is. `fuzzgate init --check` shows them, "
                "and `fuzzgate init --force` replaces them.",
            )
    yield Action("note", _PRIVATE if settings.private else _PUBLIC)
    if settings.source.warning:
        yield Action("warning", settings.source.warning)
    if inside := git.ask(root, "rev-parse", "--show-prefix"):
        yield Action(
            "warning",
            f"GitHub runs no workflow of {inside}.github, only those at the repository's root. "
            f"Move the catalog to {CATALOG} there, and run init again.",
        )


def _write(root: Path, path: str, text: str) -> Action:
    if (present := text_at(root / path)) == text:
        return Action("kept", path)
    write_atomic((root / path).resolve(), text)
    return Action("wrote" if present is None else "updated", path)


def _new_catalog(root: Path) -> Iterator[Action]:
    found = discover(root)
    for one in found:
        note = f"; {one.harness.note}" if one.harness.note else ""
        yield Action("found", f"{one.harness.name} ({one.engine}) in {one.harness.file}{note}")
    if not found:
        engine, starter = _best_starter(root)
        harness = starter.harness
        found = [Found(engine, harness)]
        if not (root / harness.file).exists():
            yield _write(root, harness.file, starter.source)
        yield Action(
            "to do",
            f"no harness was found, so {harness.file} is a starter that fuzzes none of your code "
            "yet. Make it call a function that reads untrusted input, and put a few small valid "
            f"inputs in corpus/{harness.name}/.",
        )
    yield _write(root, CATALOG, _CATALOG_HEAD + _entries(found, taken=()))


def _best_starter(root: Path) -> tuple[str, Starter]:
    """For the language that the repository has most files of."""
    tree = OwnTree(root)
    offers = [(name, one.starter(tree)) for name, one in discoverers().items() if one.starter]
    return max(offers, key=lambda pair: sum(f.endswith(pair[1].suffixes) for f in tree.files))


def _old_catalog(root: Path) -> Iterator[Action]:
    catalog = load_catalog(root, check_paths=False)
    yield Action("kept", CATALOG)
    if forgotten := unlisted(root, catalog):
        yield Action(
            "to do",
            f"{CATALOG} lacks {counted(len(forgotten), 'target')}. Add under `targets:`, or name "
            f"under `exclude:`\n{_entries(forgotten, taken=catalog.targets)}",
        )


def _entries(found: Sequence[Found], taken: Iterable[str]) -> str:
    used, entries = {name.lower() for name in taken}, {}
    scripts: dict[str, LiteralScalarString] = {}
    for one in found:
        names = (one.harness.name + (f"_{n}" if n > 1 else "") for n in count(1))
        name = next(name for name in names if name.lower() not in used)
        used.add(name.lower())
        implied = discoverers()[one.engine].keys_from_name if name != one.harness.name else {}
        spelled = {key: form.format(one.harness.name) for key, form in implied.items()}
        keys = {"engine": one.engine, **spelled, **one.harness.keys}
        entries[name] = {key: _shared(value, scripts) for key, value in keys.items()}
    yaml, text = YAML(), io.StringIO()
    yaml.width = 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(entries, text)
    return textwrap.indent(text.getvalue(), "  ")


def _shared(value: object, scripts: dict[str, LiteralScalarString]) -> object:
    """A script of several lines is written as a block, and only once."""
    if isinstance(value, list | tuple):
        return list(value)
    if not isinstance(value, str) or "\n" not in value:
        return value
    if value in scripts:
        scripts[value].yaml_set_anchor(f"script{[*scripts].index(value) + 1}", always_dump=True)
    return scripts.setdefault(value, LiteralScalarString(f"{value.rstrip()}\n"))


def _noxfile(root: Path, source: Source) -> Action:
    present = text_at(root / NOXFILE)
    if present is None or generated.is_plain_noxfile(present):
        return _write(root, NOXFILE, generated.noxfile(source))
    pinned = re.search(r"""["'](fuzzgate @ [^"']+)""", present)
    if not re.search(r"(?m)^[^#\n]*\bregister\(\)", present) or "fuzzgate" not in present:
        lines = textwrap.indent(generated.noxfile(source), "  ")
        return Action(
            "to do",
            f"{NOXFILE} is yours, so it is left as it is. The workflows need these lines in it, "
            f"with the header at its top:\n{lines}",
        )
    if pinned and pinned[1] != source.requirement:
        return Action(
            "to do", f"{NOXFILE} pins another fuzzgate. Write there: {source.requirement}"
        )
    return Action("kept", NOXFILE)


def _gitignore(root: Path) -> Action:
    file = root / ".gitignore"
    present = text_at(file)
    listed = {line.strip().strip("/") for line in (present or "").split("\n")}
    if not (missing := [entry for entry in _IGNORED if entry.strip("/") not in listed]):
        return Action("kept", file.name)
    before = b"" if present is None else file.read_bytes()
    end = b"\r\n" if b"\r\n" in before else b"\n"
    lines = [before.removesuffix(end)] * bool(before) + [entry.encode() for entry in missing]
    write_atomic(file, end.join(lines) + end)
    return Action("wrote" if present is None else "updated", file.name)
