"""What a runner's image has already. GitHub's has `clang-18` but not the package `clang`, and a
CMake that came from no package."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from fuzzgate.system.machine import find_tool

_PROGRAMS = {"afl++": "afl-fuzz", "libtool": "libtoolize", "maven": "mvn", "ninja-build": "ninja"}
"""Of the packages that are not named after their program."""


def lacking(packages: Iterable[str]) -> list[str]:
    """The Debian packages to install, with LLVM's in the release of the clang that is there."""
    llvm = _llvm_folder()
    release = re.fullmatch(r"/usr/lib/llvm(-\d+)/bin", str(llvm))
    suffix = release[1] if release else ""
    names = {"llvm": f"llvm{suffix}", "libclang-rt-dev": f"libclang-rt{suffix}-dev"}
    return [names.get(p, p) for p in packages if not _has(p, llvm)]


def link_llvm() -> Path:
    """A folder for the PATH, with the plain names that the metapackages would have given.

    It has only those that are missing, so that it hides no compiler that `setup` chooses.
    """
    links = Path(tempfile.mkdtemp(prefix="llvm-", dir=os.environ.get("RUNNER_TEMP")))
    for program in llvm.iterdir() if (llvm := _llvm_folder()) else ():
        if not shutil.which(program.name):
            (links / program.name).symlink_to(program)
    return links


def _llvm_folder() -> Path | None:
    """Where the image's clang lies, beside the other programs of its release."""
    clang = find_tool("clang")
    folder = Path(clang).resolve().parent if clang else None
    # Not the folder of a wrapper such as ccache.
    return folder if folder and (folder.parent / "lib/clang").is_dir() else None


def _has(package: str, llvm: Path | None) -> bool:
    if llvm and package == "libclang-rt-dev":
        return any(llvm.parent.glob("lib/clang/*/lib/*/libclang_rt.fuzzer*.a"))
    if llvm and package in ("clang", "llvm"):
        return package == "clang" or (llvm / "llvm-symbolizer").exists()
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}", package]
    return bool(shutil.which(_PROGRAMS.get(package, package))) or (
        subprocess.run(query, capture_output=True).stdout == b"installed"
    )
