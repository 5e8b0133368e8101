"""How long a fuzzer waits for one input, and how much of the time lost in that way is made up."""

import heapq
import math
import time
from collections.abc import Callable
from dataclasses import replace

from fuzzgate.engines.values import FuzzJob, FuzzResult
from fuzzgate.model.errors import ToolError
from fuzzgate.triage.hangs.timing import Hangs

SUSPECT_SECONDS = 2
"""An input that runs for longer is stopped, and timed apart."""

QUICK_SECONDS = 0.05
"""Once a hang has been met. A fuzzer may meet it again several times a second."""

GATE_MAKE_UP_SECONDS = 80
"""With the default `timeout`, a gate then ends within its budget plus 90 s."""

_MARGIN = 3
"""A limit is this many times what ordinary inputs take."""

_OUTLIERS, _HABIT_SHARE = 3, 1 / 4
"""More slow inputs than so many, which cost more than this share of the budget, are ordinary."""


class Patience:
    """For one core's jobs: `limit` each before it runs, and `review` its result."""

    def __init__(self, hangs: Hangs, timeout: int, budget: int, *, is_gate: bool) -> None:
        self._hangs = hangs
        self._timeout = timeout
        self._budget = budget
        self._is_gate = is_gate
        self._longest_delay = max(GATE_MAKE_UP_SECONDS, timeout) if is_gate else math.inf
        self._ordinary = max(hangs.seconds_of.copy().values(), default=0)
        """Seconds of the slowest input that the fuzzer cannot do without: at first, a seed."""
        self._lost = self._verifying = 0.0
        self._has_started = False
        self._false_starts = 0
        self._job_began = 0.0

    @property
    def _is_spent(self) -> bool:
        is_late = self._lost + self._verifying > self._longest_delay
        return is_late or self._lost > 2 * (self._budget + self._timeout)

    def limit(self, job: FuzzJob) -> FuzzJob:
        self._job_began = time.monotonic()
        alarms = self._hangs.false_alarms.copy()
        ordinary = self._ordinary
        if self._lost > _HABIT_SHARE * self._budget:
            slowest = heapq.nlargest(_OUTLIERS + 1, (alone for _, alone in alarms))
            ordinary = max([ordinary, *slowest[_OUTLIERS:]])
        short = min(self._timeout, max(SUSPECT_SECONDS, math.ceil(_MARGIN * ordinary)))
        if self._hangs.has_met_one() or self._hangs.has_one_on_record():
            too_low = sum(max(alarm) < SUSPECT_SECONDS for alarm in alarms)
            quick = max(QUICK_SECONDS, _MARGIN * ordinary) * 2 ** min(too_low, 10)
            return replace(job, timeout=short, quick_timeout=quick if quick < short else None)
        # An input that is quick alone may have hung on what earlier ones left behind, such as a
        # lock. Only the fuzzer can show that, by waiting.
        is_unexplained = any(SUSPECT_SECONDS <= limit > _MARGIN * alone for limit, alone in alarms)
        return replace(
            job, timeout=short if self._is_gate and not is_unexplained else self._timeout
        )

    def review(self, result: FuzzResult) -> FuzzResult:
        """With only that time in `hang_seconds` which is to be made up."""
        self._has_started |= result.started and result.executions > 0
        if result.hang_seconds and not self._has_started:
            self._false_starts += 1
            if self._false_starts == 2:
                # Any first input may be slow, as when the target sets itself up on first use.
                self._hangs.wait()
                self._ordinary = max(self._hangs.seconds_of.copy().values(), default=0)
                self._job_began = time.monotonic()
        if self._is_spent:
            return replace(result, hang_seconds=0)  # No hang stood, so these are slow inputs.
        if result.hang_seconds:
            self._lost += result.hang_seconds
            self._verifying += max(0, time.monotonic() - self._job_began - result.seconds)
        return result

    def makes_up(self, used: float, is_red_anyway: Callable[[], bool]) -> bool:
        """Whether to fuzz on after `used` seconds. Raises `ToolError` if the leg cannot pass."""
        is_spent = self._is_spent
        if used >= self._budget or (used + self._lost < self._budget and not is_spent):
            return True
        if is_spent or not self._hangs.can_time_meanwhile:
            self._hangs.wait()
        if is_red_anyway():
            return False
        if is_spent and self._hangs.has_met_one():
            raise ToolError(
                f"hangs took {self._lost + self._verifying:.0f} s, and left {used:.0f} s of "
                f"{self._budget} s for fuzzing. Fix the hang, or quarantine the target."
            )
        return True
