"""Step 5: make a witness small, and prove that it still shows the same bug."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import dataclass, replace

from fuzzgate.engines.abilities import ReplaysInForks
from fuzzgate.engines.values import Outcome
from fuzzgate.model.failure import RSS_LIMIT
from fuzzgate.model.report import Minimization, Shrink
from fuzzgate.triage import margins
from fuzzgate.triage.budget import OutOfTime
from fuzzgate.triage.matcher import bug_key
from fuzzgate.triage.replay import Replayer
from fuzzgate.triage.shrink import Shrinker
from fuzzgate.triage.values import Witness

DEFAULT_ATTEMPTS = 50_000
_MOST_WORKERS = 4


@dataclass(frozen=True)
class Allowance:
    seconds: float
    attempts: int = DEFAULT_ATTEMPTS
    workers: int = 1
    keeps_route: bool = False
    """Or else the witness of a new caller could shrink into that of an old one."""


def minimize(replayer: Replayer, witness: Witness, allowance: Allowance) -> Witness:
    return _Minimizer(replayer, witness, allowance).run()


class _Minimizer:
    def __init__(self, replayer: Replayer, witness: Witness, allowance: Allowance) -> None:
        self._replayer = replayer
        self._witness = self._best = witness
        self._allowance = allowance
        self._original = witness.data
        self._started = time.monotonic()
        self._attempts = 0
        self._rejected: set[int] = set()
        self._proof_timeout = replayer.target.timeout * (
            margins.WELL_PAST if witness.is_hang else 1
        )
        # A hang's two proofs take their whole limit, so that time is set aside first.
        self._reserved = 2 * self._proof_timeout if witness.is_hang else 0
        self._timeout: float = (
            replayer.harness().facts.shortest_timeout
            if witness.is_hang
            else replayer.target.timeout
        )
        self._careful = False
        # Time and memory are judged on a quiet machine. Past a few, workers mostly guess wrong.
        is_measured = margins.is_measured(witness.failure.kind)
        self._workers = 1 if is_measured else min(allowance.workers, _MOST_WORKERS)
        self._pool = ThreadPoolExecutor(self._workers)
        self._in_forks = False

    def run(self) -> Witness:
        result = Shrink.BUDGET_EXHAUSTED
        with self._pool, suppress(OutOfTime):
            result = self._minimize()
        minimization = Minimization(
            result=result,
            original_size=len(self._original),
            size=len(self._best.data),
            attempts=self._attempts,
            seconds=round(time.monotonic() - self._started, 2),
        )
        return replace(self._best, original=self._original, minimization=minimization)

    def _minimize(self) -> Shrink:
        # A smaller input cannot be shown to have the same bug as one whose log says nothing.
        if not self._witness.failure.readable:
            return Shrink.INCONCLUSIVE
        self._require_time()
        forking = self._forking_harness()
        if forking:
            self._pool.submit(forking.prepare_forks)
        if not (first := self._twice(self._original, self._timeout)):
            # A hang may reach its loop only after a while.
            self._timeout = self._replayer.target.timeout
            if not self._witness.is_hang or not (
                first := self._twice(self._original, self._timeout)
            ):
                return Shrink.INCONCLUSIVE
        if not self._witness.is_hang:
            # Cutting bytes may reach a hang, which must not cost the whole limit each time.
            self._timeout = min(self._timeout, max(1, 10 * first.seconds))
        self._in_forks = bool(forking) and self._shows_in_fork()
        if result := self._search():
            return result
        # The quick search was misled by a slow input, a fork, or an input's predecessors.
        self._careful, self._in_forks, self._timeout = True, False, self._proof_timeout
        self._rejected.clear()
        return self._search() or Shrink.INCONCLUSIVE

    def _forking_harness(self) -> ReplaysInForks | None:
        """Time and memory are not the same in a fork, so they are judged in fresh processes."""
        if margins.is_measured(self._witness.failure.kind):
            return None
        return harness if isinstance(harness := self._replayer.harness(), ReplaysInForks) else None

    def _shows_in_fork(self) -> bool:
        (outcome,) = self._replayer.replay_each([self._original], self._timeout, in_forks=True)
        return self._shows(outcome, self._original)

    def _search(self) -> Shrink | None:
        shrinker = Shrinker(self._original, self._replayer.parts(self._original), self._first_match)
        result = Shrink.BUDGET_EXHAUSTED
        with suppress(OutOfTime):
            shrinker.run()
            result = Shrink.MINIMAL
        if shrinker.best != self._original:
            if not (proof := self._twice(shrinker.best, self._proof_timeout)):
                return None
            found = self._replayer.witness(shrinker.best, proof, self._witness.provenance)
            self._best = replace(
                self._witness, data=found.data, diagnosis=found.diagnosis, log=found.log
            )
        return result

    def _first_match(self, candidates: Sequence[bytes]) -> int | None:
        """Each failing candidate ends its process, so workers take turns in the list."""
        fresh = [data for data in dict.fromkeys(candidates) if hash(data) not in self._rejected]
        numbered = [(candidates.index(data), data) for data in fresh]
        matches: list[int] = []
        shares = [numbered[worker :: self._workers] for worker in range(self._workers)]
        tries = [self._pool.submit(self._try, share, matches) for share in shares if share]
        wait(tries)
        for done in tries:
            done.result()
        return min(matches, default=None)

    def _try(self, share: Sequence[tuple[int, bytes]], matches: list[int]) -> None:
        inputs = [data for _, data in share]
        outcomes = self._replayer.replay_each(inputs, self._timeout, in_forks=self._in_forks)
        with closing(outcomes):
            for number, data in share:
                if matches and min(matches) < number:
                    return
                self._require_time()
                self._attempts += 1
                if self._shows(next(outcomes), data) and (
                    not self._careful
                    or self._shows(self._replayer.replay(data, self._timeout), data)
                ):
                    matches.append(number)
                else:
                    self._rejected.add(hash(data))

    def _twice(self, data: bytes, timeout: float) -> Outcome | None:
        for _ in range(2):
            if not self._shows(outcome := self._replayer.replay(data, timeout), data):
                return None
        return outcome

    def _shows(self, outcome: Outcome, data: bytes) -> bool:
        failure, wanted = outcome.failure, self._witness.failure
        if failure is None or (failure.kind, failure.type) != (wanted.kind, wanted.type):
            return False
        if failure.type == RSS_LIMIT and data != self._original:
            well_past = self._replayer.target.rss_limit_mb * margins.WELL_PAST
            if (outcome.peak_mb or 0) < min(well_past, 0.9 * (self._witness.peak_mb or 0)):
                return False
        now, before = self._replayer.diagnose(data, failure), self._witness.diagnosis
        is_on_route = not self._allowance.keeps_route or now.route_id == before.route_id
        return is_on_route and bug_key(now) == bug_key(before)

    def _require_time(self) -> None:
        spent = time.monotonic() - self._started + self._reserved
        if spent >= self._allowance.seconds or self._attempts >= self._allowance.attempts:
            raise OutOfTime
