"""A working folder that reads like the target's `dir`, and keeps new files to itself."""

import os
import tempfile
from collections import deque
from contextlib import suppress
from pathlib import Path

from fuzzgate.system.checkout import Checkout
from fuzzgate.system.opens import stand_in

_MOST_ENTRIES = 500
_LARGEST_COPY = 256 * 1024


class Mirror:
    """Folders of its own, with links to the real files.

    It has every folder above `dir`, so that `../data` works. The other folders of the checkout are
    taken nearest first, and are mere links once there are `_MOST_ENTRIES` entries.
    """

    def __init__(self, real: Path, checkout: Checkout, parent: Path) -> None:
        self.home = Path(tempfile.mkdtemp(dir=parent))
        self._real = real.resolve()
        self._checkout = checkout
        self.cwd = self._mirrored(self._real)
        self.cwd.mkdir(parents=True, exist_ok=True)
        self._own: list[Path] = []
        self._fill()
        for path in self._own:
            # Any later write shows, however coarse the clock is.
            os.utime(path, (0, 0))

    def is_untouched(self) -> bool:
        try:
            return not any(path.lstat().st_mtime for path in self._own)
        except OSError:
            return False

    def _fill(self) -> None:
        way_up = [self._real, *self._real.parents]
        folders: deque[Path] = deque()
        for folder in way_up:
            entries = _entries(folder)
            is_near = folder == self._real or folder.is_relative_to(self._checkout.root)
            wanted = entries if is_near or len(entries) <= _MOST_ENTRIES else []
            folders += self._add(folder, [e for e in wanted if Path(e) not in way_up])
        room = _MOST_ENTRIES
        while folders:
            folder = folders.popleft()
            if room and len(entries := _entries(folder)) < room:
                room -= len(entries) + 1
                self._mirrored(folder).mkdir()
                folders += self._add(folder, entries)
            else:
                self._mirrored(folder).symlink_to(folder)

    def _add(self, folder: Path, entries: list[os.DirEntry[str]]) -> list[Path]:
        """Gives the folders among them that are still to be mirrored."""
        self._own.append(self._mirrored(folder))
        is_in_checkout = folder.is_relative_to(self._checkout.root)
        left_alone = (self._checkout.state, folder / ".git")
        below = []
        for entry in entries:
            path = Path(entry)
            if is_in_checkout and entry.is_dir(follow_symlinks=False) and path not in left_alone:
                below.append(path)
            elif folder == self._real and _may_be_scratch(entry):
                stand_in(path, self._mirrored(path))
                self._own.append(self._mirrored(path))
            else:
                self._mirrored(path).symlink_to(path)
        return below

    def _mirrored(self, real: Path) -> Path:
        return self.home / real.relative_to("/")


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return sorted(entries, key=lambda entry: entry.name)
    return []


def _may_be_scratch(entry: os.DirEntry[str]) -> bool:
    """A run by hand leaves the scratch file behind, and a link to it would be shared again."""
    with suppress(OSError):
        is_small = entry.is_file(follow_symlinks=False) and entry.stat().st_size <= _LARGEST_COPY
        return is_small and os.access(entry, os.R_OK | os.W_OK) and not os.access(entry, os.X_OK)
    return False
