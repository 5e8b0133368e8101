"""Writes the first catalog, or says which harnesses the present one lacks."""

import io
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import LiteralScalarString

from fuzzgate.adopt import cost
from fuzzgate.adopt.actions import Action, write
from fuzzgate.adopt.discovery import Found, OwnTree, discover, unlisted, with_builds
from fuzzgate.adopt.starter import write_starter
from fuzzgate.adopt.unsupported import unsupported
from fuzzgate.engines import discoverers
from fuzzgate.model.errors import ToolError
from fuzzgate.model.words import counted
from fuzzgate.store.catalog import load_catalog, parse_catalog
from fuzzgate.system.checkout import CATALOG

_HEAD = """\
# What is fuzzed. The workflows read this file when they run, so a new target needs no other edit.
# Budgets such as smoke_seconds, deep_seconds and shards go under a target, or under `defaults:`.

# `public`: whoever can read the repository sees each bug's input and stack before it is fixed.
# `private`: they are encrypted, and issues go to a private tracker. Start with `fuzzgate keygen`.
disclosure: public

gate:
  # `affected`: a change runs only the targets that it can reach. `all`: every target, every time.
  targets: affected
  # `true`: one comment on each pull request, with the verdict. Run `fuzzgate init` again for it.
  comment: false

# These two fit GitHub's Free plan for a private repository. A public one pays nothing.
nightly:
  # For a whole night, as billed. Targets that gain coverage or whose code changed get more of it.
  minutes: {minutes}
storage_mb: {storage_mb}

targets:
"""


def provide_catalog(root: Path) -> Iterator[Action]:
    return _old_catalog(root) if (root / CATALOG).exists() else _new_catalog(root)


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
    entries = _entries(found, taken=())
    minutes = cost.free_night_minutes(parse_catalog(f"targets:\n{entries}"))
    head = _HEAD.format(minutes=minutes, storage_mb=cost.STORAGE_MB)
    yield write(root, CATALOG, head + entries)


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
