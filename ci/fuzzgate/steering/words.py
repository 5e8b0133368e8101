"""The diff's literals and constants, as words for a dictionary and as lengths worth trying."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from posixpath import dirname

from fuzzgate.change.scope import own_files
from fuzzgate.steering.candidate import Candidate
from fuzzgate.steering.fitting import Editable
from fuzzgate.syntax import Language, language_of
from fuzzgate.syntax.literals import constants, literals, with_macros_as_code
from fuzzgate.system.diff import Diff
from fuzzgate.system.git import tracked_files
from fuzzgate.system.sources import SourceTree

MAX_WORDS = 200
MAX_FILES = 100
"""Of the changed files, and again of those in which constants are looked up."""

_LONGEST_WORD = 64
"""libFuzzer's limit."""
_SPLICES_PER_WORD = 100
_PLAUSIBLE_LIMITS = range(16, 100_001)
_MOST_BYTES = 64 * 1024
_CONSTANT = re.compile(rb"\b_*[A-Za-z]\w*[A-Z]\w*")
"""Such as MAX_DEPTH, kMagic and maxDepth. Other names are too often variables."""
_HEADERS = (".h", ".hh", ".hpp", ".hxx")


@dataclass(frozen=True)
class Vocabulary:
    words: Sequence[bytes] = ()
    limits: Sequence[int] = ()
    """The numbers that may be the size of a buffer, or a limit of depth or length."""


def vocabulary(diff: Diff, sources: SourceTree) -> Vocabulary:
    """Removed lines count too: a lost guard names the very value that it kept out."""
    tracked = tracked_files(sources.root)
    changed = sorted(filter(language_of, diff.old_names.keys() & tracked))
    files = own_files(sources.root, changed)[:MAX_FILES]
    diff.read_ahead(files)
    values: list[bytes | int] = []
    names: set[bytes] = set()
    for file in files:
        for code in _changed_code(file, diff, sources):
            found = literals(with_macros_as_code(code), language_of(file) or Language.C)
            values += [literal.value for literal in found]
            names.update(_CONSTANT.findall(code))
    values += _constants(names, _near(files, tracked), sources) if names else []
    spellings = (word for value in values for word in _spellings(value))
    words = dict.fromkeys(word for word in spellings if 0 < len(word) <= _LONGEST_WORD)
    limits = (value for value in values if isinstance(value, int) and value in _PLAUSIBLE_LIMITS)
    return Vocabulary([*words][:MAX_WORDS], [*dict.fromkeys(limits)])


def splices(words: Sequence[bytes], inputs: Sequence[Editable], seed: int) -> Iterator[Candidate]:
    """Each word alone, and then in place of pieces of good inputs."""
    chance, source = random.Random(seed), "a word from the diff, spliced into an input"
    for word in words if inputs else ():
        yield Candidate(inputs[0].as_input(word), "a word from the diff")
    for _ in range(_SPLICES_PER_WORD * len(words) if inputs else 0):
        original, word = chance.choice(inputs), chance.choice(words)
        text = original.text
        if (tokens := [*re.finditer(rb"\w+|\W", text)]) and chance.getrandbits(1):
            start, end = chance.choice(tokens).span()
        else:
            start = chance.choice([0, len(text), chance.randint(0, len(text))])
            end = start + chance.choice([0, len(word)])
        yield Candidate(original.as_input(text[:start] + word + text[end:]), source)


def _changed_code(file: str, diff: Diff, sources: SourceTree) -> list[bytes]:
    if diff.old_names[file]:
        hunks = diff.hunks(file)
        sides = [[hunk.added for hunk in hunks], [hunk.removed for hunk in hunks]]
    else:
        source = sources.find(file)
        sides = [[*source.lines]] if source and source.path == file else []
    return ["\n".join(side).encode(errors="replace")[:_MOST_BYTES] for side in sides]


def _near(changed: Sequence[str], tracked: Sequence[str]) -> list[str]:
    """Where their constants may be defined: in themselves, their neighbours and the headers."""
    folders = {*map(dirname, changed)}
    neighbours = (name for name in tracked if dirname(name) in folders and language_of(name))
    headers = (name for name in tracked if name.endswith(_HEADERS))
    return [*dict.fromkeys([*changed, *neighbours, *headers])][:MAX_FILES]


def _constants(names: set[bytes], files: Sequence[str], sources: SourceTree) -> list[bytes | int]:
    values: list[bytes | int] = []
    for name in files:
        source, language = sources.find(name), language_of(name)
        if source and source.path == name and language:
            code = "\n".join(source.lines).encode(errors="replace")[: 4 * _MOST_BYTES]
            if not names.isdisjoint(re.findall(rb"\w+", code)):
                values += constants(code, language, names)
    return values


def _spellings(value: bytes | int) -> list[bytes]:
    if isinstance(value, bytes):
        return [value]
    if value < 2:
        return []
    size = next((size for size in (1, 2, 4) if value < 256**size), 8)
    return [b"%d" % value, value.to_bytes(size, "little"), value.to_bytes(size, "big")]
