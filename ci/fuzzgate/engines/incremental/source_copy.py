"""A build's own copy of the checkout, which knows the files that the build has read."""

import os
import shutil
import stat
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fuzzgate.engines.incremental.listing import Entry, ask_git
from fuzzgate.system.files import sha256

# A file's access time is set to this before a build. Linux moves it at the first read, also under
# the default `relatime`.
_UNREAD_NS = 10**9
# So that `make` takes a generated file for older than its source, and makes it again.
_GENERATED_EARLIER_NS = 1000
_NOT_LENT = shutil.ignore_patterns(
    "objects", "lfs", "hooks", "logs", "*.lock", "*.ipc", "worktrees", "commondir", "modules"
)


class Copied(NamedTuple):
    stamp: str
    """Of the original."""
    digest: str
    written_ns: int


class SourceCopy:
    def __init__(self, original: Path, top: Path, files: dict[str, Copied]) -> None:
        self.original = original
        self.top = top
        self.files = files

    def differences(self, entries: Mapping[str, Entry]) -> set[str]:
        """The files that were added, removed or edited. A file that was only touched is not."""
        different = self.files.keys() ^ entries.keys()
        for name in self.files.keys() & entries.keys():
            entry, copied = entries[name], self.files[name]
            if entry.stamp and entry.stamp == copied.stamp and not entry.link:
                continue
            if _digest(self.original / name, entry) == copied.digest:
                self.files[name] = copied._replace(stamp=entry.stamp)
            else:
                different.add(name)
        return different

    def update(self, names: Iterable[str], entries: Mapping[str, Entry]) -> None:
        """What is copied is dated now, whatever its original's date, so that `make` sees it."""
        names, now = sorted(names), time.time_ns()
        for name in names:
            remove(self.top / name)
            self.files.pop(name, None)
        for name in (name for name in names if name in entries):
            entry, file = entries[name], self.top / name
            file.parent.mkdir(parents=True, exist_ok=True)
            if entry.link:
                file.symlink_to(entry.link)
                self.files[name] = Copied(entry.stamp, _digest(file, entry), 0)
                continue
            # The build will say so, if it needs a file that has just gone or is not ours to read.
            with suppress(FileNotFoundError, PermissionError):
                shutil.copy(self.original / name, file)
                digest = _digest(file, entry)
                os.utime(file, ns=(_UNREAD_NS, now - _GENERATED_EARLIER_NS * (not entry.is_source)))
                self.files[name] = Copied(entry.stamp, digest, file.stat().st_mtime_ns)

    def rewritten(self) -> set[str]:
        """The files that a build has edited or removed."""
        dates = {name: status.st_mtime_ns for name, status in self._statuses().items()}
        return {n for n, c in self.files.items() if c.written_ns not in (0, dates.get(n))}

    def products(self) -> list[str]:
        """The files that a build has added or edited."""
        found = set()
        for parent, folders, names in os.walk(self.top):
            folders[:] = set(folders) - {".git"}
            links = (name for name in folders if Path(parent, name).is_symlink())
            prefix = f"{parent}/".removeprefix(f"{self.top}/")
            found |= {prefix + name for name in (*names, *links) if name != ".git"}
        return sorted(found - self.files.keys() | found & self.rewritten())

    def forget_reads(self) -> None:
        for name, status in self._statuses().items():
            if status.st_atime_ns != _UNREAD_NS:
                os.utime(self.top / name, ns=(_UNREAD_NS, status.st_mtime_ns))

    def reads(self) -> set[str]:
        """Since `forget_reads`. A link, and a file that has gone, may have been read."""
        unread = (n for n, status in self._statuses().items() if status.st_atime_ns == _UNREAD_NS)
        return self.files.keys() - unread

    def _statuses(self) -> dict[str, os.stat_result]:
        statuses = {}
        for name in self.files:
            with suppress(FileNotFoundError, NotADirectoryError):
                if stat.S_ISREG((status := os.lstat(f"{self.top}/{name}")).st_mode):
                    statuses[name] = status
        return statuses

    def has_git_read(self, name: str) -> bool:
        """`HEAD` for any question, and `index` to compare the files with the last commit."""
        file = self.top / ".git" / name
        return file.exists() and file.stat().st_atime_ns != _UNREAD_NS

    def lend_history(self) -> None:
        """A `.git` of its own, so that `git describe` works and `git reset` harms nobody."""
        if not (self.original / ".git").exists():
            return
        own = self.top / ".git"
        remove(own)
        places = ask_git(self.original, "rev-parse", "--git-common-dir", "--git-dir").splitlines()
        for place in dict.fromkeys(places):
            _copy_git_folder(self.original / place, own)
        ask_git(self.top, "config", "--file", own / "config", "--unset", "core.worktree")
        if (self.original / ".gitmodules").exists():
            each = ("submodule", "--quiet", "foreach", "--recursive", 'echo "$displaypath"')
            for path in ask_git(self.original, *each).splitlines():
                SourceCopy(self.original / path, self.top / path, {}).lend_history()
        for name in ("HEAD", "index"):
            with suppress(FileNotFoundError):
                os.utime(own / name, ns=(_UNREAD_NS, time.time_ns()))


def _copy_git_folder(original: Path, copy: Path) -> None:
    def left_out(folder: str, names: list[str]) -> set[str]:
        return _NOT_LENT(folder, names) if folder == str(original) else set()

    shutil.copytree(original, copy, ignore=left_out, dirs_exist_ok=True)
    copy.chmod(0o700)  # The checkout may be read-only.
    if (original / "objects").is_dir():
        (copy / "objects/info").mkdir(parents=True)
        (copy / "objects/info/alternates").write_bytes(bytes(original.resolve() / "objects"))


def records_reads(folder: Path) -> bool:
    """False on a file system that is mounted with `noatime`."""
    probe = folder / "probe"
    probe.write_text("x")
    os.utime(probe, ns=(_UNREAD_NS, time.time_ns()))
    probe.read_text()
    return probe.stat().st_atime_ns != _UNREAD_NS


def remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
        return
    # Some tools, such as Go, leave folders that are read-only.
    for parent, _, _ in os.walk(path):
        Path(parent).chmod(0o700)
    shutil.rmtree(path)


def _digest(file: Path, entry: Entry) -> str:
    if entry.link:
        return f"{entry.link} {entry.stamp}"
    try:
        return sha256(file.read_bytes()) + "x" * bool(file.stat().st_mode & stat.S_IXUSR)
    except OSError:
        return ""
