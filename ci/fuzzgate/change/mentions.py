"""Finds the texts that name a file, and so may read it on a path that no run has taken yet.

A mention only ever makes a leg run, so a doubtful one counts.
"""

import fnmatch
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from fuzzgate.change import kinds
from fuzzgate.syntax import language_of
from fuzzgate.syntax.comments import without_comments

_WORD = re.compile(r"[\w.+-]*\w")
_QUOTED = re.compile(r"""(?=["'`]([^\s"'`]{1,300})["'`])""")
_UNQUOTED = re.compile(r"""[^\s"'`;&|<>=]+""")
_PLACEHOLDER = re.compile(r"%[sdv]|\$?\{[^{}]*\}|\$\([^()]*\)|\$\w+|^%(?=\.)")
_PATTERN = re.compile(r"(?:\*|\?)[\w.*?-]*\.\w+\b")
_NOT_A_COMMAND = re.compile(r"(?m)^[ \t]*#.*|^\.PHONY.*|^[\w-]+:(?!=)")
_EMBED = re.compile(r"(?m)^[ \t]*//go:embed[ \t]+(.*)")
_SNIFFED_BYTES = 8000


class Mentions:
    def __init__(self, top: Path, names: Iterable[str]) -> None:
        """`names` are the files to look for."""
        self._top = top
        self._found: dict[str, set[str]] = {}
        self._matches: dict[str, set[str]] = {}
        self._by_word: dict[str, set[str]] = defaultdict(set)
        self._by_literal: dict[str, set[str]] = defaultdict(set)
        self._by_name: dict[str, set[str]] = defaultdict(set)
        self._names = sorted(names)
        for name in self._names:
            path = PurePosixPath(name)
            self._by_name[path.name].add(name)
            self._by_word[[path.name, *_WORD.findall(path.name)][-1]].add(name)
            # Code names its own folders all the time, to import from them.
            folders = [] if kinds.is_source(name) else [*path.parts[:-1], path.suffix[1:]]
            for literal in filter(None, [path.suffix, *folders]):
                self._by_literal[literal].add(name)

    def in_file(self, file: str) -> set[str]:
        if file not in self._found:
            self._found[file] = set()
            with suppress(FileNotFoundError, IsADirectoryError):
                self._found[file] = self._read(file) - {file}
        return self._found[file]

    def in_script(self, script: str) -> set[str]:
        script = _NOT_A_COMMAND.sub("", script)
        return self._in_text(script, _UNQUOTED.findall(script))

    def _read(self, file: str) -> set[str]:
        with (self._top / file).open("rb") as opened:
            if b"\0" in (start := opened.read(_SNIFFED_BYTES)):
                return set()
            content = start + opened.read()
        if kinds.is_shell(file):
            return self.in_script(content.decode(errors="replace"))
        named = self._in_code(file, content)
        # Parsing costs more than searching, and most files name nothing.
        if named and (language := language_of(file)):
            return self._in_code(file, without_comments(content, language))
        return named

    def _in_code(self, file: str, code: bytes) -> set[str]:
        text = code.decode(errors="replace")
        named = self._in_text(text, _QUOTED.findall(text))
        for pattern in _UNQUOTED.findall(" ".join(_EMBED.findall(text))):
            place = PurePosixPath(file).parent / pattern.removeprefix("all:")
            named.update(lying_in(str(place), self._names))
        return named

    def _in_text(self, text: str, literals: Iterable[str]) -> set[str]:
        words = self._by_word.keys() & _WORD.findall(text)
        named = {name for word in words for name in self._by_word[word]}
        for literal in {*literals, *_PATTERN.findall(text)}:
            named |= self._named_by(literal)
        return named

    def _named_by(self, literal: str) -> set[str]:
        """By its last part that says something: `docs` in `../docs/%s`, `*.md` in `a/{}.md`."""
        parts = (p for p in reversed(_PLACEHOLDER.sub("*", literal).split("/")) if p.strip("*?."))
        last = next(parts, "")
        if "*" not in last and "?" not in last:
            return self._by_literal.get(last, set())
        if last not in self._matches:
            # A regular expression such as `.*e` is no name.
            found = fnmatch.filter(self._by_name, last) if re.search(r"\.\w|\w{4}", last) else []
            self._matches[last] = {name for match in found for name in self._by_name[match]}
        return self._matches[last]


def lying_in(pattern: str, names: Sequence[str]) -> Iterator[str]:
    """Of sorted names, those that a glob or a plain path matches, or one of whose folders."""
    pattern = pattern.replace("**/", "*")
    if pattern == ".":
        yield from names
        return
    for name in starting_with(re.split(r"[*?[]", pattern)[0], names):
        is_match = fnmatch.fnmatchcase(name, pattern) or fnmatch.fnmatchcase(name, f"{pattern}/*")
        if is_match or f"{name}/".startswith(f"{pattern}/"):
            yield name


def starting_with(prefix: str, names: Sequence[str]) -> Sequence[str]:
    """Of sorted names."""
    end = bisect_right(names, prefix, key=lambda name: name[: len(prefix)])
    return names[bisect_left(names, prefix) : end]
