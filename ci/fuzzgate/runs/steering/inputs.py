"""A leg's seeds and working corpus, as steering draws on them."""

import math
import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from fuzzgate.engines.abilities import Parts
from fuzzgate.runs.fuzzing import Fuzzing
from fuzzgate.steering.fitting import Editable, editable
from fuzzgate.steering.stretching import MAX_BYTES

T = TypeVar("T")

_DEEP_INPUTS = 4


class Inputs:
    """What it draws is decided by the run's seed."""

    def __init__(self, fuzzing: Fuzzing) -> None:
        self._leg, self._corpus = fuzzing.leg, fuzzing.corpus
        self._chance = random.Random(fuzzing.leg.run.seed)

    def draw(self, items: Sequence[T], count: int) -> list[T]:
        return self._chance.sample(items, min(count, len(items)))

    def some(self, count: int) -> list[bytes]:
        files = [*sorted(self._leg.passing_seeds), *sorted(self._corpus.files())]
        return [*contents(self.draw(files, count), MAX_BYTES)]

    def deep(self) -> list[Parts]:
        """A corpus has one short input for each way to be rejected, and many that get further."""
        drawn = contents(self.draw(sorted(self._corpus.files()), 10 * _DEEP_INPUTS), MAX_BYTES)
        by_size = sorted(drawn, key=len, reverse=True)
        longer = self.draw(by_size[: max(_DEEP_INPUTS, len(by_size) // 2)], _DEEP_INPUTS)
        found = (self._parts(data) for data in [*longer, *self.some(1), b""])
        return [parts for parts in found if parts and parts.values][:_DEEP_INPUTS]

    def editable(self, data: bytes) -> Editable | None:
        return editable(parts) if (parts := self._parts(data)) and parts.values else None

    def text(self, data: bytes) -> bytes:
        return found.text if (found := self.editable(data)) else b""

    def _parts(self, data: bytes) -> Parts | None:
        """None for an input that was made for a harness with other arguments."""
        with suppress(ValueError):
            return self._leg.triage.replayer.parts(data)
        return None


def contents(files: Iterable[Path], longest: float = math.inf) -> Iterator[bytes]:
    for file in files:
        with suppress(FileNotFoundError):  # Another leg has set it aside.
            if file.stat().st_size <= longest:
                yield file.read_bytes()
