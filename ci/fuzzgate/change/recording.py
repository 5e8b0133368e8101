"""Takes a built leg's read set, from its build, its engine and a replay that is watched."""

import os
import re
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from itertools import chain, filterfalse
from pathlib import Path, PurePosixPath

from fuzzgate import __version__
from fuzzgate.change import kinds
from fuzzgate.change.imports import importable
from fuzzgate.engines.abilities import ListsSources, LocatesCode, Sources, TellsReach
from fuzzgate.engines.builds import engine_of, harness_of
from fuzzgate.engines.protocol import Harness
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError
from fuzzgate.model.words import as_unicode
from fuzzgate.store import read_sets
from fuzzgate.store.corpus import WorkingCorpus
from fuzzgate.store.read_sets import ReadSet
from fuzzgate.system import git
from fuzzgate.system.checkout import Checkout
from fuzzgate.system.files import link_numbered, sha256
from fuzzgate.system.opens import opened_in
from fuzzgate.system.sources import SourceTree
from fuzzgate.system.worktree import REGULAR, Contents, contents_at, contents_now, top_of

_REPLAY_SECONDS = 2
_MOST_INPUTS = 2000
_OF_TOOLS = re.compile(r"\.git|\.fuzzgate|node_modules|.*\.(?:egg|dist)-info")
_ONLY_INSTALLS = re.compile(r"\s*(?:#.*|(?:sudo\s+)?(?:apt|apt-get|rustup)\s[\w\s.+=:-]*)?")


class Fingerprints:
    """Of one state of the repository. What all legs have in common is hashed once."""

    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._common = cache(self._of_any_leg)

    def of(self, files: Iterable[str], suffixes: Iterable[str]) -> str:
        """While this stays the same, the leg reads the same files."""
        read = [(name, self._contents.get(name)) for name in sorted(files)]
        return sha256(ascii((__version__, self._common(tuple(suffixes)), read)).encode())

    def is_fresh(self, read_set: ReadSet) -> bool:
        return read_set.fingerprint == self.of(read_set.files, read_set.suffixes)

    def _of_any_leg(self, suffixes: tuple[str, ...]) -> str:
        """Every name counts, because a glob may pick it up.

        So does every content, except that of documents and sources, which count only if read.
        """

        def matters(name: str, entry: str) -> bool:
            is_harmless = kinds.is_documentation(name) or (
                kinds.is_source(name) and name.endswith(suffixes)
            )
            return not (is_harmless and entry.startswith(REGULAR))

        entries = [(n, entry if matters(n, entry) else "") for n, entry in self._contents.items()]
        return sha256(ascii(sorted(entries)).encode())


