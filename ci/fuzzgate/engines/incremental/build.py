"""Decides how much of a build to do again: nothing, what its build system thinks, or all of it.

A stale program is a false green, so a build system is not taken at its word: it must have read
again every source that a change reaches, or the build starts over.
"""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from fuzzgate import __version__
from fuzzgate.engines.build_log import has_compiler_error
from fuzzgate.engines.incremental import outside
from fuzzgate.engines.incremental.includes import C_FAMILY, includers
from fuzzgate.engines.incremental.listing import Entry, Listing, ask_git
from fuzzgate.engines.incremental.recipe import Recipe, Site
from fuzzgate.engines.incremental.source_copy import Copied, SourceCopy, records_reads, remove
from fuzzgate.engines.incremental.stamps import deep_stamp, file_stamp
from fuzzgate.model.errors import ToolError
from fuzzgate.system import process
from fuzzgate.system.checkout import CATALOG
from fuzzgate.system.files import is_empty, write_atomic

_FORMAT = f"1 {__version__}"
_SCRIPT = re.compile(r"(?i)(makefile|CMakeLists\.txt|meson\.build|\.(sh|mk|cmake))$")
_WRITTEN_BY_INIT = re.compile(
    rf"(^|/)({CATALOG}|noxfile\.py|\.git(ignore|attributes)|\.github/workflows/.*)$"
)
_MISSING = re.compile(r"(?im)^.*(?:no such file|not found|cannot find|no rule|not exist).*$")


@dataclass
class _State:
    """What the last build left. There is none on disk while a build runs, in case of a kill."""

    format: str = _FORMAT
    copied: dict[str, Copied] = field(default_factory=dict)
    read: set[str] = field(default_factory=set)
    """By any build whose products are still there."""
    stale: set[str] = field(default_factory=set)
    """A change has reached them, and no build has read them since."""
    borrowed: set[str] = field(default_factory=set)
    environment: str = ""
    commit: str = ""
    asked_git: bool = False
    reads_blindly: bool = False
    """As `git status` and `rsync` do, so that a read does not show that a file was compiled."""
    outside: dict[str, str] = field(default_factory=dict)
    products: list[str] = field(default_factory=list)
    outputs: dict[str, str] | None = None
    """None unless it succeeded."""

    @classmethod
    def load(cls, file: Path) -> "_State":
        with suppress(OSError, ValueError, TypeError):
            state = cls(**json.loads(file.read_text()))
            state.copied = {name: Copied(*facts) for name, facts in state.copied.items()}
            state.read, state.stale = set(state.read), set(state.stale)
            state.borrowed = set(state.borrowed)
            if state.format == _FORMAT:
                return state
        return cls()


