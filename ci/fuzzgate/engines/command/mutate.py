"""Mutants of the seeds. Each is a function of the run's seed and its own number alone."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

DEFAULT_MAX_LEN = 1024 * 1024

_CHAIN_LENGTHS = (1, 1, 1, 2, 2, 3, 4, 8)
_TOKEN = re.compile(rb"\w+|\S")
_NUMBER = re.compile(rb"-?\d+(?:\.\d+)?")
_OPENER = re.compile(rb"[(\[{]|<\w{1,20}>")
_ODD_BYTES = (
    *(bytes([byte]) for byte in b"\0\x01\t\n\r \"%'\\\x7f\x80\xff"),
    *(b"\xff\xff", b"\xff\xff\xff\x7f", b"\xff\xff\xff\xff", b"\0\0\0\x80", b"\0\0\0\0", b"\r\n"),
    *(b"\xef\xbb\xbf", b"\xc3\xa9", b"\xc0\x80", b"\xed\xa0\x80", b"\xf0\x9f\x98\x80", b"%s%n"),
)
_POWERS = [2**bits for bits in (7, 8, 15, 16, 31, 32, 63, 64)]
_ODD_NUMBERS = (
    *(b"%d" % number for power in _POWERS for number in (power - 1, power, -power, -power - 1)),
    *(b"0", b"-0", b"1", b"-1", b"00", b"0.1", b"1e308", b"1e999", b"1e-999", b"9" * 40),
)
_BRACKETS = ((b"(", b")"), (b"[", b"]"), (b"{", b"}"), (b"<a>", b"</a>"), (b'{"a":', b"}"))
# Large ones are rare, because they slow most programs down.
_DEPTHS = (2, 2, 3, 8, 8, 17, 33, 65, 129, 300, 1100, 5000, 20_000, 200_000)
_BOUNDARIES = (1, 8, 16, 16, 32, 32, 64, 64, 128, 128, 256, 256, 512, 1024, 4096, 8192, 65_536)


class Edit(NamedTuple):
    """Replaces `remove` bytes at the offset `at` with `times` copies of `insert`."""

    op: str
    at: int
    remove: int = 0
    insert: bytes = b""
    times: int = 1

    def apply(self, data: bytes) -> bytes:
        return data[: self.at] + self.insert * self.times + data[self.at + self.remove :]

    def as_json(self) -> dict[str, object]:
        return self._asdict() | {"insert": self.insert.hex()}


class Parent(NamedTuple):
    data: bytes
    file: str | None
    """None unless the repository holds it."""


class Mutant(NamedTuple):
    data: bytes
    parent: Parent
    edits: Sequence[Edit]

    def recipe(self) -> dict[str, object]:
        """All that it takes to make this input again, whatever a later release would draw."""
        start = [] if self.parent.file else [Edit("start", 0, 0, self.parent.data)]
        chain = [edit.as_json() for edit in (*start, *self.edits)]
        return {"seed_file": self.parent.file, "mutations": chain}


@dataclass(frozen=True)
class Mutator:
    parents: Sequence[Parent]
    words: Sequence[bytes]
    max_len: int
    seed: int

    def mutant(self, number: int) -> Mutant:
        draw = _Mutations(Random(self.seed << 64 | number), self)
        parent = draw.rng.choice(self.parents)
        data, edits = parent.data, []
        moves = _MOVES_WITH_WORDS if self.words else _MOVES
        for _ in range(draw.rng.choice(_CHAIN_LENGTHS)):
            for edit in draw.rng.choice(moves)(draw, data):
                data = edit.apply(data)
                edits.append(edit)
            if len(data) > self.max_len:
                edits.append(Edit("max_len", self.max_len, len(data) - self.max_len))
                data = data[: self.max_len]
        return Mutant(data, parent, edits)


class _Mutations:
    """Each move proposes edits, in the order in which they apply."""

    def __init__(self, rng: Random, mutator: Mutator) -> None:
        self.rng = rng
        self._mutator = mutator

    def change_byte(self, data: bytes) -> list[Edit]:
        at, rng = self._byte(data), self.rng
        old = data[at] if data else 0
        new = (old ^ 1 << rng.randrange(8), old + rng.choice((-2, -1, 1, 2)), rng.getrandbits(8))
        return [Edit("byte", at, 1, bytes([rng.choice(new) % 256]))]

    def insert_bytes(self, data: bytes) -> list[Edit]:
        rng, size = self.rng, self.rng.choice((1, 1, 2, 4, 16))
        text = bytes(32 + byte % 95 for byte in rng.randbytes(size))
        return [Edit("insert", self._gap(data), 0, rng.choice((text, text, rng.randbytes(size))))]

    def odd_bytes(self, data: bytes) -> list[Edit]:
        value = self.rng.choice(_ODD_BYTES)
        return [Edit("special", self._gap(data), self.rng.choice((0, len(value))), value)]

    def delete_bytes(self, data: bytes) -> list[Edit]:
        at, piece = self._block(data)
        return [Edit("delete", at, len(piece))]

    def truncate(self, data: bytes) -> list[Edit]:
        at = self._byte(data)
        return [Edit("truncate", at, len(data) - at)]

    def line(self, data: bytes) -> list[Edit]:
        return self._rearrange("line", data, self._line)

    def token(self, data: bytes) -> list[Edit]:
        return self._rearrange("token", data, self._token)

    def number(self, data: bytes) -> list[Edit]:
        at, old = self._match(_NUMBER, data)
        return [Edit("number", at, len(old), self.rng.choice(_ODD_NUMBERS))]

    def splice(self, data: bytes) -> list[Edit]:
        at, other = self._gap(data), self._other()
        if self.rng.getrandbits(1):
            return [Edit("splice", at, len(data) - at, other[self._byte(other) :])]
        return [Edit("splice", at, 0, self._block(other)[1])]

    def word(self, data: bytes) -> list[Edit]:
        at, old = self.rng.choice((self._token(data), (self._gap(data), b""), (0, b"")))
        return [Edit("dictionary", at, len(old), self.rng.choice(self._mutator.words))]

    def nest(self, data: bytes) -> list[Edit]:
        rng = self.rng
        at, own = self._match(_OPENER, data)
        opener, closer = rng.choice(_BRACKETS)
        if own and rng.randrange(3):
            opener, closer = own, dict(_BRACKETS).get(own) or b"</" + own[1:]
        at, inside = rng.choice(((at, b""), (0, data), self._token(data)))
        depth = min(rng.choice(_DEPTHS), self._mutator.max_len // len(opener + closer))
        closing = [Edit("nest", at + len(inside), 0, closer, depth)] if rng.randrange(4) else []
        return [*closing, Edit("nest", at, 0, opener, depth)]

    def boundary(self, data: bytes) -> list[Edit]:
        """Brings a token, a line or the whole input to a length next to a power of two."""
        length = self.rng.choice(_BOUNDARIES) + self.rng.choice((-1, 0, 1))
        at, piece = self.rng.choice((self._token, self._line, lambda whole: (0, whole)))(data)
        if len(piece) >= length:
            return [Edit("boundary", at + length, len(piece) - length)]
        inside = self._byte(piece)
        filler = piece[inside : inside + 1].strip() or b"A"
        return [Edit("boundary", at + inside, 0, filler, length - len(piece))]

    def _rearrange(
        self, op: str, data: bytes, pick: Callable[[bytes], tuple[int, bytes]]
    ) -> list[Edit]:
        at, piece = pick(data)
        other = pick(self.rng.choice((data, self._other())))[1]
        times = min(
            self.rng.choice((1, 1, 1, 2, 9, 300)), self._mutator.max_len // (len(piece) + 1)
        )
        choices = (
            Edit(f"delete {op}", at, len(piece)),
            Edit(f"repeat {op}", at, 0, piece, times),
            Edit(f"replace {op}", at, len(piece), other),
            Edit(f"insert {op}", at, 0, other),
        )
        return [self.rng.choice(choices)]

    def _other(self) -> bytes:
        return self.rng.choice(self._mutator.parents).data

    def _byte(self, data: bytes) -> int:
        return self.rng.randrange(len(data) or 1)

    def _gap(self, data: bytes) -> int:
        return self.rng.randrange(len(data) + 1)

    def _block(self, data: bytes) -> tuple[int, bytes]:
        at = self._byte(data)
        return at, data[at : at + self.rng.choice((1, 1, 2, 4, 8, 32, 256))]

    def _line(self, data: bytes) -> tuple[int, bytes]:
        start = data.rfind(b"\n", 0, self._byte(data)) + 1
        return start, data[start : data.find(b"\n", start) + 1 or len(data)]

    def _token(self, data: bytes) -> tuple[int, bytes]:
        return self._match(_TOKEN, data)

    def _match(self, pattern: re.Pattern[bytes], data: bytes) -> tuple[int, bytes]:
        """A match near a random place, without reading the whole of a long input."""
        at = self._byte(data)
        while at and data[at - 1 : at + 1].isalnum() and self.rng.randrange(32):
            at -= 1
        found = pattern.search(data, at) or pattern.search(data)
        return (found.start(), found[0]) if found else (at, b"")


_MOVES = (
    *(_Mutations.change_byte, _Mutations.token) * 4,
    *(_Mutations.insert_bytes, _Mutations.odd_bytes, _Mutations.delete_bytes) * 2,
    *(_Mutations.line, _Mutations.number, _Mutations.splice) * 2,
    *(_Mutations.truncate, _Mutations.nest, _Mutations.boundary),
)
_MOVES_WITH_WORDS = (*_MOVES, *[_Mutations.word] * 6)
