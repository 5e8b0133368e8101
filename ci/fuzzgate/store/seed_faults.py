"""Seeds that a checkout has only in name. Passing over them would look like having none."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from fuzzgate.system import git
from fuzzgate.system.checkout import Checkout
from fuzzgate.system.worktree import SUBMODULE

_LFS_POINTER = re.compile(rb"version https://git-lfs\.\S+\r?\n(?:ext-.*\n)*oid sha256:\w{64}\s")
_LONGEST_POINTER = 1024


def not_checked_out(root: Path, patterns: Sequence[str]) -> Iterator[str]:
    """What git tracks at or below these globs, and has left out of the work tree."""
    relative = (os.path.relpath(root / pattern, root) for pattern in patterns)
    inside = [pattern for pattern in relative if not pattern.startswith("..")]
    specs = [f":(glob){pattern}{below}" for pattern in inside for below in ("", "/**")]
    for tag, _, name in _tracked(root, specs):
        if tag == "S" and not os.path.lexists(root / name):
            yield (
                f"the seed {name} is tracked, but this sparse checkout lacks it. "
                f"Run `git sparse-checkout add {Path(name).parent}`."
            )
    # Git does not match a submodule that lies above a glob.
    tops = sorted({pattern.partition("/")[0] for pattern in inside})
    for _, mode, name in _tracked(root, tops) if (root / ".gitmodules").exists() else ():
        holds_seeds = any(
            f"{p}/".startswith(f"{name}/") or name.startswith(f"{p}/") for p in inside
        )
        if mode == SUBMODULE and holds_seeds and not (root / name / ".git").exists():
            yield (
                f"the seeds are in the submodule {name}, which is not checked out. "
                "Run `git submodule update --init`."
            )


def _tracked(root: Path, specs: Sequence[str]) -> list[tuple[str, str, str]]:
    """The status tag, mode and name of each entry of the index."""
    if not specs or git.problem(root):
        return []
    listed = git.ask(root, "ls-files", "-z", "-t", "--stage", "--", *specs)
    return re.findall(r"(\S) (\d+) \w+ \d\t([^\0]+)", listed)


def unreadable(checkout: Checkout, paths: Iterable[Path]) -> Iterator[str]:
    """The faults of these files, and of all that is in these folders."""
    waiting, seen = list(paths), set[Path]()
    for path in waiting:
        try:
            fault = "" if path.is_dir() else _fault_of(path)
            if path.is_dir() and path.resolve() not in seen:
                seen.add(path.resolve())
                waiting += sorted(path.iterdir())
        except OSError as error:
            fault = f"cannot be read: {error.strerror}. Correct its permissions, or remove it."
        if fault:
            yield f"the seed {checkout.relative(path)} {fault}"


def _fault_of(file: Path) -> str:
    if file.is_symlink() and not file.exists():
        return f"is a link to {file.readlink()}, which does not exist. Restore that, or remove it."
    if not file.is_file():
        return "is not a regular file. Remove it."
    with file.open("rb") as content:
        if _LFS_POINTER.match(content.read(_LONGEST_POINTER)):
            return (
                "is a Git LFS pointer, without its content. Run `git lfs pull`; for the workflows, "
                "`fuzzgate init --with lfs=true`."
            )
    return ""
