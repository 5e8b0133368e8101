"""Which files in some folders are opened, by any process, as inotify tells it."""

import ctypes
import os
import shutil
import struct
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fuzzgate.model.errors import ToolError

_IN_OPEN, _IN_Q_OVERFLOW, _IN_ISDIR = 0x20, 0x4000, 0x40000000
_EVENT = struct.Struct("iIII")
_WHOLE_QUEUE_BYTES = 8 * 1024 * 1024
_READ_EVERY_SECONDS = 0.01

_libc = ctypes.CDLL(None, use_errno=True)


class _Watch:
    def __init__(self) -> None:
        self.fd = _checked(_libc.inotify_init1(os.O_CLOEXEC | os.O_NONBLOCK))
        self.opened: set[Path] = set()
        self.has_overflowed = False
        self.lock = threading.RLock()
        self._names: dict[int, Path] = {}

    def add(self, path: Path, name: Path) -> None:
        with self.lock:
            self._names[_checked(_libc.inotify_add_watch(self.fd, bytes(path), _IN_OPEN))] = name

    def read(self) -> None:
        with self.lock, suppress(BlockingIOError):
            data, offset = os.read(self.fd, _WHOLE_QUEUE_BYTES), 0
            while offset < len(data):
                number, mask, _, size = _EVENT.unpack_from(data, offset)
                offset += _EVENT.size + size
                self.has_overflowed |= bool(mask & _IN_Q_OVERFLOW)
                if mask & _IN_OPEN and not mask & _IN_ISDIR:
                    name = os.fsdecode(data[offset - size : offset].rstrip(b"\0"))
                    self.opened.add(self._names[number] / name)

    def read_until(self, ended: threading.Event) -> None:
        while not ended.wait(_READ_EVERY_SECONDS):
            self.read()


_watches: list[_Watch] = []


@contextmanager
def opened_in(folders: Iterable[Path]) -> Iterator[set[Path]]:
    """The set is whole when the block ends. Raises `ToolError` if a file may be missing."""
    watch, ended = _Watch(), threading.Event()
    reader = threading.Thread(target=watch.read_until, args=[ended])
    reader.start()
    _watches.append(watch)
    try:
        for folder in filter(Path.is_dir, folders):
            watch.add(folder, folder)
        yield watch.opened
        watch.read()
    finally:
        _watches.remove(watch)
        ended.set()
        reader.join()
        os.close(watch.fd)
    if watch.has_overflowed:
        raise ToolError("it opened files faster than they could be listed")


def stand_in(original: Path, copy: Path) -> None:
    """Copy a file. To a watch, copying does not open it, but opening the copy does."""
    if not _watches:
        shutil.copy(original, copy)
        return
    with (watch := _watches[-1]).lock:
        watch.read()
        was_opened = original in watch.opened
        shutil.copy(original, copy)
        watch.read()
        if not was_opened:
            watch.opened.discard(original)
        watch.add(copy, original)


def _checked(result: int) -> int:
    if result < 0:
        raise ToolError(f"inotify cannot watch the checkout: {os.strerror(ctypes.get_errno())}")
    return result
