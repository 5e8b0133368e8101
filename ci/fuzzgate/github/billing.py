"""The minutes that GitHub bills: each job's time from start to end, rounded up by itself."""

import math
from collections.abc import Iterable, Sequence

from fuzzgate.github.matrix import Job
from fuzzgate.model.catalog import Leg
from fuzzgate.model.history import History

SETUP_SECONDS = 60
"""In a job that builds: the checkout, Python, fuzzgate, toolchains, caches and uploads."""
BUILD_SECONDS = 60
OTHER_SECONDS = 10
"""These two stand in until a night has measured the leg."""

SMALL_GATE_JOBS = ("plan", "gate")
SMALL_NIGHTLY_JOBS = ("plan", "report", "bot", "storage")
"""They build nothing, and take a minute each."""


def billed(seconds: float) -> int:
    return math.ceil(seconds / 60)


class Overhead:
    """What jobs take beside their fuzzing."""

    def __init__(self, history: History) -> None:
        self._known = history.legs

    def seconds(self, job: Job, sharers: Sequence[Leg] = ()) -> int:
        """`sharers` have the same build, and one of them may be the leg that paid for it."""
        dearest = max(self._builds([*job.legs, *sharers]), default=BUILD_SECONDS)
        others = (self._known[leg.name].other_seconds for leg in job.legs if self._is_timed(leg))
        untimed = sum(not self._is_timed(leg) for leg in job.legs)
        build = max(dearest, sum(self._builds(job.legs)))
        return SETUP_SECONDS + build + sum(filter(None, others)) + untimed * OTHER_SECONDS

    def _is_timed(self, leg: Leg) -> bool:
        return leg.name in self._known and self._known[leg.name].build_seconds is not None

    def _builds(self, legs: Iterable[Leg]) -> list[int]:
        return [self._known[leg.name].build_seconds or 0 for leg in legs if self._is_timed(leg)]


def corpus_minutes(overheads: Iterable[tuple[Job, int]]) -> int:
    """A group's corpus job builds and replays all that the first shards of its jobs did."""
    groups: dict[str, int] = {}
    for job, seconds in overheads:
        if job.shard == 1:
            groups[job.group] = groups.get(job.group, SETUP_SECONDS) + seconds - SETUP_SECONDS
    return sum(map(billed, groups.values()))
