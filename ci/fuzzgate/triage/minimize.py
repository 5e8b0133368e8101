"""Makes a failing input small, and proves that it still shows the same bug."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from fuzzgate.engines.abilities import (
    Parts,
    SplitsInputs,
)
from fuzzgate.engines.values import Outcome
from fuzzgate.model.failure import RSS_LIMIT, Kind
from fuzzgate.model.report import Minimization, Shrink
from fuzzgate.triage import margins
from fuzzgate.triage.budget import OutOfTime
from fuzzgate.triage.case import Case
from fuzzgate.triage.desk import Desk, diagnose
from fuzzgate.triage.shrink import Shrinker

DEFAULT_ATTEMPTS = 50_000
_MOST_WORKERS = 4


@dataclass(frozen=True)
class Allowance:
    seconds: float
    attempts: int = DEFAULT_ATTEMPTS
    workers: int = 1


def minimize(desk: Desk, case: Case, allowance: Allowance) -> None:
    """Sets the case's `minimization`, and `minimized` if it has a proven smaller input."""
    _Minimizer(desk, case, allowance).run()


class _Minimizer:
    def __init__(self, desk: Desk, case: Case, allowance: Allowance) -> None:
        self._desk = desk
        self._case = case
        self._allowance = allowance
        self._original = case.inputs[0]
        self._started = time.monotonic()
        self._attempts = 0
        self._rejected: set[int] = set()
        self._proof_timeout = desk.target.timeout * (margins.WELL_PAST if case.is_hang else 1)
        # A hang's two proofs take their whole limit, so that time is set aside first.
        self._reserved = 2 * self._proof_timeout if case.is_hang else 0
        self._timeout: float = (
            desk.harness.facts.shortest_timeout if case.is_hang else desk.target.timeout
        )
        self._careful = False
        # Time and memory are judged on a quiet machine. Past a few, workers mostly guess wrong.
        is_measured = case.failure.kind in (Kind.HANG, Kind.OOM)
        self._workers = 1 if is_measured else min(allowance.workers, _MOST_WORKERS)

    def run(self) -> None:
        result = Shrink.BUDGET_EXHAUSTED
        with suppress(OutOfTime):
            result = self._minimize()
        self._case.minimization = Minimization(
            result=result,
            original_size=len(self._original),
            size=len(self._case.smallest),
            attempts=self._attempts,
            seconds=round(time.monotonic() - self._started, 2),
        )

    def _minimize(self) -> Shrink:
        # A smaller input cannot be shown to have the same bug as one whose log says nothing.
        if not self._case.failure.readable:
            return Shrink.INCONCLUSIVE
        self._require_time()
        if not (first := self._twice(self._original, self._timeout)):
            # A hang may reach its loop only after a while.
            self._timeout = self._desk.target.timeout
            if not self._case.is_hang or not (first := self._twice(self._original, self._timeout)):
                return Shrink.INCONCLUSIVE
        if not self._case.is_hang:
            # Cutting bytes may reach a hang, which must not cost the whole limit each time.
            self._timeout = min(self._timeout, max(1, 10 * first.seconds))
        if result := self._search():
            return result
        # The quick search was misled by a slow input, or by one that needs its predecessors.
        self._careful, self._timeout = True, self._proof_timeout
        self._rejected.clear()
        return self._search() or Shrink.INCONCLUSIVE

    def _search(self) -> Shrink | None:
        harness, data = self._desk.harness, self._original
        parts = harness.parts(data) if isinstance(harness, SplitsInputs) else Parts([data])
        shrinker = Shrinker(self._original, parts, self._first_match)
        result = Shrink.BUDGET_EXHAUSTED
        with suppress(OutOfTime):
            shrinker.run()
            result = Shrink.MINIMAL
        if shrinker.best != self._original:
            if not (proof := self._twice(shrinker.best, self._proof_timeout)):
                return None
            self._case.minimized, self._case.log = shrinker.best, proof.log
            assert proof.failure
            self._case.diagnosis = diagnose(self._desk.builder, proof.failure, shrinker.best)
        return result

    def _first_match(self, candidates: Sequence[bytes]) -> int | None:
        """Each failing candidate ends its process, so workers take turns in the list."""
        fresh = [data for data in dict.fromkeys(candidates) if hash(data) not in self._rejected]
        numbered = [(candidates.index(data), data) for data in fresh]
        matches: list[int] = []
        shares = [numbered[worker :: self._workers] for worker in range(self._workers)]
        with ThreadPoolExecutor(self._workers) as pool:
            list(pool.map(lambda share: self._try(share, matches), filter(None, shares)))
        return min(matches, default=None)

    def _try(self, share: Sequence[tuple[int, bytes]], matches: list[int]) -> None:
        with self._desk.builder.scratch() as scratch:
            for number, data in share:
                (scratch / str(number)).write_bytes(data)
            files = [scratch / str(number) for number, _ in share]
            outcomes = self._desk.harness.replay(files, self._timeout)
            for number, data in share:
                if matches and min(matches) < number:
                    return
                self._require_time()
                self._attempts += 1
                if self._shows(next(outcomes), data) and (
                    not self._careful or self._shows(self._desk.replay(data, self._timeout), data)
                ):
                    matches.append(number)
                else:
                    self._rejected.add(hash(data))

    def _twice(self, data: bytes, timeout: float) -> Outcome | None:
        for _ in range(2):
            if not self._shows(outcome := self._desk.replay(data, timeout), data):
                return None
        return outcome

    def _shows(self, outcome: Outcome, data: bytes) -> bool:
        failure, wanted = outcome.failure, self._case.failure
        if failure is None or (failure.kind, failure.type) != (wanted.kind, wanted.type):
            return False
        if failure.type == RSS_LIMIT and data != self._original:
            well_past = self._desk.target.rss_limit_mb * margins.WELL_PAST
            if (outcome.peak_mb or 0) < min(well_past, 0.9 * (self._case.peak_mb or 0)):
                return False
        signature = diagnose(self._desk.builder, failure, data).signature
        return signature.id == self._case.diagnosis.signature.id

    def _require_time(self) -> None:
        spent = time.monotonic() - self._started + self._reserved
        if spent >= self._allowance.seconds or self._attempts >= self._allowance.attempts:
            raise OutOfTime
