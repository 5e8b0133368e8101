"""Committed seeds, which are only read, and the working corpus, which grows."""

import glob
import hashlib
import os
from contextlib import suppress
from pathlib import Path

from fuzzgate.engines.builds import harness_of
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.catalog import Target
from fuzzgate.model.errors import ToolError
from fuzzgate.store.archive import extract_all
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
    """Every seed of a built leg."""
    target = builder.leg.target
    seeds = files_in(corpus_folder(builder.root, builder.leg.target_name, target))
    seeds += harness_of(builder).facts.own_seeds
    patterns = [*target.seeds, *([glob.escape(target.corpus)] if target.corpus else [])]
    for pattern in patterns:
        expanded = builder.expand(pattern, glob.escape)
        matches = glob.glob(expanded, root_dir=builder.root, recursive=True)  # noqa: PTH207
        if not matches:
            raise ToolError(f"nothing matches `{pattern}`. Correct it in `seeds` or `corpus`.")
        for path in (builder.root / match for match in sorted(matches)):
            if path.name.endswith("_seed_corpus.zip"):
                folder = builder.workspace.scratch / "seeds" / builder.leg.name / path.name
                extract_all(path, folder)
                seeds += files_in(folder)
            else:
                seeds += files_in(path) if path.is_dir() else [path]
    return list(dict.fromkeys(seeds))


def input_name(data: bytes) -> str:
    """The name that libFuzzer gives these bytes too."""
    return hashlib.sha1(data, usedforsecurity=False).hexdigest()


class WorkingCorpus:
    """A flat folder of inputs named by their content, shared by a target's legs."""

    def __init__(self, checkout: Checkout, target_name: str) -> None:
        self.folder = checkout.working_corpus(target_name)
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
