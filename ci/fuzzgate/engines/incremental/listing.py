"""What a build gets of a checkout: every file, ignored or not, except other builds' products."""

import os
import re
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from fuzzgate.engines.incremental.stamps import deep_stamp, stamp_of
from fuzzgate.model.errors import ToolError
from fuzzgate.system import git
from fuzzgate.system.checkout import QUARANTINE, REGISTRY, STATE, Checkout

LARGEST_COPY = 32 * 1024 * 1024

_OBJECT = re.compile(r"\.(o|obj|lo|la|gch|pch|pcm|class|pyc|cm[ioxa]|cmxa)$")
_LIBRARY = re.compile(r"\.(a|rlib|so(\.\d+)*)$")
_IN_BUILD_TREES = {"CMakeCache.txt", "meson-private", "CACHEDIR.TAG"}
_IN_REPORTS = {"report.json", "findings.sarif"}
_NEVER = {STATE, "__pycache__", "CMakeFiles", "CMakeCache.txt", ".libs", "autom4te.cache"}
_INSTALLED = {"node_modules", ".nox", ".tox"}
_COARSEST_CLOCK_NS = 2 * 10**9


@dataclass(frozen=True)
class Entry:
    stamp: str
    """Empty if the file is so new that one more edit might leave its times as they are."""
    is_source: bool
    """Otherwise it may have been made from a source, by a rule that the build has too."""
    link: str = ""
    """Where it leads, if the copy has a link in its place."""


class Listing:
    """Names start at the top of the repository, since a build may reach above its catalog."""

    def __init__(self, checkout: Checkout, top: Path) -> None:
        self.top = top
        self.entries: dict[str, Entry] = {}
        self.withheld: dict[str, Entry] = {}
        """Libraries and programs that git does not track, and so some other build has made."""
        self._ours = {str(checkout.root / folder) for folder in (REGISTRY, QUARANTINE)}
        self._ours.add(str(checkout.state))
        self._is_all_tracked = checkout.base_of is not None
        listed = ask_git(top, "ls-files", "-z", "--cached", "--recurse-submodules")
        self._tracked = set(listed.split("\0"))
        self._tracked |= {up for name in self._tracked for up in _folders_of(name)}
        self._settled = time.time_ns() - _COARSEST_CLOCK_NS
        self._add_folder("", is_built=False)

    def _is_tracked(self, name: str) -> bool:
        return self._is_all_tracked or name in self._tracked

    def _add_folder(self, prefix: str, *, is_built: bool) -> None:
        children: dict[str, os.DirEntry[str]] = {}
        with suppress(OSError):
            children = {child.name: child for child in os.scandir(self.top / prefix)}
        if prefix and not self._is_tracked(prefix[:-1]):
            if children.keys() >= _IN_REPORTS:
                return
            if "pyvenv.cfg" in children or PurePosixPath(prefix).name in _INSTALLED:
                path = self.top / prefix
                self.entries[prefix[:-1]] = Entry(deep_stamp(path), False, str(path))
                return
            is_built = is_built or not _IN_BUILD_TREES.isdisjoint(children)
        for child in children.values():
            name = prefix + child.name
            is_left_out = child.name in _NEVER and not self._is_tracked(name)
            if is_left_out or child.name == ".git" or child.path in self._ours:
                continue
            if child.is_dir(follow_symlinks=False):
                self._add_folder(f"{name}/", is_built=is_built)
            # A compiler's list of dependencies goes with its object.
            elif not (child.name.endswith(".d") and f"{child.name[:-1]}o" in children):
                with suppress(FileNotFoundError):
                    self._add_file(name, child, is_built=is_built)

    def _add_file(self, name: str, file: "os.DirEntry[str]", *, is_built: bool) -> None:
        status, is_tracked = file.stat(follow_symlinks=False), self._is_tracked(name)
        is_object = bool(_OBJECT.search(name))
        if is_object and not is_tracked:
            return
        is_compiled = is_object or bool(_LIBRARY.search(name)) or _is_program(file, status)
        is_source = is_tracked and not is_compiled
        if stat.S_ISLNK(status.st_mode):
            entry = self._link(Path(file.path))
        elif not stat.S_ISREG(status.st_mode):
            return
        elif status.st_size > LARGEST_COPY:
            entry = Entry(stamp_of(status), is_source, file.path)
        else:
            entry = Entry(stamp_of(status) * (status.st_ctime_ns < self._settled), is_source)
        is_withheld = (is_compiled or is_built) and not is_tracked
        (self.withheld if is_withheld else self.entries)[name] = entry

    def _link(self, link: Path) -> Entry:
        target = Path(os.path.normpath(link.parent / link.readlink()))
        if target.is_relative_to(self.top):
            return Entry("inside", False, os.path.relpath(target, link.parent))
        return Entry(deep_stamp(target), False, str(target))


def ask_git(root: Path, *arguments: str | Path) -> str:
    """A build does not need git, so its refusal is only the lack of an answer."""
    try:
        return git.ask(root, *arguments)
    except ToolError:
        return ""


def top_of(checkout: Checkout) -> Path:
    """The base has no `.git` to ask, but lies as deep in its folder as today's checkout does."""
    prefix = ask_git((checkout.base_of or checkout).root, "rev-parse", "--show-prefix")
    folders, root = PurePosixPath(prefix).parts, checkout.root
    # A project that merely lies in another's ignored folder is no part of it.
    is_part = folders and root.parts[-len(folders) :] == folders
    if not is_part or ask_git(root, "check-ignore", "."):
        return root
    return root.parents[len(folders) - 1]


def _folders_of(name: str) -> Iterator[str]:
    while name := name.rpartition("/")[0]:
        yield name


def _is_program(file: "os.DirEntry[str]", status: os.stat_result) -> bool:
    if not (stat.S_ISREG(status.st_mode) and status.st_mode & stat.S_IXUSR):
        return False
    with Path(file.path).open("rb") as content:
        return content.read(4) == b"\x7fELF"
