"""A folder that a producer writes, watched for files that are whole."""

import os
import stat
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

MAX_FOLDER_BYTES = 512 * 1024 * 1024
QUIET_SECONDS = 1

_UNFINISHED_SUFFIXES = (".tmp", ".part")


@dataclass(frozen=True)
class FileVersion:
    """One state of one file. A file that changes is given out again."""

    path: Path
    size: int
    changed_ns: int
    is_plain: bool

    @classmethod
    def of(cls, path: Path) -> "FileVersion":
        facts = path.lstat()
        return cls(path, facts.st_size, facts.st_mtime_ns, stat.S_ISREG(facts.st_mode))

    def read(self) -> bytes | None:
        """None for a link or a device, and for a file that has changed or gone."""
        with suppress(OSError):
            if self.is_plain and FileVersion.of(self.path) == self:
                data = self.path.read_bytes()
                return data if FileVersion.of(self.path) == self else None
        return None


class Inbox:
    """Files stay in place, so that the producer can check them after it has written them."""

    def __init__(self, folder: Path, max_files: int) -> None:
        folder.mkdir()
        self.folder = folder
        self.flood = ""
        self.waiting: dict[FileVersion, float] = {}
        """Files not yet given out, with the time at which each was first seen."""
        self._max_files = max_files
        self._given: set[FileVersion] = set()

    def look(self) -> None:
        paths = list(islice(_below(self.folder), self._max_files + 1))
        versions = []
        for path in paths[: self._max_files]:
            with suppress(OSError):
                versions.append(FileVersion.of(path))
        now = time.monotonic()
        fresh = (
            version for version in versions if version not in self._given and self._counts(version)
        )
        self.waiting = {version: self.waiting.get(version, now) for version in fresh}
        if len(paths) > self._max_files or len(self._given) > self._max_files:
            self.flood = f"more than {self._max_files:,} files"
        elif sum(version.size for version in versions) > MAX_FOLDER_BYTES:
            self.flood = f"more than {MAX_FOLDER_BYTES >> 20} MiB"

    def take(self, unfinished: Collection[Path], quiet: float = QUIET_SECONDS) -> list[FileVersion]:
        """The files that have not changed for `quiet` seconds, oldest first."""
        latest = time.monotonic() - quiet
        settled = (version for version, since in self.waiting.items() if since <= latest)
        whole = [version for version in settled if version.path not in unfinished]
        for version in whole:
            del self.waiting[version]
        self._given.update(whole)
        return sorted(whole, key=lambda version: (version.changed_ns, version.path))

    def _counts(self, version: FileVersion) -> bool:
        names = version.path.relative_to(self.folder).parts
        if any(name.startswith(".") or name.endswith(_UNFINISHED_SUFFIXES) for name in names):
            return False
        return version.is_plain or not os.path.isdir(version.path)  # noqa: PTH112


def _below(folder: Path) -> Iterator[Path]:
    """Lazily, and without recursion: a flood may be of any width and depth."""
    folders = [] if folder.is_symlink() else [folder]
    while folders:
        with suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                yield Path(entry.path)
                if entry.is_dir(follow_symlinks=False):
                    folders.append(Path(entry.path))
