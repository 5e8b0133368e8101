"""How the work tree differs from a commit, line by line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fuzzgate.system.git import git

_PLAIN = ("--no-color", "--no-ext-diff", "--no-textconv", "--find-renames", "--relative")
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
            self._hunks[file] = [*self._read_hunks(file)]
        return self._hunks[file]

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

    def _read_hunks(self, file: str) -> Iterator[Hunk]:
        for folder in map(str, Path(file).parents):
            if submodule := self.old_names.get(folder):
                pinned = git(self.root, "rev-parse", f"{self.commit}:./{submodule}").strip()
                yield from Diff(self.root / folder, pinned).hunks(file.removeprefix(f"{folder}/"))
        if old := self.old_names.get(file):
            paths = (f":(literal){path}" for path in (old, file))
            options = (*_PLAIN, "--unified=0", "--inter-hunk-context=0")
            yield from map(
                _hunk, _HUNK.findall(git(self.root, "diff", *options, self.commit, "--", *paths))
            )


def _hunk(fields: tuple[str, ...]) -> Hunk:
    def lines(start: str, count: str) -> range:
        # For an empty side, git gives the line before the gap.
        first = int(start) + (count == "0")
        return range(first, first + int(count or 1))

    def side(mark: str) -> str:
        return "\n".join(line[1:] for line in fields[4].split("\n") if line.startswith(mark))

    return Hunk(lines(*fields[:2]), lines(*fields[2:4]), side("-"), side("+"))
