"""What discovery shares: how projects name a harness's seeds, dictionary and options."""

import glob
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import PurePosixPath

from fuzzgate.engines.options import options_keys
from fuzzgate.system.checkout import CORPUS
from fuzzgate.system.sources import MAX_SOURCE_BYTES, SourceTree

_SAYS_NOTHING = {"fuzz", "fuzzer", "fuzzers", "fuzzing", "harness", "main", "target", "test"}
_DICTIONARY = re.compile(r"(\.dict|(^|/)dictionary)$")
_SEED_WORDS = ("corpus", "corpora", "seed_corpus", "seed-corpus", "seeds", "inputs", "in")


class LazyKeys(Mapping[str, object]):
    """An entry that is costly to work out. The gate's check only needs names, and never asks."""

    def __init__(self, make: Callable[[], Mapping[str, object]]) -> None:
        self._make = make

    @cached_property
    def _keys(self) -> Mapping[str, object]:
        return self._make()

    def __getitem__(self, key: str) -> object:
        return self._keys[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)


def text_of(tree: SourceTree, file: str) -> str:
    path = tree.root / file
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= MAX_SOURCE_BYTES:
            return path.read_text(encoding="utf-8-sig", errors="replace")
    return ""


def safe_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]", "_", text).lstrip(".-")[-80:].lstrip(".-") or "target"


def target_names(files: Sequence[str]) -> dict[str, str]:
    """Each file's stem; its folders too, where the stem says nothing or is not unique."""

    def plain(file: str) -> str:
        path = PurePosixPath(file)
        words = (path.stem, *reversed(path.parent.parts))
        return safe_name(next((word for word in words if word not in _SAYS_NOTHING), path.stem))

    taken = Counter(plain(file).lower() for file in files)
    return {
        file: plain(file) if taken[plain(file).lower()] == 1 else safe_name(file.replace(".", "_"))
        for file in files
    }


def companions(tree: SourceTree, name: str, file: str, *, alone: bool) -> dict[str, object]:
    """The catalog keys for what lies around a harness. `alone`: no other one is in its folder."""
    stem = PurePosixPath(file).stem
    short = re.sub(r"^fuzz(er)?[_-]|[_-](fuzz(er)?|harness)$", "", stem)
    names = [*dict.fromkeys([name, stem, short])]
    keys: dict[str, object] = {}
    if found := _dictionary(tree, names, file, alone):
        keys["dict"] = found
    keys |= _seed_folder(tree, names, file, alone)
    if found := nearest_file(tree, [f"{n}_seed_corpus.zip" for n in names], file):
        keys["seeds"] = [glob.escape(found)]
    if found := nearest_file(tree, [f"{n}.options" for n in names], file):
        options = options_keys(text_of(tree, found))
        if "dict" in options and (named := nearest_file(tree, [options.pop("dict")], found)):
            keys["dict"] = named
        keys |= options
    return keys


def nearest_file(tree: SourceTree, names: Sequence[str], beside: str) -> str | None:
    """Of the files with one of these names, the one in the nearest folder."""
    endings = tuple(f"/{name}" for name in names)
    return _nearest([file for file in tree.files if f"/{file}".endswith(endings)], beside)


def _nearest(paths: Sequence[str], beside: str) -> str | None:
    home = set(PurePosixPath(beside).parents)
    return min(paths, key=lambda path: len(home ^ set(PurePosixPath(path).parents)), default=None)


def _dictionary(tree: SourceTree, names: Sequence[str], file: str, alone: bool) -> str | None:
    folder = PurePosixPath(file).parent
    beside = [f for f in tree.files if _DICTIONARY.search(f) and PurePosixPath(f).parent == folder]
    only = beside[0] if alone and len(beside) == 1 else None
    # One that is named for the format serves `png_read` and `png_write` alike.
    words = {word for name in names for word in re.split(r"[_-]", name)}
    shared = next((f for f in beside if PurePosixPath(f).stem in words), None)
    return nearest_file(tree, [f"{name}.dict" for name in names], file) or shared or only


def _seed_folder(
    tree: SourceTree, names: Sequence[str], file: str, alone: bool
) -> dict[str, object]:
    folders = {path.rpartition("/")[0] for path in tree.files}
    forms = ("/{0}/{1}", "/{1}/{0}", "/{1}_{0}", "/{1}-{0}", "/{1}.{0}", "/{0}_{1}")
    endings = tuple(form.format(w, name) for form in forms for w in _SEED_WORDS for name in names)
    named = sorted(folder for folder in folders if f"/{folder}".endswith(endings))
    beside = (str(PurePosixPath(file).parent / word) for word in _SEED_WORDS if alone)
    found = _nearest(named, file) or next((folder for folder in beside if folder in folders), None)
    if found == CORPUS:
        # The quarantine will be below it.
        return {"seeds": [f"{CORPUS}/[!_]*"]}
    return {"corpus": found} if found and f"{CORPUS}/{names[0]}" not in folders else {}


def is_alone(file: str, harnesses: Sequence[str]) -> bool:
    folder = file.rpartition("/")[0]
    return sum(other.rpartition("/")[0] == folder for other in harnesses) <= 1
