"""Names what most likely led the fuzzer to an input. Engines do not say, so this compares bytes."""

from collections import Counter, defaultdict
from collections.abc import Sequence

_GRAM = 4
_COMPARED_BYTES = 512
_LEAST_SHARED = 0.5


class Lineage:
    def __init__(self, words: Sequence[bytes]) -> None:
        self._words = [word for word in words if len(word) >= _GRAM - 1]
        self._kept: list[tuple[int, str]] = []
        self._holders: dict[bytes, list[int]] = defaultdict(list)

    def add(self, text: bytes, source: str) -> None:
        grams = _grams(text)
        for gram in grams:
            self._holders[gram].append(len(self._kept))
        self._kept.append((len(grams), source))

    def of(self, text: bytes) -> str:
        """The end of a sentence about the fuzzer; empty if nothing of ours shows in the text."""
        shared = Counter(number for gram in _grams(text) for number in self._holders.get(gram, ()))
        alike = (
            n for n, count in shared.most_common() if count >= _LEAST_SHARED * self._kept[n][0]
        )
        if (number := next(alike, None)) is not None:
            return f", probably from {self._kept[number][1]}"
        has_word = any(word in text for word in self._words)
        return ", probably with a word from the diff" if has_word else ""


def _grams(text: bytes) -> list[bytes]:
    starts = range(min(len(text), _COMPARED_BYTES) - _GRAM + 1)
    return [*dict.fromkeys(text[start : start + _GRAM] for start in starts)]
