"""Locks on folders. They write nothing, so they work on a full disk and a kill leaves none."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_held: set[int] = set()


@contextmanager
def folder_lock(folder: Path, refusal: Exception) -> Iterator[None]:
    """Raises `refusal` if the folder is locked already."""
    _held.add(fd := os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
    try:
        # A file system without locks is no reason not to run.
        with suppress(OSError):
            try:
                fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise refusal from None
        yield
    finally:
        if fd in _held:
            _held.remove(fd)
            os.close(fd)


def _let_go() -> None:
    """A fork shares its parent's locks, and would keep them after the parent's death."""
    while _held:
        os.close(_held.pop())


os.register_at_fork(after_in_child=_let_go)
