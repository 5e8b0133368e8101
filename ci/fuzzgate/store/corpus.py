"""Committed seeds, which are only read, and the working corpus, which grows."""

import glob
import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fuzzgate.engines.builds import harness_of
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.catalog import Target
from fuzzgate.model.errors import ToolError
from fuzzgate.store.archive import extract_all
from fuzzgate.store.seed_faults import not_checked_out, unreadable
from fuzzgate.system.checkout import CORPUS, Checkout
from fuzzgate.system.files import walk_files, write_atomic

_GIT_FILES = {".gitkeep", ".gitignore", ".gitattributes"}


def corpus_folder(root: Path, name: str, target: Target) -> Path:
    """Where a target's seeds are committed, and where a fixed finding's reproducer goes."""
    if target.corpus and "$" not in target.corpus:
        return root / target.corpus
    return target.native_corpus(name, root) or root / CORPUS / name


def files_in(folder: Path) -> list[Path]:
    return [file for file in walk_files(folder) if file.name not in _GIT_FILES]


def seeds_of(builder: Builder) -> list[Path]:
    """Every seed of a built leg. One that cannot be had is an error."""
    own_seeds = harness_of(builder).facts.own_seeds
    target, root = builder.leg.target, builder.root
    folder = corpus_folder(root, builder.leg.target_name, target)
    written = [*target.seeds, *([glob.escape(target.corpus)] if target.corpus else [])]
    patterns = [builder.expand(pattern, glob.escape) for pattern in written]
    in_folder = glob.escape(builder.checkout.relative(folder))
    _refuse(not_checked_out(root, [in_folder, *patterns]))
    matches = [path for pattern in written for path in _matches(builder, pattern)]
    on_the_way = (path for path in (folder, *folder.parents) if os.path.lexists(path))
    # With no folder, a link that should have led to it may be what is broken.
    places = [folder] if folder.exists() else [p for p in on_the_way if not p.exists()]
    _refuse(unreadable(builder.checkout, [*places, *matches]))
    seeds = [*files_in(folder), *own_seeds]
    for path in matches:
        if path.name.endswith("_seed_corpus.zip"):
            unpacked = builder.workspace.scratch / "seeds" / builder.leg.name / path.name
            extract_all(path, unpacked)
            seeds += files_in(unpacked)
        else:
            seeds += files_in(path) if path.is_dir() else [path]
    return list(dict.fromkeys(seeds))


def _matches(builder: Builder, written: str) -> list[Path]:
    if matches := builder.glob(written):
        return matches
    raise ToolError(f"nothing matches `{written}`. Correct it in `seeds` or `corpus`.")


def _refuse(faults: Iterator[str]) -> None:
    if first := next(faults, None):
        more = sum(1 for _ in faults)
        raise ToolError(first + (f" ({more:,} more cannot be used either.)" if more else ""))


def input_name(data: bytes) -> str:
    """The name that libFuzzer gives these bytes too."""
    return hashlib.sha1(data, usedforsecurity=False).hexdigest()


class WorkingCorpus:
    """A flat folder of inputs named by their content, shared by a target's legs."""

    def __init__(self, checkout: Checkout, target_name: str, folder: Path | None = None) -> None:
        """Another `folder` makes one that is not kept."""
        self.folder = folder or checkout.working_corpus(target_name)
        self._aside = checkout.state / "set-aside" / target_name
        self.folder.mkdir(parents=True, exist_ok=True)

    def files(self) -> list[Path]:
        return list(self.folder.iterdir())

    def add(self, data: bytes) -> bool:
        """False if it was there already. A running fuzzer never sees half a file."""
        file = self.folder / input_name(data)
        if file.exists():
            return False
        write_atomic(file, data, staging=self.folder.parent)
        return True

    def touch(self, name: str) -> None:
        """Make a file look new to a fuzzer that watches the folder."""
        with suppress(FileNotFoundError):
            os.utime(self.folder / name)
            os.utime(self.folder)

    def set_aside(self, data: bytes) -> bool:
        """Take out a failing input, so that it cannot stop later runs. False if it was not in."""
        return self._take_out(self.folder / input_name(data))

    def set_aside_beginning_with(self, data: bytes) -> bool:
        """Slower, but finds a file that has another name, or that the engine cut to `max_len`."""
        found = False
        for file in self.files() if data else []:
            with suppress(FileNotFoundError), file.open("rb") as content:
                found |= content.read(len(data)) == data and self._take_out(file)
        return found

    def _take_out(self, file: Path) -> bool:
        self._aside.mkdir(parents=True, exist_ok=True)
        try:
            file.replace(self._aside / file.name)
        except FileNotFoundError:
            return False
        return True


def all_inputs(builder: Builder) -> list[Path]:
    """The seeds and the working corpus of a built leg, for measuring its coverage."""
    corpus = WorkingCorpus(builder.checkout, builder.leg.target_name)
    return [*seeds_of(builder), *sorted(corpus.files())]
