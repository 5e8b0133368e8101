"""Translates an input for the base, where the change has replaced a tag or a keyword."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, product

from fuzzgate.engines.abilities import Parts
from fuzzgate.model.failure import Location
from fuzzgate.system.diff import Diff

_MOST_FILES = 20
_MOST_INPUTS = 64
_MOST_PLACES = 8
_LITERAL = re.compile(
    r"""(["'])((?:\\.|(?!\1)[^\\\n]){1,64})\1|\b(0[xX][\da-fA-F]{1,16}|\d{1,19})"""
)


def with_old_literals(parts: Parts, diff: Diff, route: Sequence[Location]) -> list[bytes]:
    """The input with each literal that the change adds put back to one that it removes."""
    files = [*dict.fromkeys([*(place.file for place in route), *diff.old_names])][:_MOST_FILES]

    def inputs() -> Iterator[bytes]:
        for hunk in (hunk for file in files for hunk in diff.hunks(file)):
            added, removed = _literals(hunk.added), _literals(hunk.removed)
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


def _literals(code: str) -> set[bytes]:
    """As an input would hold them."""
    found = set()
    for _, text, number in _LITERAL.findall(code):
        if number:
            value = int(number, 16 if number[:2].lower() == "0x" else 10)
            size = max(1, (value.bit_length() + 7) // 8)
            found |= {value.to_bytes(size, "little"), value.to_bytes(size, "big")}
        else:
            found.add(re.sub(rb"\\x([\da-fA-F]{2})", _escaped_byte, text.encode(errors="replace")))
    return found


def _escaped_byte(escape: re.Match[bytes]) -> bytes:
    return bytes([int(escape[1], 16)])
