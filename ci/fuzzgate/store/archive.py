"""Reads the files of an archive. No member's name or link ever leads a write astray."""

import lzma
import shutil
import stat
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from fuzzgate.model.errors import ToolError
from fuzzgate.system import disk

_TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
    # The standard library believes a header's sizes and fields.
    struct.error,
    LookupError,
    MemoryError,
    OverflowError,
)


@dataclass(frozen=True)
class Limits:
    files: int = 1_000_000
    total_mb: int = 4096
    file_mb: int = 256

    def allow(self, sizes: Iterable[int]) -> bool:
        """Stops reading `sizes` at the first excess."""
        total = 0
        for count, size in enumerate(sizes, 1):
            total += size
            fits = 0 <= size <= self.file_mb << 20
            if not fits or count > self.files or total > self.total_mb << 20:
                return False
        return True

    def enforce(self, name: str, sizes: Iterable[int]) -> None:
        if not self.allow(sizes):
            raise ToolError(
                f"{name} is over the limits of {self.files:,} files, {self.total_mb:,} MiB in all "
                f"and {self.file_mb:,} MiB a file. Make it smaller."
            )


CORPUS_LIMITS = Limits()


def is_archive(path: Path) -> bool:
    return path.is_file() and path.name.endswith((".zip", *_TAR_SUFFIXES))


def members(archive: Path, limits: Limits = CORPUS_LIMITS) -> Iterator[tuple[str, bytes]]:
    """The name and content of each plain file. The limits are checked before the first."""
    read = _tar_members if archive.name.endswith(_TAR_SUFFIXES) else _zip_members
    with _damage_explained(archive):
        yield from read(archive, limits)


def extract_only(archive: Path, file: Path, limit_mb: int) -> None:
    """Copy out the one file of a zip archive, which may be too large to hold in memory."""
    with _damage_explained(archive), zipfile.ZipFile(archive) as opened:
        (member,) = opened.infolist()
        Limits(1, limit_mb, limit_mb).enforce(archive.name, [member.file_size])
        with opened.open(member) as content, file.open("wb") as copy:
            shutil.copyfileobj(content, copy)


def extract_all(archive: Path, folder: Path) -> None:
    """A zip archive's files under their names, which `zipfile` keeps inside the folder."""
    with _damage_explained(archive), zipfile.ZipFile(archive) as opened:
        CORPUS_LIMITS.enforce(archive.name, (member.file_size for member in opened.infolist()))
        opened.extractall(folder)


@contextmanager
def _damage_explained(archive: Path) -> Iterator[None]:
    try:
        # Callers go on without a damaged archive, and would then save a corpus that lacks it.
        with disk.blamed():
            yield
    except _DAMAGE as error:
        cause = str(error) or type(error).__name__
        raise ToolError(f"{archive.name} cannot be unpacked: {cause}. Make it again.") from error


def _zip_members(archive: Path, limits: Limits) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(archive) as opened:
        limits.enforce(archive.name, (member.file_size for member in opened.infolist()))
        for member in opened.infolist():
            if not member.is_dir() and not stat.S_ISLNK(member.external_attr >> 16):
                with opened.open(member) as content:
                    # With no size, `read` inflates all that there is before it cuts.
                    yield member.filename, content.read(member.file_size + 1)


def _tar_members(archive: Path, limits: Limits) -> Iterator[tuple[str, bytes]]:
    with tarfile.open(archive) as opened:
        limits.enforce(archive.name, (member.size for member in opened))
        for member in opened:
            if member.isfile() and (content := opened.extractfile(member)):
                yield member.name, content.read()
