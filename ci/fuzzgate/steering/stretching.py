"""Repeats a short piece of a good input, to find a lost limit of depth, length or magnitude.

Mutation hardly ever does: it keeps inputs short, and coverage does not tell 200 rounds of a loop
from 200,000.
"""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

FIRST_COUNT = 400
"""More digits than a float holds. A coverage counter wraps at 256, and still reads "many"."""

COUNTS = (5000, 200_000)
"""Past Python's limits of recursion and of digits; past 16 bits, and past a native stack."""

MAX_BYTES = 1_000_000
"""AFL++ reads no more than 1 MiB."""

_PIECE_SIZES = (1, 1, 1, 2, 2, 3, 4)
_TOKEN = re.compile(rb"[A-Za-z]+|[^A-Za-z]")
_OPENER_OF = dict(zip(b")]}>", b"([{<", strict=True))
_DRAWS_WITHOUT_NEWS = 1000


@dataclass(frozen=True)
class Stretch:
    """`piece` is repeated, and so is `closer` if the piece opens a bracket."""

    before: bytes
    piece: bytes
    between: bytes = b""
    closer: bytes = b""
    after: bytes = b""

    def text(self, count: int, longest: int) -> bytes:
        room = longest - len(self.before) - len(self.between) - len(self.after)
        count = max(1, min(count, room // (len(self.piece) + len(self.closer))))
        return self.before + self.piece * count + self.between + self.closer * count + self.after


def stretches(
    texts: Sequence[bytes], seed: int, favoured: int = 0
) -> Iterator[tuple[int, Stretch]]:
    """Each with the number of its text. A piece comes once in the same surroundings.

    Half of the draws go to the first `favoured` texts.
    """
    chance = random.Random(seed)
    usable = [number for number, text in enumerate(texts) if text]
    seen, stale = set(), 0
    while usable and stale < _DRAWS_WITHOUT_NEWS:
        number = chance.choice(usable[:favoured] if favoured and chance.getrandbits(1) else usable)
        stretch = _draw(texts[number], chance)
        key = (stretch.before[-2:], stretch.piece, stretch.closer, stretch.after[:1])
        stale = stale + 1 if key in seen else 0
        if not stale:
            seen.add(key)
            yield number, stretch


def _draw(text: bytes, chance: random.Random) -> Stretch:
    way = chance.random()
    if way < 0.25 and (pairs := _bracket_pairs(text)):
        start, close = chance.choice(pairs)
        end = chance.choice([start + 1, chance.randint(start + 1, min(close, start + 12))])
        closer = text[close : close + 1]
        return Stretch(text[:start], text[start:end], text[end:close], closer, text[close + 1 :])
    if way < 0.5:
        tokens = [*_TOKEN.finditer(text)]
        first = chance.randrange(len(tokens))
        start, end = tokens[first].start(), tokens[first : first + chance.randint(1, 6)][-1].end()
    else:
        start = chance.randrange(len(text))
        end = start + chance.choice(_PIECE_SIZES)
    return Stretch(text[:start], text[start:end], after=text[end:])


def _bracket_pairs(text: bytes) -> list[tuple[int, int]]:
    pairs, opened = [], list[int]()
    for place, byte in enumerate(text):
        if byte in _OPENER_OF.values():
            opened.append(place)
        elif opened and _OPENER_OF.get(byte) == text[opened[-1]]:
            pairs.append((opened.pop(), place))
    return pairs
