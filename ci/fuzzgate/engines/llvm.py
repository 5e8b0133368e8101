"""Finds the LLVM programs of the release that compiled a binary. Others may misread its data."""

import mmap
import re
import shutil
from contextlib import suppress
from pathlib import Path

_SIGNED_WITHIN = 32 * 1024 * 1024


def clang_version(binary: Path) -> str | None:
    """Compilers sign their output near its end."""
    with (
        suppress(OSError, ValueError),
        binary.open("rb") as file,
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content,
    ):
        start = content.rfind(b"clang version ", max(0, len(content) - _SIGNED_WITHIN))
        if found := re.match(rb"clang version (\d[\d.]*)", content[start : start + 40]):
            return found[1].decode()
    return None


def matching_tool(name: str, version: str | None) -> str | None:
    """Under Debian's versioned name, or beside a `clang` of that release."""
    if not version:
        return None
    release = version.partition(".")[0]
    if found := shutil.which(f"{name}-{release}"):
        return found
    clang = shutil.which("clang")
    folder = Path(clang).resolve().parent if clang else None
    if folder and any((folder.parent / "lib/clang" / own).is_dir() for own in (release, version)):
        return shutil.which(name, path=folder)
    return None
