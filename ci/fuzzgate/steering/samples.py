"""Samples from the repository: the literals of its tests, and its data files."""

import os
import random
import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from fuzzgate.change.scope import is_test, is_vendored
from fuzzgate.steering.candidate import Candidate
from fuzzgate.syntax import Language, language_of
from fuzzgate.syntax.literals import literals
from fuzzgate.system.checkout import CATALOG, QUARANTINE, REGISTRY
from fuzzgate.system.diff import Diff
from fuzzgate.system.git import tracked_files

MAX_FILES = 2000
MAX_BYTES = 4 * 1024 * 1024
"""Of all the files that are read."""
MAX_FILE_BYTES = 256 * 1024
"""Of a larger text only this much is read, and a larger binary file is left out."""
MAX_SAMPLES = 20_000

_SHORTEST = 2
_LONG_TEXT = 200
_MOST_COMPARED_LINES = 50
_LONGEST_WHOLE_TEXT = 16 * 1024
_DATA_FOLDER = re.compile(
    r"(?i)(?:^|/)(?:(?:test[_-]?)?(?:data|files|cases|inputs?|suites?)|fixtures?|corpus|corpora"
    r"|seeds?|samples?|examples?|specs?|resources|regressions?)/"
)
_RUST_TESTS = b"#[cfg(test)]"
_HEXADECIMAL = re.compile(rb"(?:0x)?((?:[0-9a-fA-F]{2}\s?){2,})")
_PARAGRAPH_END = re.compile(rb"\r?\n(?:[^\w\n]{0,80}\n|[`~=#-]{3}[^\n]*\n)+")


def harvest(
    root: Path,
    diff: Diff | None,
    *,
    near: Sequence[str],
    but: Container[str],
    seed: int,
    has_time: Callable[[], bool] = lambda: True,
) -> list[Candidate]:
    """The closer a file is to those in `near`, the sooner it is read and its samples come."""
    chance = random.Random(seed)
    changed = diff.old_names if diff else {}
    names = [name for name in tracked_files(root) if _may_hold_samples(name) and name not in but]
    chance.shuffle(names)
    closeness = _Closeness(near)
    names.sort(key=lambda name: (name not in changed, -closeness(name)))
    contents = dict(_contents(root, names[:MAX_FILES]))
    if diff:
        diff.read_ahead([name for name in contents if name in changed])
    tiers: dict[int, list[list[Candidate]]] = {}
    for name, content in contents.items():
        added = _added_lines(diff, name) if diff and name in changed else ()
        samples = [*_samples_in(name, content, added, is_changed=name in changed)]
        chance.shuffle(samples)
        tiers.setdefault(closeness(name), []).append(samples)
        if not has_time():
            break
    return [sample for tier in sorted(tiers, reverse=True) for sample in _in_turn(tiers[tier])]


def split(long: Candidate) -> Iterator[Candidate]:
    """The paragraphs and lines of a long text. A mutation is more likely to matter in them."""
    for piece, line in _pieces(long.text):
        if len(piece) >= _SHORTEST:
            yield Candidate(piece, f"line {line} of {long.source}")


def mixed(harvested: Sequence[Candidate], others: Sequence[Candidate]) -> list[Candidate]:
    """Each text once. What the change adds comes first, and a long text last: it is slow."""
    unique: dict[bytes, Candidate] = {}
    for sample in sorted(_in_turn([harvested, others]), key=_rank):
        unique.setdefault(sample.text, sample)
    return [sample for sample in unique.values() if len(sample.text) >= _SHORTEST][:MAX_SAMPLES]


def _rank(sample: Candidate) -> tuple[bool, bool]:
    return not sample.is_from_change, len(sample.text) > _LONG_TEXT and _is_text(sample.text)


def _may_hold_samples(name: str) -> bool:
    if name.startswith((CATALOG, f"{REGISTRY}/", f"{QUARANTINE}/")) or is_vendored(name):
        return False
    if language_of(name) is Language.RUST:
        return True
    return is_test(name) or bool(_DATA_FOLDER.search(name))