class Recorder:
    """Make it before anything is built. Raises `ToolError` if git cannot list the files."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._folder = checkout.state / read_sets.FOLDER
        self._top = top_of(checkout.root)
        self._taken = datetime.now(UTC)
        self._contents = contents_now(self._top)
        self._fingerprints = Fingerprints(self._contents)
        self._copies = SourceTree(self._top)
        committed = contents_at(self._top, head) if (head := git.commit_of(self._top)) else {}
        self._edited = {name for name, _ in committed.items() - self._contents.items()}

    def is_due(self, leg: str) -> bool:
        """Not while its files have uncommitted edits: the next edit would make a new set stale."""
        earlier = read_sets.load(self._folder, leg)
        if earlier is None or earlier.problem:
            return True
        return self._edited.isdisjoint(earlier.files) and not self._fingerprints.is_fresh(earlier)

    def record(self, builder: Builder, seeds: Collection[Path]) -> None:
        """Call it while no other leg runs: the files that one opens would count too."""
        try:
            with builder.cleanup:
                read_set = self._take(builder, seeds)
        except (ToolError, OSError) as error:
            read_set = ReadSet(taken=self._taken, problem=as_unicode(str(error)))
        read_sets.save(self._folder, builder.leg.name, read_set)

    def _take(self, builder: Builder, seeds: Collection[Path]) -> ReadSet:
        engine = engine_of(builder.leg)
        # The replay comes last, since a harness may take long to start, and to no purpose.
        own = self._read_by_scripts(builder)
        if isinstance(engine, ListsSources):
            sources = engine.sources(builder, builder.leg.target, harness_of(builder))
        else:
            _require_compiled(builder)
            sources = Sources()
        own.update(self._names(sources.files))
        harness, opened = self._watch_replay(builder, seeds)
        linked = () if isinstance(engine, ListsSources) else _linked(builder, harness)
        own.update(self._names(chain(opened, linked, harness.facts.programs)))
        if not any(name.endswith(kinds.SOURCE_SUFFIXES) for name in own):
            raise ToolError("it has read none of the repository's sources")
        files = sorted(own | importable(self._top, own, self._contents))
        if odd := next((name for name in files if name != as_unicode(name)), None):
            raise ToolError(f"it reads {odd}, whose name is not UTF-8")
        suffixes = list(sources.suffixes or kinds.SOURCE_SUFFIXES)
        now = contents_now(self._top)
        if any(now.get(name) != self._contents[name] for name in files):
            raise ToolError("its files changed while it ran")
        return ReadSet(
            taken=self._taken,
            files=files,
            suffixes=suffixes,
            fingerprint=self._fingerprints.of(files, suffixes),
        )

    def _read_by_scripts(self, builder: Builder) -> set[str]:
        """Only what runs in a copy of the checkout, and stays there, is seen to read a file."""
        target = builder.leg.target
        if not all(map(_ONLY_INSTALLS.fullmatch, re.split(r"\n|&&|;", target.setup or ""))):
            raise ToolError("its `setup` may build any file")
        if target.check and not builder.isolated_check:
            raise ToolError("its `check` runs in the checkout, where it may read any file")
        builds = filter(None, [builder.isolated, builder.isolated_check])
        # What a link leads to is listed by itself, if it was read.
        read = {*self._names(filterfalse(Path.is_symlink, chain(*(b.read for b in builds))))}
        scripts = {"its entry in the catalog": target.model_dump_json()} | {
            name: (self._top / name).read_text(errors="replace")
            for name in sorted(filter(kinds.is_build_script, read))
        }
        for name, script in scripts.items():
            if re.search(rf"GITHUB_WORKSPACE|{re.escape(str(self._top))}", script):
                raise ToolError(f"{name} names the checkout, and not `$SRC`, the watched copy")
        return read

    def _watch_replay(self, builder: Builder, seeds: Collection[Path]) -> tuple[Harness, set[Path]]:
        """With a new harness, because the old one may have read its files long ago."""
        target = builder.leg.target
        corpus = WorkingCorpus(self._checkout, builder.leg.target_name).files()
        folders = {(self._top / name).parent for name in self._contents}
        # A harness runs in the build's copy if the build has written there.
        copies = {builder.source / os.path.relpath(folder, builder.root) for folder in folders}
        watched = {Path(os.path.normpath(f)) for f in chain(folders, copies, _folders(self._top))}
        with builder.scratch() as scratch:
            (empty := scratch / "empty").touch()
            inputs = link_numbered([empty, *seeds, *corpus][:_MOST_INPUTS], scratch / "inputs")
            with opened_in(watched | {folder / "__pycache__" for folder in watched}) as opened:
                harness = engine_of(builder.leg).build(builder, target)
                deadline = time.monotonic() + _REPLAY_SECONDS
                for outcome in harness.replay(inputs, _REPLAY_SECONDS):
                    if outcome.seconds > _REPLAY_SECONDS or time.monotonic() > deadline:
                        break
        return harness, opened - set(seeds)

    def _names(self, paths: Iterable[Path]) -> Iterator[str]:
        """The repository's files that these are, or are copies of."""
        basenames = {PurePosixPath(name).name for name in self._contents}
        for given in paths:
            path = Path(os.path.realpath(_module_of(given)))
            if self._is_in_checkout(path):
                yield from self._own(path)
            elif path.name in basenames and (found := self._copies.find(str(path))):
                yield from self._contents.keys() & {found.path or ""}

    def _is_in_checkout(self, path: Path) -> bool:
        is_installed = any(part.endswith("-packages") for part in path.parts)
        is_ours = path.is_relative_to(self._checkout.state)
        return path.is_relative_to(self._top) and not (is_ours or is_installed)

    def _own(self, path: Path) -> Iterator[str]:
        name = path.relative_to(self._top)
        # A submodule stands for its files.
        if known := self._contents.keys() & map(str, (name, *name.parents)):
            yield from known
        elif path.is_file() and name.name not in (".git", "Cargo.lock"):
            raise ToolError(f"it reads {name}, which git ignores and any file may have gone into")


def _folders(top: Path) -> Iterator[Path]:
    """Also those that git ignores, from which a harness may load a library that was built there."""
    for folder, below, files in os.walk(top):
        if "pyvenv.cfg" in files:
            below.clear()
        else:
            below[:] = filterfalse(_OF_TOOLS.fullmatch, below)
            yield Path(folder)


def _require_compiled(builder: Builder) -> None:
    """An interpreter or a ready-made program has sources that no build was seen to read."""

    def is_compiled(program: Path) -> bool:
        with program.open("rb") as content:
            return program.is_relative_to(builder.checkout.state) and content.read(4) == b"\x7fELF"

    engine, programs = engine_of(builder.leg), harness_of(builder).facts.programs
    if isinstance(engine, LocatesCode):
        programs = [engine.code_path(builder, builder.leg.target)]
    if not (builder.isolated and programs and all(map(is_compiled, programs))):
        raise ToolError("it runs a program that its build has not compiled")


def _linked(builder: Builder, harness: Harness) -> Iterator[Path]:
    """A build that takes its objects from a restored `$WORK` does not read their sources."""
    if isinstance(harness, TellsReach):
        with suppress(ToolError):
            yield from (builder.root / file for file in set(harness.reach().linked()))


def _module_of(path: Path) -> Path:
    if path.parent.name != "__pycache__":
        return path
    return path.parent.parent / f"{path.name.partition('.')[0]}.py"
