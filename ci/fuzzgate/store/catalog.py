"""Reads the catalog, and selects legs from it."""

import glob
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from fuzzgate.engines import ENGINES, target_type
from fuzzgate.model.base import Name, Written
from fuzzgate.model.catalog import Catalog, Leg, Settings, Target
from fuzzgate.model.errors import UsageError
from fuzzgate.store.document import Document, KeyPath, keys_of, nearest, read_limited
from fuzzgate.store.seed_faults import not_checked_out
from fuzzgate.system.checkout import CATALOG, QUARANTINE

# Top-level keys that only hold anchors.
_ANCHOR_HOLDERS = ("x-", ".", "_")


class _Names(Written):
    targets: dict[Name, Any]


def load_catalog(root: Path, *, check_paths: bool = True) -> Catalog:
    if not (root / CATALOG).exists():
        raise UsageError(f"there is no {CATALOG} in {root}. Run `fuzzgate init` to write one.")
    document = Document.parse(read_limited(root / CATALOG, CATALOG), CATALOG)
    catalog = _catalog_of(document)
    if check_paths:
        for name, target in catalog.targets.items():
            _check_paths(document, root, name, target)
        _check_grammars(document, root, catalog.settings)
    return catalog


def parse_catalog(content: bytes | str) -> Catalog:
    return _catalog_of(Document.parse(content, CATALOG))


def select_legs(catalog: Catalog, names: Sequence[str]) -> list[Leg]:
    """The legs of the named targets, or the named legs; with no name, all."""
    legs = catalog.legs
    known = {*catalog.targets, *(leg.name for leg in legs)}
    for name in names:
        if name not in known:
            raise UsageError(f"{CATALOG} has no target `{name}`. {nearest(name, known)}")
    wanted = set(names) or known
    return [leg for leg in legs if leg.name in wanted or leg.target_name in wanted]


def _catalog_of(document: Document) -> Catalog:
    top = _given(document.mapping((), document.data))
    top = {key: value for key, value in top.items() if not key.startswith(_ANCHOR_HOLDERS)}
    for key in top:
        if key not in (valid := ["defaults", "targets", *keys_of(Settings)]):
            raise document.error((key,), f"unknown key. {nearest(key, valid)}")
    defaults = _given(document.mapping(("defaults",), top.pop("defaults", None)))
    entries = document.mapping(("targets",), top.pop("targets", None))
    settings = document.validate(Settings, top)
    if not entries:
        raise document.error(("targets",), "is empty, so nothing would be fuzzed. Add a target.")
    document.validate(_Names, {"targets": entries})
    _check_default_keys(document, defaults)
    targets = {name: _target(document, name, entry, defaults) for name, entry in entries.items()}
    catalog = Catalog(settings, targets)
    _check_names(document, catalog)
    return catalog


def _given(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}


def _check_default_keys(document: Document, defaults: dict[str, Any]) -> None:
    if not (special := defaults.keys() - keys_of(Target)):
        return
    valid = {key for name in ENGINES for key in keys_of(target_type(name))}
    for key in sorted(special - valid):
        raise document.error(("defaults", key), f"unknown key. {nearest(key, valid)}")


def _target(document: Document, name: str, entry: object, defaults: dict[str, Any]) -> Target:
    here: KeyPath = ("targets", name)
    own = document.mapping(here, entry)
    places = {"": here} | dict.fromkeys(defaults, ("defaults",)) | dict.fromkeys(own, here)
    engine = own.get("engine") or defaults.get("engine")
    if engine is None:
        for key in get_close_matches("engine", own.keys() - {"engine"}, n=1):
            raise document.error((*here, key), "unknown key. Did you mean `engine`?")
        raise document.error((*here, "engine"), f"is required. {nearest('', ENGINES)}")
    if not isinstance(engine, str) or engine not in ENGINES:
        problem = f"unknown engine `{engine}`. {nearest(str(engine), ENGINES)}"
        raise document.error((*places.get("engine", here), "engine"), problem)
    model: type[Target] = target_type(engine)
    keys = {key: value for key, value in defaults.items() if key in keys_of(model)} | own
    for key, kind in (("env", dict), ("ignore", list)):
        if isinstance(defaults.get(key), kind) and isinstance(own.get(key), kind):
            keys[key] = defaults[key] | own[key] if kind is dict else own[key] + defaults[key]
    target = document.validate(model, _given(keys), places)
    return _with_known_sanitizers(document, target, places.get("sanitizers", here))


def _with_known_sanitizers(document: Document, target: Target, place: KeyPath) -> Target:
    """A default that only other engines have is left out; the target's own must all be known."""
    known = target.known_sanitizers
    for sanitizer in target.sanitizers:
        if sanitizer in known or (place == ("defaults",) and _some_engine_has(sanitizer)):
            continue
        problem = f"{target.engine} has no sanitizer `{sanitizer}`. {nearest(sanitizer, known)}"
        raise document.error((*place, "sanitizers"), problem)
    return target.model_copy(update={"sanitizers": [s for s in target.sanitizers if s in known]})


def _some_engine_has(sanitizer: str) -> bool:
    return any(sanitizer in target_type(name).known_sanitizers for name in ENGINES)


def _check_names(document: Document, catalog: Catalog) -> None:
    legs = catalog.legs
    # Artifact names, and file names on some systems, ignore case.
    taken = Counter(name.lower() for name in {*catalog.targets, Path(QUARANTINE).name})
    taken.update(leg.name.lower() for leg in legs if leg.name != leg.target_name)
    for leg in legs:
        if taken[leg.name.lower()] > 1 or leg.target_name == Path(QUARANTINE).name:
            problem = f"the name `{leg.name}` is taken, if case is ignored. Rename the target."
            raise document.error(("targets", leg.target_name), problem)
        if len(leg.name) > 100:
            problem = "with its sanitizer, the name is over 100 characters. Shorten it."
            raise document.error(("targets", leg.target_name), problem)
    for name, producer in catalog.settings.producers.items():
        for unknown in (target for target in producer.targets if target not in catalog.targets):
            problem = f"no target `{unknown}`. {nearest(unknown, catalog.targets)}"
            raise document.error(("producers", name, "targets"), problem)


def _check_grammars(document: Document, root: Path, settings: Settings) -> None:
    for name, producer in settings.producers.items():
        if producer.grammar and not (root / producer.grammar.file).is_file():
            problem = f"there is no file `{producer.grammar.file}`. Paths start at {root}."
            raise document.error(("producers", name, "grammar"), problem)


def _check_paths(document: Document, root: Path, name: str, target: Target) -> None:
    """Paths that the build or `setup` may make are checked when the leg runs."""
    if target.setup:
        return
    written = target.model_dump(by_alias=True)
    paths = [
        (key, written[key], glob.escape(written[key])) for key in target.path_keys if written[key]
    ]
    for key, path, pattern in [*paths, *(("seeds", seeds, seeds) for seeds in target.seeds)]:
        matches = glob.iglob(pattern, root_dir=root, recursive=True, include_hidden=True)  # noqa: PTH207
        if "$" not in path and not any(matches):
            if key in ("seeds", "corpus") and any(not_checked_out(root, [pattern])):
                continue  # The catalog is right, and the leg says what the checkout lacks.
            place = ("targets", name) if ("targets", name, key) in document.lines else ("defaults",)
            problem = f"nothing matches `{path}`. Paths start at the repository's root, {root}."
            raise document.error((*place, key), problem)
