"""Makes a sample an input that the harness passes on whole.

Many harnesses take flags from the first bytes, or a length from the last, and so reject or cut
every plain sample. The inputs that the fuzzer has kept show what such bytes should be.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from fuzzgate.engines.abilities import Parts

_HEADS = (1, 2, 3, 4, 5, 8)
_TAILS = (1, 2, 4, 8)
_MOST_HEADS = 4
_FLAGS_AND_TEXT = re.compile(rb"(?s)(.{0,15}[\0-\x08\x0e-\x1f])[^\0-\x08\x0e-\x1f]{8,}")


@dataclass(frozen=True)
class Length:
    """The sample's own length, as bytes."""

    size: int
    order: Literal["little", "big"] = "little"


@dataclass(frozen=True, eq=False)
class Fitting:
    """Puts a sample in the place of one of an input's parts, between a head and a tail."""

    model: Parts
    place: int = 0
    head: bytes | Length = b""
    tail: bytes | Length = b""

    def __call__(self, sample: bytes) -> bytes:
        values = [*self.model.values]
        values[self.place] = _spelled(self.head, sample) + sample + _spelled(self.tail, sample)
        return self.model.assemble(values)

    @property
    def sizes(self) -> tuple[int, int]:
        return len(_spelled(self.head, b"")), len(_spelled(self.tail, b""))

    @property
    def is_plain(self) -> bool:
        return not any(self.sizes)


@dataclass(frozen=True)
class Editable:
    text: bytes
    as_input: Callable[[bytes], bytes]
    """The whole input, with another text in the place of this one."""


def editable(parts: Parts) -> Editable:
    """An input's longest part."""
    place = max(range(len(parts.values)), key=lambda place: len(parts.values[place]))
    return Editable(parts.values[place], Fitting(parts, place))


def fittings(deep: Sequence[Parts]) -> list[Fitting]:
    """The plain ones first. A harness with several arguments has one for each that takes text."""
    plain = [Fitting(deep[0], place) for place in range(len(deep[0].values))]
    if len(plain) != 1:
        return plain + [Fitting(parts, fitting.place) for parts in deep[1:] for fitting in plain]
    texts = [parts.values[0] for parts in deep]
    both = [(text[:head], text[-tail:]) for text in texts for head in (1, 4) for tail in (1, 4)]
    ends = [*_with_one_end(plain[0], texts), *(replace(plain[0], head=h, tail=t) for h, t in both)]
    # Other arguments, such as flags, may decide how deep the text gets.
    others = [Fitting(parts) for parts in deep[1:] if Fitting(parts)(b"") != plain[0](b"")]
    return plain + others + sorted(ends, key=lambda fitting: sum(fitting.sizes))


def with_heads_of(seeds: Sequence[bytes], model: Parts) -> list[Fitting]:
    """If most seeds are a few binary bytes and then text, those bytes are the harness's flags."""
    heads = Counter(found[1] for seed in seeds if (found := _FLAGS_AND_TEXT.fullmatch(seed)))
    sizes = Counter(map(len, heads.elements()))
    if len(model.values) != 1 or heads.total() <= len(seeds) / 2:
        return []
    size, count = sizes.most_common(1)[0]
    usual = (head for head, _ in heads.most_common() if len(head) == size)
    return [Fitting(model, head=head) for head in usual][:_MOST_HEADS] if count > 1 else []


def with_other_end(fitting: Fitting, deep: Sequence[Parts]) -> list[Fitting]:
    """For a harness that takes something from both ends, once one of them fits."""
    texts = [parts.values[fitting.place] for parts in deep]
    return [found for found in _with_one_end(fitting, texts) if all(found.sizes)]


def _with_one_end(fitting: Fitting, texts: Sequence[bytes]) -> Iterator[Fitting]:
    lengths = [Length(1), Length(2), Length(2, "big"), Length(4), Length(4, "big")]
    filled = [bytes([byte]) * size for byte in (0, 1, 255) for size in (1, 4)]
    heads = [text[:size] for size in _HEADS for text in texts if len(text) > size]
    tails = [text[-size:] for size in _TAILS for text in texts if len(text) > size]
    usual: list[bytes | Length] = [*lengths, *filled]
    for head in dict.fromkeys([*usual, *heads]) if not fitting.head else ():
        yield replace(fitting, head=head)
    for tail in dict.fromkeys([*usual, *tails]) if not fitting.tail else ():
        yield replace(fitting, tail=tail)


def _spelled(end: bytes | Length, sample: bytes) -> bytes:
    if isinstance(end, bytes):
        return end
    return min(len(sample), 256**end.size - 1).to_bytes(end.size, end.order)
