"""How many tries it takes to believe that an input which fails only sometimes has stopped."""

import math
import time
from collections.abc import Callable, Iterator
from enum import Enum, auto
from itertools import count

from fuzzgate.model.report import FailureRate

Try = Callable[[], bool]
"""Runs the input once more, and says whether it failed."""

MISS = 1 / 1000

STEADY_TRIES = 20
"""For an input that was never seen to pass. They miss one that fails a third of the time less
often than `MISS`."""

STEADY_SECONDS = 30
"""Slow tries of an input that was never seen to pass end after this."""

_RARE_TRIES = 200
_FAILURES_MEASURED = 10


class Comparison(Enum):
    BOTH_FAIL = auto()
    ONLY_HEAD_FAILS = auto()
    TOO_RARE = auto()


def chance_of_miss(rate: FailureRate, passes: int) -> float:
    """That so many passes in a row are luck. Fisher's exact test, which allows for a rough rate."""
    return math.comb(rate.tries, rate.failures) / math.comb(rate.tries + passes, rate.failures)


def tries(rate: FailureRate | None) -> Iterator[int]:
    """Goes on for as long as nothing but passes would not yet prove anything."""
    if rate is None:
        return _bounded(STEADY_TRIES)
    return iter(range(next(n for n in count(1) if chance_of_miss(rate, n) < MISS or n == 10_000)))


def compare(on_head: Try, on_base: Try, steady_seconds: float) -> Comparison:
    """Take turns, so that the base always has as many tries as the head."""
    started = time.monotonic()
    failures = rounds = 0
    patience = _bounded(_RARE_TRIES)
    while not on_base():
        if failures == rounds and time.monotonic() - started >= steady_seconds:
            return Comparison.ONLY_HEAD_FAILS
        rounds += 1
        if on_head():
            failures, patience = failures + 1, _bounded(_RARE_TRIES)
            if chance_of_miss(FailureRate(failures=failures, tries=rounds), rounds) < MISS:
                return Comparison.ONLY_HEAD_FAILS
        elif next(patience, None) is None:
            return Comparison.TOO_RARE
    return Comparison.BOTH_FAIL


def measure(attempt: Try) -> FailureRate | None:
    """None if it failed every time. It has failed once before, so the rate is never zero."""
    failures = rounds = 1
    for _ in _bounded(_RARE_TRIES):
        failures, rounds = failures + attempt(), rounds + 1
        if failures == _FAILURES_MEASURED:
            break
    return FailureRate(failures=failures, tries=rounds) if failures < rounds else None


def _bounded(most: int) -> Iterator[int]:
    deadline = time.monotonic() + STEADY_SECONDS
    for number in range(most):
        yield number
        if time.monotonic() > deadline:
            return