class _Closeness:
    """Of a file to the nearest of some others: the folders that they share, and their name."""

    def __init__(self, files: Sequence[str]) -> None:
        paths = [PurePosixPath(file) for file in files]
        self._folders = {str(folder) for path in paths for folder in path.parents}
        self._stems = {path.stem for path in paths}

    def __call__(self, name: str) -> int:
        folder, _, file = name.rpartition("/")
        while folder and folder not in self._folders:
            folder = folder.rpartition("/")[0]
        stem = re.sub(r"^tests?[-_]|(?:[-_]tests?|Tests?)?\.\w+$", "", file)
        return bool(folder) + folder.count("/") + (stem in self._stems)


def _contents(root: Path, names: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    left = MAX_BYTES
    for name in names:
        path = root / name
        with suppress(OSError):  # Such as a fixture for testing permissions.
            # A link may lead to a file that is not the repository's.
            if left <= 0 or not path.is_file() or os.path.realpath(path) != str(path):
                continue
            with path.open("rb") as file:
                content = file.read(MAX_FILE_BYTES + 1)
            left -= len(content)
            if len(content) <= MAX_FILE_BYTES or _is_text(content):
                yield name, content


def _added_lines(diff: Diff, name: str) -> Container[int]:
    if diff.old_names[name] is None:
        return range(1, MAX_FILE_BYTES)
    return {line for hunk in diff.hunks(name) for line in hunk.new}


def _samples_in(
    name: str, content: bytes, added: Container[int], *, is_changed: bool
) -> Iterator[Candidate]:
    def candidate(text: bytes, source: str, line: int) -> Candidate:
        lines = range(line, line + 1 + min(text.count(b"\n"), _MOST_COMPARED_LINES))
        return Candidate(text, source, is_changed and any(n in added for n in lines))

    language = language_of(name)
    is_in_data_folder = bool(_DATA_FOLDER.search(name))
    if (not language or is_in_data_folder) and not (
        _is_text(content) and len(content) > _LONGEST_WHOLE_TEXT
    ):
        yield Candidate(content, f"the file {name}", is_changed, is_file=not language)
    if not language:
        for piece, line in _pieces(content):
            yield candidate(piece, f"line {line} of {name}", line)
    # Python's grammar also reads the strings of JSON, in which many test suites are written.
    if language := language or (Language.PYTHON if name.endswith(".json") else None):
        for text, line in _strings(content, language, _first_test_line(name, content)):
            yield candidate(text, f"the literal at {name}:{line}", line)


def _first_test_line(name: str, content: bytes) -> int | None:
    """Rust keeps tests at the end of the file that they test."""
    if is_test(name) or _DATA_FOLDER.search(name):
        return 1
    before, mark, _ = content.partition(_RUST_TESTS)
    return before.count(b"\n") + 1 if mark else None


def _strings(content: bytes, language: Language, first: int | None) -> Iterator[tuple[bytes, int]]:
    for value, line in literals(content, language) if first else ():
        if isinstance(value, bytes) and line >= (first or 0):
            yield value, line
            if spelled := _HEXADECIMAL.fullmatch(value):
                yield bytes.fromhex(spelled[1].decode()), line
            yield from ((piece, line + more - 1) for piece, more in _pieces(value))


def _pieces(text: bytes) -> Iterator[tuple[bytes, int]]:
    if len(text) < _LONG_TEXT or not _is_text(text):
        return
    line, start = 1, 0
    for end in _PARAGRAPH_END.finditer(text + b"\n\n"):
        paragraph = text[start : end.start()]
        if b"\n" in paragraph and len(paragraph) <= _LONGEST_WHOLE_TEXT:
            yield paragraph + b"\n", line
        line, start = line + text.count(b"\n", start, end.end()), end.end()
    for line, content in enumerate(text.split(b"\n"), start=1):
        if len(content) <= _LONGEST_WHOLE_TEXT:
            yield content.rstrip(b"\r"), line


def _is_text(content: bytes) -> bool:
    return b"\0" not in content[:8000]


def _in_turn(lists: Sequence[Sequence[Candidate]]) -> Iterator[Candidate]:
    """One from each file, so that a large one does not crowd out the others."""
    for position in range(max(map(len, lists))):
        lists = [samples for samples in lists if len(samples) > position]
        yield from (samples[position] for samples in lists)