class IsolatedBuild:
    def __init__(self, folder: Path, listing: Listing, root: Path, recipe: Recipe) -> None:
        self._folder, self._listing, self._recipe = folder, listing, recipe
        self._out, self._work = folder / "out", folder / "work"
        # In `$WORK`, so that a cache brings it back with the products that it vouches for.
        self._file = self._work / ".fuzzgate.json"
        self._headers = folder / "headers"
        self._state = _State.load(self._file)
        self._home = recipe.home(root)
        top = folder / "src" / (listing.top.name if self._home is None else self._home)
        self._copy = SourceCopy(listing.top, top, self._state.copied)
        self.root = top / root.relative_to(listing.top)
        """The copy of the catalog's root."""

    @property
    def read(self) -> set[Path]:
        """The checkout's files that went into the build."""
        return {self._listing.top / name for name in self._state.read}

    @property
    def borrowed(self) -> list[str]:
        """Compiled files of the checkout, without which the build failed."""
        return sorted(self._state.borrowed & self._listing.withheld.keys())

    @property
    def products(self) -> list[Path]:
        """What it wrote beside its sources. Whatever needs these files must run there."""
        return [self._copy.top / name for name in self._state.products]

    @property
    def copied_folders(self) -> dict[str, str]:
        """The user's folder, by each name for its copy. Meson's starts in its build tree."""
        names = (str(self._copy.top), os.path.relpath(self._copy.top, self._folder / "objects"))
        # First, since a debugger takes the first match: the checkout lacks generated sources.
        generated = {str(file): str(file) for file in self.products if file.name.endswith(C_FAMILY)}
        return generated | dict.fromkeys(names, str(self._listing.top))

    def as_checked_out(self, text: str) -> str:
        """With the user's own files in place of their copies."""

        def original(found: re.Match[str]) -> str:
            name = os.path.normpath(found[1])
            return str(self._listing.top / name) if name in self._copy.files else found[0]

        copied = rf"""{re.escape(str(self._copy.top))}/([^:\n]*?\.\w+)(?![^\s:'"),])"""
        return re.sub(copied, original, text)

    def make(
        self,
        cwd: Path,
        env: Mapping[str, str],
        own_variables: Iterable[str],
        execute: Callable[[process.Command], str],
    ) -> bool:
        """Bring `$OUT` up to date. False if it was already."""
        state = self._state
        changed = self._copy.differences(self._entries())
        environment = outside.environment_digest(env)
        commit = ask_git(self._listing.top, "rev-parse", "HEAD")
        has_new_tools = (
            environment != state.environment
            or not self._copy.top.exists()
            or any(deep_stamp(Path(path)) != stamp for path, stamp in state.outside.items())
        )
        # An edit matters if the build read the file. A glob may notice any new or missing name.
        edited = changed & state.copied.keys() & self._entries().keys()
        relevant = changed - (edited - state.read)
        relevant -= {n for n in changed if n not in state.copied and _WRITTEN_BY_INIT.search(n)}
        is_current = not (relevant or has_new_tools)
        is_current &= commit == state.commit or not state.asked_git
        self._file.unlink(missing_ok=True)
        if is_current and self._restore_outputs():
            self._copy.update(changed, self._entries())
            self._save()
            return False

        state.environment, state.commit, state.outputs = environment, commit, None
        is_incremental = not has_new_tools and self._can_keep_products(relevant)
        state.stale |= relevant | includers(relevant, state.read, self._copy.top)
        state.stale |= {name for name in state.read if has_new_tools and name.endswith(C_FAMILY)}
        state.stale &= state.read & self._entries().keys()
        if not self._can_keep_work():
            remove(self._work)
        if is_incremental:
            self._copy.update(changed, self._entries())
        else:
            self._start_over()
        here = self._listing.top / os.path.relpath(cwd, self._copy.top)
        named = {*outside.tools(env, own_variables, here)}
        named |= {path for text in self._recipe.words for path in outside.paths_named(text, here)}
        env = {**env, **self._variables()}
        site = Site(self.root, cwd, self._out, self._folder / "objects", env, execute)
        try:
            self._build(site, named, is_incremental=is_incremental)
        except ToolError:
            self._finish(named)
            raise
        state.outputs = {name: file_stamp(self._out / name) for name in _names_in(self._out)}
        self._finish(named)
        return True

    def _entries(self) -> dict[str, Entry]:
        return self._listing.entries | {n: self._listing.withheld[n] for n in self.borrowed}

    def _variables(self) -> dict[str, str]:
        return {
            # Clang then lists the headers that it reads.
            "CC_PRINT_HEADERS": "1",
            "CC_PRINT_HEADERS_FILE": str(self._headers),
            "GIT_CEILING_DIRECTORIES": str(self._folder),
        }

    def _restore_outputs(self) -> bool:
        """Remove what runs have added to `$OUT`. False if a product is not as the build left it."""
        outputs = self._state.outputs
        if outputs is None or any(file_stamp(self._out / n) != s for n, s in outputs.items()):
            return False
        for name in set(_names_in(self._out)) - outputs.keys():
            remove(self._out / name)
        return all(os.path.lexists(self._copy.top / name) for name in self._state.products)

    def _can_keep_products(self, changed: set[str]) -> bool:
        """Few Makefiles notice a new flag or a removed file, and no patch applies twice."""
        entries, read = self._entries(), self._state.read
        return (
            bool(self._state.copied)
            and not self._state.reads_blindly
            and all(name in entries and name.endswith(C_FAMILY) for name in changed & read)
            and not any(entries[n].is_source for n in self._copy.rewritten() & entries.keys())
        )

    def _can_keep_work(self) -> bool:
        """Nothing says what a killed build made, and an archive keeps a removed source's object."""
        state = self._state
        return (
            bool(state.copied)
            and not (state.stale and state.reads_blindly)
            and not any(name.endswith(C_FAMILY) for name in state.read - self._entries().keys())
        )

    def _build(self, site: Site, named: set[Path], *, is_incremental: bool) -> None:
        state, had_work = self._state, not is_empty(self._work)
        read_before = set(state.read)
        error = self._attempt(site, named)
        if error:
            # Scripts that were written for a new container often cannot run twice.
            is_suspect = is_incremental and not has_compiler_error(error.log)
        else:
            new_settings = any(not n.endswith(C_FAMILY) for n in state.read - read_before)
            is_suspect = bool(state.stale) and (is_incremental or had_work)
            is_suspect |= is_incremental and (new_settings or state.reads_blindly)
        if is_suspect:
            remove(self._work)
            self._start_over()
            error = self._attempt(site, named)
        while error and (wanted := self._withheld_but_wanted(error.log)):
            state.borrowed |= wanted
            self._start_over()
            error = self._attempt(site, named)
        if error:
            raise error
        state.stale.clear()

    def _start_over(self) -> None:
        """Every file of the new copy is newer than all that is in `$WORK`."""
        # A recipe with a layout of its own expects a new container.
        for name in ("src", "objects", *(() if self._home is None else ("work",))):
            remove(self._folder / name)
        self._work.mkdir(exist_ok=True)
        self._copy.files.clear()
        self._copy.top.mkdir(parents=True)
        self._copy.update(self._entries(), self._entries())
        if is_empty(self._work):
            self._state.read, self._state.stale, self._state.outside = set(), set(), {}

    def _attempt(self, site: Site, named: set[Path]) -> ToolError | None:
        remove(self._out)
        for folder in (self._out, site.objects):
            folder.mkdir(exist_ok=True)
        self._link_neighbours(named)
        self._copy.lend_history()
        self._copy.forget_reads()
        try:
            self._recipe.follow(site)
        except ToolError as error:
            return error
        finally:
            self._note_reads()
        return None

    def _note_reads(self) -> None:
        state, copy = self._state, self._copy
        is_unknown = not records_reads(self._folder)
        read = set(copy.files) if is_unknown else copy.reads()
        state.asked_git |= is_unknown or copy.has_git_read("HEAD")
        # No compiler needs the catalog.
        catalog = os.path.relpath(self.root / CATALOG, copy.top)
        state.reads_blindly = is_unknown or copy.has_git_read("index") or catalog in read
        state.read |= read
        state.stale -= read

    def _link_neighbours(self, named: set[Path]) -> None:
        """So that `../library` leads where it does from the checkout."""
        top = self._listing.top
        for path in (p for p in named if top.parent in p.parents and self._home is None):
            name = path.relative_to(top.parent).parts[0]
            if not os.path.lexists(link := self._copy.top.parent / name):
                link.symlink_to(top.parent / name)

    def _withheld_but_wanted(self, log: str) -> set[str]:
        """Such as a library that `setup` has built in the checkout."""
        missing = set(re.findall(r"[\w.+-]+", "\n".join(_MISSING.findall(log))))

        def is_named(name: str) -> bool:
            file = PurePosixPath(name).name
            return file in missing or re.sub(r"^lib(.+?)\.(a|so).*", r"-l\1", file) in missing

        return set(filter(is_named, self._listing.withheld)) - self._state.borrowed

    def _finish(self, named: set[Path]) -> None:
        state = self._state
        paths = {*named, *map(Path, state.outside), *self._files_read_elsewhere()}
        state.outside = {
            str(path): deep_stamp(path)
            for path in paths
            if outside.is_input(path)
            and not path.is_relative_to(self._folder.parent)
            and not self._listing.top.parent.is_relative_to(path)
        }
        state.products = self._copy.products()
        self._save()

    def _files_read_elsewhere(self) -> Iterator[Path]:
        with suppress(FileNotFoundError):
            listed = set(os.fsdecode(self._headers.read_bytes()).splitlines())
            yield from (Path(name) for name in listed if name.startswith("/"))
            self._headers.unlink()
        for script in (self._listing.top / n for n in self._state.read if _SCRIPT.search(n)):
            with suppress(OSError):
                text = script.read_text(errors="replace")
                paths = filter(outside.is_input, outside.paths_named(text, script.parent))
                yield from (p for p in paths if p.is_file() and self._listing.top not in p.parents)

    def _save(self) -> None:
        write_atomic(self._file, json.dumps(vars(self._state), default=sorted))


def _names_in(folder: Path) -> Iterator[str]:
    for parent, _, names in os.walk(folder):
        yield from (os.path.relpath(f"{parent}/{name}", folder) for name in names)
