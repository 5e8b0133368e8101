"""How the work tree differs from a commit, line by line."""

import os
import re
from ast import literal_eval
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fuzzgate.system.git import git

_PLAIN = ("--no-color", "--no-ext-diff", "--no-textconv", "--find-renames", "--relative")
_PATCH = ("--unified=0", "--inter-hunk-context=0", "--no-prefix", "--text")
_FILES_AT_ONCE = 200
_NEW_NAME = re.compile(r'^\+\+\+ (?:(".*")|([^\t\n]*))', re.M)
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@.*\n((?:[-+\\].*\n)*)", re.M)


@dataclass(frozen=True)
class Hunk:
    old: range
    new: range
    removed: str
    added: str


class Diff:
    """Paths start at `root`. Raises `ToolError` if git cannot say."""

    def __init__(self, root: Path, commit: str) -> None:
        self.root = root
        self.commit = commit
        self._hunks: dict[str, list[Hunk]] = {}

    @cached_property
    def old_names(self) -> dict[str, str | None]:
        """For each file that differs, also an untracked one: its name at the commit, if any."""
        untracked = git(self.root, "ls-files", "-z", "--others", "--exclude-standard")
        names: dict[str, str | None] = dict.fromkeys(filter(None, untracked.split("\0")))
        listing = git(self.root, "diff", *_PLAIN, "--name-status", "-z", self.commit, "--")
        fields = iter(listing.split("\0")[:-1])
        for status in fields:
            old = next(fields)
            new = next(fields) if status.startswith("R") else old
            if status != "D":
                names[new] = None if status == "A" else old
        return names

    def hunks(self, file: str) -> list[Hunk]:
        """Of a file that the commit has too."""
        if file not in self._hunks:
            self.read_ahead([file])
        return self._hunks[file]

    def read_ahead(self, files: Sequence[str]) -> None:
        """Ask git for many files' hunks at a time."""
        found = {file: self._in_submodule(file) for file in files}
        pairs = [(old, file) for file in files if (old := self.old_names.get(file))]
        for start in range(0, len(pairs), _FILES_AT_ONCE):
            paths = {
                f":(literal){path}"
                for pair in pairs[start : start + _FILES_AT_ONCE]
                for path in pair
            }
            patches = git(
                self.root,
                "-c",
                "core.quotePath=true",
                "diff",
                *_PLAIN,
                *_PATCH,
                self.commit,
                "--",
                *paths,
            )
            for patch in patches.split("\ndiff --git "):
                if header := _NEW_NAME.search(patch):
                    name = os.fsdecode(literal_eval(f"b{header[1]}")) if header[1] else header[2]
                    found[name] = [*map(_hunk, _HUNK.findall(f"{patch}\n"))]
        self._hunks |= found

    def adds(self, file: str, line: int) -> bool:
        """Whether the line is new or edited."""
        return not self.old_lines(file, line) or any(line in hunk.new for hunk in self.hunks(file))

    def old_lines(self, file: str, line: int) -> range:
        """The lines at the commit that today's `line` is or replaces; none if it was inserted."""
        if self.old_names.get(file, file) is None:
            return range(0)
        shift = 0
        for hunk in self.hunks(file):
            if line < hunk.new.start:
                break
            if line in hunk.new and len(hunk.old) != len(hunk.new):
                return hunk.old
            shift = hunk.old.stop - hunk.new.stop
        return range(line + shift, line + shift + 1)

    def _in_submodule(self, file: str) -> list[Hunk]:
        for folder in map(str, Path(file).parents):
            if (submodule := self.old_names.get(folder)) and (self.root / folder / ".git").exists():
                pinned = git(self.root, "rev-parse", f"{self.commit}:./{submodule}").strip()
                return Diff(self.root / folder, pinned).hunks(file.removeprefix(f"{folder}/"))
        return []


def _hunk(fields: tuple[str, ...]) -> Hunk:
    def lines(start: str, count: str) -> range:
        # For an empty side, git gives the line before the gap.
        first = int(start) + (count == "0")
        return range(first, first + int(count or 1))

    def side(mark: str) -> str:
        return "\n".join(line[1:] for line in fields[4].split("\n") if line.startswith(mark))

    return Hunk(lines(*fields[:2]), lines(*fields[2:4]), side("-"), side("+"))
