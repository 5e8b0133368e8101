"""Tells cheaply whether a file, or what lies in a folder, has changed."""

import os
import stat
from collections import deque
from contextlib import suppress
from pathlib import Path

from fuzzgate.system.files import sha256

MOST_ENTRIES = 10_000
"""Of one folder outside the repository. The shallowest count."""

_VOLATILE = {"__pycache__", "fuzz-out"}


def stamp_of(status: os.stat_result) -> str:
    """A program can put the modification time back, but not the time of the last change."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def file_stamp(path: Path | str) -> str:
    """Empty if there is no such file."""
    try:
        return stamp_of(os.stat(path))  # noqa: PTH116
    except (OSError, ValueError):
        return ""


def deep_stamp(path: Path) -> str:
    stamps: list[str] = []
    waiting = deque([str(path)])
    while waiting and len(stamps) < MOST_ENTRIES:
        entry = waiting.popleft()
        with suppress(OSError):
            status = os.stat(entry)  # noqa: PTH116
            is_folder = stat.S_ISDIR(status.st_mode)
            stamps.append(f"{entry} {stamp_of(status)}" if stat.S_ISREG(status.st_mode) else entry)
            if is_folder and (entry == str(path) or not os.path.islink(entry)):  # noqa: PTH114
                names = sorted(set(os.listdir(entry)) - _VOLATILE)  # noqa: PTH208
                waiting += (f"{entry}/{name}" for name in names if not name.startswith("."))
    return sha256(os.fsencode("\0".join(stamps)))
