"""Cuts bytes out of an input for as long as an oracle accepts the result."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, islice, pairwise

from fuzzgate.engines.abilities import Parts

Oracle = Callable[[Sequence[bytes]], int | None]
"""The index of the first acceptable candidate. Rejected ones are cheap, so it gets many."""

Cut = tuple[int, int, int]
"""Its start and its end, and where the pass goes on in what is left if it is accepted."""

_BATCH = 64
_BATCH_BYTES = 8 * 1024 * 1024


class Shrinker:
    """Passes only propose cuts. `best` is valid at every moment, also if the oracle raises."""

    def __init__(self, data: bytes, parts: Parts, oracle: Oracle) -> None:
        self.best = data
        self._values = list(parts.values)
        self._assemble = parts.assemble
        self._oracle = oracle

    def run(self) -> None:
        """On return, no single byte can go."""
        for part in range(len(self._values)):
            self._halve(part)
        while any(self._polish(part) for part in range(len(self._values))):
            pass

    def _halve(self, part: int) -> None:
        size = 1 << len(self._values[part]).bit_length()
        while size > 1:
            self._sweep(part, _halves(size))
            size //= 2

    def _polish(self, part: int) -> bool:
        """Whether anything went. Pairs and lines may go where their bytes cannot go singly."""
        passes = (_blocks(1), _lines, _blocks(2))
        return any(self._sweep(part, propose) for propose in passes)

    def _sweep(self, part: int, propose: Callable[[bytes, int], Iterator[Cut]]) -> bool:
        before = value = self._values[part]
        proposals = propose(value, 0)
        while cuts := list(
            islice(proposals, max(1, min(_BATCH, _BATCH_BYTES // (len(value) + 1))))
        ):
            values = [value[:start] + value[end:] for start, end, _ in cuts]
            others = self._values[:part], self._values[part + 1 :]
            candidates = [self._assemble([*others[0], v, *others[1]]) for v in values]
            if (accepted := self._oracle(candidates)) is not None:
                self.best = candidates[accepted]
                value = self._values[part] = values[accepted]
                proposals = propose(value, cuts[accepted][2])
        return value != before


def _halves(size: int) -> Callable[[bytes, int], Iterator[Cut]]:
    """Of blocks that could not go whole. Once the first half has gone, the second must stay."""

    def propose(value: bytes, start: int) -> Iterator[Cut]:
        for block in range(start, len(value), 2 * size):
            yield block, block + size, block + size
            if block + size < len(value):
                yield block + size, block + 2 * size, block + size

    return propose


def _blocks(size: int) -> Callable[[bytes, int], Iterator[Cut]]:
    return lambda value, start: ((at, at + size, at) for at in range(start, len(value)))


def _lines(value: bytes, start: int) -> Iterator[Cut]:
    ends = list(accumulate(map(len, value.splitlines(keepends=True))))
    return ((at, end, at) for at, end in pairwise([0, *ends]) if at >= start)
