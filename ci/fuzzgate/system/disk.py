"""Full disks. Nothing that a program says or writes is believed while one is full.

Engines save half an input and compilers blame the source, so the file system itself is asked.
A disk that was full once counts as full for the rest of the command, since cleaning up after the
failure often frees some space.
"""

import errno
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from fuzzgate.model.errors import DiskFull, ToolError

LEAST_BYTES = 4 * 1024 * 1024
"""Not zero, because a program whose write has failed often removes what it wrote."""

_LEAST_FILES = 16
_BLOCK_BYTES = 4096
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)

_watched: dict[Path, str] = {}
"""The folders that the command writes to, each with the way to write elsewhere."""
_complaints: list[str] = []


@contextmanager
def watching() -> Iterator[None]:
    """For the length of one command."""
    # Not `tempfile`'s choice: it passes over a full folder, and the programs that we run do not.
    if (temporary := Path(os.environ.get("TMPDIR") or "/tmp")).is_dir():
        watch(temporary, "set TMPDIR to a folder on another disk")
    try:
        with blamed():
            yield
    finally:
        _watched.clear()
        _complaints.clear()


def watch(folder: Path, way_out: str) -> None:
    _watched[folder.absolute()] = way_out


def complaint() -> str:
    """Empty unless a disk has been found full. It does not look again."""
    return _complaints[0] if _complaints else ""


def require_room() -> None:
    """Raises `DiskFull`. With room it takes a few microseconds."""
    _require(_watched, heeds_quota=False)


def require_writable(*others: Path) -> None:
    """Slower, but also notices a quota that is used up, of which a disk's figures say nothing."""
    _require(dict.fromkeys(others, "") | _watched, heeds_quota=True)


@contextmanager
def blamed() -> Iterator[None]:
    """Raises `DiskFull` in place of an error that a full disk may have caused."""
    try:
        yield
    except (ToolError, OSError) as error:
        require_writable()
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            folder = _folder_of(error)
            raise _noted(folder, _watched.get(folder, "")) from error
        raise


def _require(folders: Mapping[Path, str], *, heeds_quota: bool) -> None:
    if _complaints:
        raise DiskFull(_complaints[0])
    for folder, way_out in list(folders.items()):
        # The figures can be wrong: root has a reserve, and some file systems give none.
        size = LEAST_BYTES if _free_bytes(folder) < LEAST_BYTES else _BLOCK_BYTES * heeds_quota
        if size and _refuses(folder, size):
            raise _noted(folder, way_out)


def _noted(folder: Path, way_out: str) -> DiskFull:
    step = f"Free some space there, or {way_out}" if way_out else "Free some space there"
    _complaints.append(f"the disk that holds {folder} is full. {step}, and run again.")
    return DiskFull(_complaints[0])


def _folder_of(error: OSError) -> Path:
    """A failed `write` names no file."""
    if isinstance(name := error.filename2 or error.filename, str | Path):
        return Path(name).absolute().parent
    return min(_watched, key=_free_bytes, default=Path.cwd())


def _free_bytes(folder: Path) -> int:
    """Of a folder that may not exist yet. None are free where no file can be added."""
    try:
        disk = os.statvfs(folder)
    except OSError:
        return 0 if folder == folder.parent else _free_bytes(folder.parent)
    return 0 if disk.f_files and disk.f_favail < _LEAST_FILES else disk.f_bavail * disk.f_frsize


def _refuses(folder: Path, size: int) -> bool:
    """Tries a file without a name, which a kill cannot leave behind."""
    try:
        with os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o600), "wb") as file:
            os.posix_fallocate(file.fileno(), 0, size)
    except FileNotFoundError:
        return folder != folder.parent and _refuses(folder.parent, size)
    except OSError as error:
        if error.errno == errno.EOPNOTSUPP:
            return bool(os.statvfs(folder).f_blocks) and _free_bytes(folder) < size
        return error.errno in _NO_ROOM
    return False
