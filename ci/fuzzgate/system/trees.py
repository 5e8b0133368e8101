"""Reads and writes commits as data. No work tree, ignore rule or line-end setting has a say."""

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from fuzzgate.system import temporary
from fuzzgate.system.git import git


@dataclass(frozen=True)
class Tree:
    """Paths start at `root`, which may lie below the top of its repository."""

    root: Path
    name: str
    """Of a commit or a tree."""

    @cached_property
    def prefix(self) -> str:
        return git(self.root, "rev-parse", "--show-prefix").rstrip("\n")

    def files(self, *paths: str) -> dict[str, bytes]:
        """The plain files at or below the paths."""
        blobs = self._blobs(paths)
        asked = "".join(f"{blob}\n" for blob in blobs.values()).encode()
        answer = io.BytesIO(os.fsencode(git(self.root, "cat-file", "--batch", stdin=asked)))
        return {path: answer.read(int(answer.readline().split()[2]) + 1)[:-1] for path in blobs}

    def names_in(self, folder: str) -> list[str]:
        return [PurePosixPath(path).name for path in self._blobs([folder])]

    def differences(self, other: "Tree") -> list[str]:
        """Anywhere in the repository; a path outside `root` keeps its folders."""
        options = ("-r", "-z", "--name-only", "--no-renames")
        listing = git(self.root, "diff-tree", *options, self.name, other.name)
        return [path.removeprefix(self.prefix) for path in listing.split("\0") if path]

    def changed(self, changes: Mapping[str, bytes | None]) -> "Tree":
        """None removes a file."""
        with temporary.folder() as scratch:
            kept = {path: content for path, content in changes.items() if content is not None}
            blobs = dict(zip(kept, self._store(list(kept.values()), Path(scratch)), strict=True))
            entries = "".join(
                f"100644 {blobs[path]}\t{self.prefix}{path}\0"
                if path in blobs
                else f"0 {'0' * len(self.name)}\t{self.prefix}{path}\0"
                for path in changes
            )
            env = {"GIT_INDEX_FILE": f"{scratch}/index"}
            git(self.root, "read-tree", self.name, env=env)
            update = ("update-index", "-z", "--index-info")
            git(self.root, *update, stdin=os.fsencode(entries), env=env)
            return Tree(self.root, git(self.root, "write-tree", env=env).strip())

    def commit(self, message: str, parents: Sequence[str], name: str, email: str) -> str:
        env = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email}
        env |= {"GIT_COMMITTER_NAME": name, "GIT_COMMITTER_EMAIL": email}
        options = ["--no-gpg-sign", *(word for parent in parents for word in ("-p", parent))]
        tree = f"{self.name}^{{tree}}"
        return git(
            self.root, "commit-tree", *options, tree, stdin=message.encode(), env=env
        ).strip()

    def _blobs(self, paths: Sequence[str]) -> dict[str, str]:
        listing = git(self.root, "ls-tree", "-r", "-z", self.name, "--", *paths) if paths else ""
        entries = (entry.split("\t", 1) for entry in listing.split("\0") if entry)
        return {path: facts.split()[2] for facts, path in entries if facts.startswith("100")}

    def _store(self, contents: Sequence[bytes], scratch: Path) -> list[str]:
        for number, content in enumerate(contents):
            (scratch / str(number)).write_bytes(content)
        files = os.fsencode("".join(f"{scratch}/{number}\n" for number in range(len(contents))))
        options = ("-w", "--no-filters", "--stdin-paths")
        return git(self.root, "hash-object", *options, stdin=files).split()


def empty_tree(root: Path) -> Tree:
    return Tree(root, git(root, "mktree").strip())


def merged(ours: Tree, theirs: Tree) -> tuple[Tree, list[str]]:
    """The merge of two commits, and the paths that conflict in it."""
    options = ("--write-tree", "--name-only", "--no-messages", "--allow-unrelated-histories", "-z")
    answer = git(ours.root, "merge-tree", *options, ours.name, theirs.name, succeeds=(0, 1))
    tree, *conflicts = answer.rstrip("\0").split("\0")
    return Tree(ours.root, tree), conflicts
