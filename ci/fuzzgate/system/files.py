"""Files that are whole or absent, and folders that git ignores."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path


def write_atomic(
    path: Path, content: bytes | str, *, staging: Path | None = None, durable: bool = False
) -> None:
    """`staging` holds the unfinished file, for a folder that another process is reading.

    A `durable` file also survives a power cut, with the folders that are made for it.
    """
    made = [folder for folder in path.parents if not folder.exists()] if durable else []
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = (staging or path.parent) / f".{uuid.uuid4().hex}.tmp"
    try:
        unfinished.write_bytes(
            content if isinstance(content, bytes) else content.encode(errors="replace")
        )
        if path.exists():
            shutil.copymode(path, unfinished)
        if durable:
            _sync(unfinished)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    for entry in (path, *made) if durable else ():
        _sync(entry.parent)


def _sync(path: Path) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def walk_files(folder: Path) -> Iterator[Path]:
    """Every file below a folder, hidden ones and links included, in a stable order."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders.sort()
        yield from (path for name in sorted(names) if (path := Path(parent, name)).is_file())


def user_cache() -> Path:
    """For what all of a user's checkouts share."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "fuzzgate"


def is_empty(folder: Path) -> bool:
    with os.scandir(folder) as entries:
        return next(entries, None) is None


def link_numbered(files: Iterable[Path], folder: Path) -> list[Path]:
    """Links named 0, 1, 2…, so that no engine meets a name that it skips or misreads."""
    folder.mkdir(parents=True, exist_ok=True)
    links, shortcut_to = [], cache(partial(_shortcut, folder))
    for number, file in enumerate(files):
        links.append(folder / str(number))
        links[-1].symlink_to(f"{shortcut_to(file.parent)}/{file.name}")
    return links


def _shortcut(start: Path, end: Path) -> str:
    """A short path from one folder to another, by a link beside the first.

    On ext4 a link of 60 bytes or more takes a block, and is far slower to make and remove.
    """
    name = f".{sha256(bytes(end.absolute()))[:12]}"
    with suppress(FileExistsError):
        (start / ".." / name).symlink_to(end.absolute())
    return f"../{name}"


def make_ignored_folder(folder: Path) -> None:
    """Create a folder that ignores itself, so that no `.gitignore` of the user's has to."""
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / ".gitignore"
    # A kill or a full disk may have stopped the last try. Git would see a temporary file.
    if not os.path.lexists(file) and is_empty(folder):
        try:
            file.write_text("*\n")
        except OSError:
            file.unlink(missing_ok=True)
            raise
