"""A command line from the catalog, with placeholders such as `{input}`."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from fuzzgate.engines.plain import PLACE, quoted
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError
from fuzzgate.system.process import shell

# Words, quotes and our own variables. A shell for these would double the cost of each run.
_PLAIN = re.compile(
    rf"""(?!\w+=|exec\s)(?:[\w \t%+,./:=@{{}}-]|{PLACE}|'[^']*'|"(?:[^"$`\\]|{PLACE})*")+"""
)
_QUOTED_PLACE = re.compile(rf"'[^']*{PLACE}")
_NOT_STARTED = re.compile(
    r"error while loading shared libraries|symbol lookup error|bad interpreter"
    r"|^\S*(?:sh|env)\b.*: (?:(?:command )?not found|No such file or directory|Permission denied)$"
    r"|^\S*sh: \d+: cannot open |: can't open file '|No module named |^Error: Cannot find module "
    r"|^Error: (?:Could not find or load main class|Unable to access jarfile)",
    re.MULTILINE,
)


@dataclass(frozen=True, eq=False)
class CommandLine:
    written: str
    words: Sequence[str]
    """The argv as the catalog spells it, which is the same on every machine."""
    expanded: Sequence[str]

    @classmethod
    def of(cls, builder: Builder, written: str, env: Mapping[str, str]) -> Self:
        """With the target's `args` at its end. Raises `ToolError` if there is no such program."""

        line = " ".join([written, *map(quoted, builder.leg.target.args)])
        if not _PLAIN.fullmatch(line) or _QUOTED_PLACE.search(re.sub(r"'[^'$]*'", "", line)):
            return cls(written, shell(line), shell(line))
        words = shlex.split(line)
        name, *arguments = map(builder.expand, words)
        program = shutil.which(builder.cwd / name if "/" in name else name, path=env.get("PATH"))
        if program is None:
            raise ToolError(
                f"cannot start `{written}`: {words[0]} is missing or not executable. "
                "Build it, install it, or correct the command.",
                builder.log,
            )
        return cls(written, words, [str(program), *arguments])

    @property
    def is_pipeline(self) -> bool:
        return "pipefail" in self.words and "|" in self.written

    def has(self, placeholder: str) -> bool:
        return any(f"{{{placeholder}}}" in word for word in self.words)

    def argv(self, **values: object) -> list[str]:
        return fill(self.expanded, values)

    def require_started(self, returncode: int, log: str) -> None:
        """For a run whose input cannot have caused these words."""
        if returncode > 0 and (found := _NOT_STARTED.search(log)):
            reason = log[log.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0][:300]
            raise ToolError(
                f"cannot start `{self.written}`: {reason}. Install it, or correct the command.", log
            )

    def files(self, builder: Builder) -> list[Path]:
        """The files that it names: its program, and any script or Python module."""
        parts = (part for word in self.words for part in (word, *re.split(r"[\s\"';|&<>]+", word)))
        paths = [Path(self.expanded[0]), *(builder.cwd / builder.expand(part) for part in parts)]
        for module in re.findall(r"\s-m\s+([\w.]+)", self.written):
            for folder in (".", *builder.environment().get("PYTHONPATH", "").split(os.pathsep)):
                stem = builder.cwd / folder / module.replace(".", "/")
                paths += [Path(f"{stem}.py"), stem / "__main__.py"]
        return [path for path in dict.fromkeys(paths) if os.path.isfile(path)]  # noqa: PTH113


def fill(words: Sequence[str], values: Mapping[str, object]) -> list[str]:
    filled = list(words)
    for name, value in values.items():
        filled = [word.replace(f"{{{name}}}", str(value)) for word in filled]
    return filled


def require_base_lines(builder: Builder, lines: Sequence[CommandLine]) -> None:
    """On the base, refuse commands that could only run today's program."""
    if not builder.checkout.base_of:
        return
    places = (builder.root, builder.checkout.state)
    files = (file.resolve() for line in lines for file in line.files(builder))
    if not any(file.is_relative_to(place) for file in files for place in places):
        raise ToolError("no command names a file of the earlier commit, so none would run its code")
