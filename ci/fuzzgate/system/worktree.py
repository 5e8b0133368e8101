"""The whole repository's files by content: as they are now, and as a commit has them."""

import os
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

from fuzzgate.system.git import git, source_files

PLAIN, EXECUTABLE, LINK, SUBMODULE = "100644", "100755", "120000", "160000"
REGULAR = (PLAIN, EXECUTABLE)

_NAMES_IN_ONE_CALL = 200

Contents = dict[str, str]
"""For each path from the repository's top: its mode, a space, and git's id of its content."""


def top_of(root: Path) -> Path:
    return Path(git(root, "rev-parse", "--show-toplevel").removesuffix("\n"))


def contents_at(top: Path, commit: str) -> Contents:
    listed = _entries(git(top, "ls-tree", "-r", "-z", commit))
    return {name: f"{mode} {blob}" for name, (mode, _, blob) in listed}


def contents_now(top: Path) -> Contents:
    """With edits that are not committed, and with the new files that git would add."""
    listed = _entries(git(top, "ls-files", "-z", "--stage"))
    contents = {name: f"{mode} {blob}" for name, (mode, blob, _) in listed}
    edited = git(top, "diff", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
    untracked = git(top, "ls-files", "-z", "--others", "--exclude-standard").split("\0")
    unstaged = {*edited.split("\0")[:-1], *set(untracked).intersection(source_files(top))}
    # git does not look at a file that is marked as unchanged, but a compiler does.
    marked = (line[2:] for line in git(top, "ls-files", "-zv").split("\0") if line[:1] in "hsS")
    unstaged |= {name for name in marked if (top / name).is_file()}
    contents = {name: entry for name, entry in contents.items() if name not in unstaged}
    return contents | dict(_hashed(top, sorted(unstaged)))


def _entries(listing: str) -> Iterator[tuple[str, list[str]]]:
    for line in listing.split("\0")[:-1]:
        facts, _, name = line.partition("\t")
        yield name, facts.split()


def _hashed(top: Path, names: Sequence[str]) -> Iterator[tuple[str, str]]:
    files = []
    for name in names:
        if (path := top / name).is_symlink():
            yield name, f"{LINK} {path.readlink()}"
        elif path.is_file():
            files.append(name)
        elif path.exists():
            # A submodule with edits equals nothing, not even itself a moment ago.
            yield name, f"{SUBMODULE} {uuid.uuid4()}"
    for start in range(0, len(files), _NAMES_IN_ONE_CALL):
        batch = files[start : start + _NAMES_IN_ONE_CALL]
        for name, blob in zip(batch, git(top, "hash-object", "--", *batch).split(), strict=True):
            yield name, f"{EXECUTABLE if os.access(top / name, os.X_OK) else PLAIN} {blob}"
