"""A repository's commits and their parents, as far as the clone has them."""

from collections.abc import Sequence
from pathlib import Path

from fuzzgate.system.git import ask, commit_of, git


def parents_from(root: Path, commit: str) -> dict[str, list[str]]:
    """For the commit and all its ancestors. A shallow clone's oldest commits have none."""
    lines = map(str.split, git(root, "rev-list", "--parents", commit, "--").splitlines())
    return {child: parents for child, *parents in lines}


def shallow_ends(root: Path) -> set[str]:
    """The commits whose parents were not fetched."""
    file = root / git(root, "rev-parse", "--git-path", "shallow").rstrip("\n")
    ends = file.read_text().split() if file.exists() else []
    headers = {end: git(root, "cat-file", "commit", end).partition("\n\n")[0] for end in ends}
    return {end for end, header in headers.items() if "\nparent " in header}


def merge_base(root: Path, one: str, other: str) -> str:
    return ask(root, "merge-base", one, other)


def is_ancestor(root: Path, commit: str, of: str) -> bool:
    """False also if the clone lacks either."""
    are_known = all(commit_of(root, name) for name in (commit, of))
    return are_known and merge_base(root, commit, of) == commit


def subjects(root: Path, commits: Sequence[str]) -> list[str]:
    options = ("--no-walk=unsorted", "--no-show-signature", "-z", "--format=%s")
    return git(root, "log", *options, *commits, "--").split("\0")[:-1] if commits else []
