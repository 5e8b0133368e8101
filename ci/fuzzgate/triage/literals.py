"""Translates an input for the base, where the change has replaced a tag or a keyword."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, product

from fuzzgate.engines.abilities import Parts
from fuzzgate.model.failure import Location
from fuzzgate.syntax import Language, language_of
from fuzzgate.syntax.literals import single_literals, with_macros_as_code
from fuzzgate.system.diff import Diff

_MOST_FILES = 20
_MOST_INPUTS = 64
_MOST_PLACES = 8
_MOST_BYTES = 64 * 1024
_LONGEST_LITERAL = 64


def with_old_literals(parts: Parts, diff: Diff, route: Sequence[Location]) -> list[bytes]:
    """The input with each literal that the change adds put back to one that it removes."""
    files = [*dict.fromkeys([*(place.file for place in route), *diff.old_names])][:_MOST_FILES]

    def inputs() -> Iterator[bytes]:
        for file, hunk in ((name, each) for name in files for each in diff.hunks(name)):
            added, removed = _literals(hunk.added, file), _literals(hunk.removed, file)
            present = [new for new in added - removed if any(new in part for part in parts.values)]
            for new, old in product(sorted(present), sorted(removed - added)):
                for index, value in enumerate(parts.values):
                    for edited in _replaced(value, new, old):
                        values = [*parts.values[:index], edited, *parts.values[index + 1 :]]
                        yield parts.assemble(values)

    return [*dict.fromkeys(islice(inputs(), _MOST_INPUTS))]


def _replaced(value: bytes, new: bytes, old: bytes) -> Iterator[bytes]:
    for found in islice(re.finditer(re.escape(new), value), _MOST_PLACES):
        yield value[: found.start()] + old + value[found.end() :]
    if value.count(new) > 1:
        yield value.replace(new, old)


def _literals(lines: str, file: str) -> set[bytes]:
    """As an input would hold them. Most other languages write literals much as Python does."""
    code = with_macros_as_code(lines.encode(errors="replace")[:_MOST_BYTES])
    found = set()
    for value in single_literals(code, language_of(file) or Language.PYTHON):
        if isinstance(value, int):
            size = max(1, (value.bit_length() + 7) // 8)
            found |= {value.to_bytes(size, "little"), value.to_bytes(size, "big")}
        elif 0 < len(value) <= _LONGEST_LITERAL:
            found.add(value)
    return found
