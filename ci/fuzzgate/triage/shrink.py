"""Cuts bytes out of an input for as long as an oracle accepts the result."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, islice

from fuzzgate.engines.abilities import Parts

Oracle = Callable[[Sequence[bytes]], int | None]
"""The index of the first acceptable candidate. Rejected ones are cheap, so it gets many."""

Cut = tuple[int, int]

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
            self._sweep(part, _blocks(size, size))
            size //= 2

    def _polish(self, part: int) -> bool:
        """Whether anything went. Pairs and lines may go where their bytes cannot go singly."""
        passes = (_blocks(1, 1), _lines, _blocks(2, 1))
        return any(self._sweep(part, propose) for propose in passes)

    def _sweep(self, part: int, propose: Callable[[bytes, int], Iterator[Cut]]) -> bool:
        before = value = self._values[part]
        proposals = propose(value, 0)
        while cuts := list(
            islice(proposals, max(1, min(_BATCH, _BATCH_BYTES // (len(value) + 1))))
        ):
            values = [value[:start] + value[end:] for start, end in cuts]
            others = self._values[:part], self._values[part + 1 :]
            candidates = [self._assemble([*others[0], v, *others[1]]) for v in values]
            if (accepted := self._oracle(candidates)) is not None:
                self.best = candidates[accepted]
                value = self._values[part] = values[accepted]
                proposals = propose(value, cuts[accepted][0])
        return value != before


def _blocks(size: int, step: int) -> Callable[[bytes, int], Iterator[Cut]]:
    return lambda value, start: ((at, at + size) for at in range(start, len(value), step))


def _lines(value: bytes, start: int) -> Iterator[Cut]:
    ends = list(accumulate(map(len, value.splitlines(keepends=True))))
    return (cut for cut in zip([0, *ends], ends, strict=False) if cut[0] >= start)
