"""Checks an engine's word before it is believed, and as seldom as that allows."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fuzzgate.engines.values import FailingInput, Outcome
from fuzzgate.model.failure import Kind
from fuzzgate.triage.budget import Budget, OutOfTime
from fuzzgate.triage.collector import Collector
from fuzzgate.triage.hangs.timing import Hangs
from fuzzgate.triage.matcher import Matcher, report_key
from fuzzgate.triage.replay import PROBE_SECONDS, Replayer
from fuzzgate.triage.rerun import rerun_of_files
from fuzzgate.triage.values import Provenance, Witness

_ATTEMPTS = 3


class Verifier:
    def __init__(
        self,
        replayer: Replayer,
        matcher: Matcher,
        collector: Collector,
        hangs: Hangs,
        budget: Budget,
    ) -> None:
        self._replayer = replayer
        self._matcher = matcher
        self._collector = collector
        self._hangs = hangs
        self._budget = budget
        self._reports: Counter[Hashable] = Counter()
        self._looked_at: dict[Hashable, Witness] = {}

    def examine(self, files: Sequence[Path], describe: Callable[[Path], Provenance]) -> list[Path]:
        """Replay files from anywhere, collect the failing ones, and give back those that pass."""
        passed: list[Outcome] = []
        first_in_process = 0
        for outcome, found in self._hangs.replay_files(files, describe):
            if not (witness := found):
                passed.append(outcome)
                continue
            if not outcome.alone:
                rerun = rerun_of_files([*passed[first_in_process:], outcome], self._replayer)
                witness = self._verified(witness)[0] or replace(
                    witness, reproduces=False, provenance=replace(witness.provenance, rerun=rerun)
                )
            if path := witness.provenance.seed_path:
                self._matcher.recognize_seed(path, witness.diagnosis)
            self._collector.add(witness)
            first_in_process = len(passed)
        return [outcome.input for outcome in passed]

    def take(self, failing: FailingInput, provenance: Provenance, timeout: int) -> None:
        """Collect what a fuzzer reported under the time limit `timeout`."""
        outcome = Outcome(Path(failing.name), 0, failing.failure, failing.log)
        limit = failing.timeout or timeout
        reported = replace(
            self._replayer.witness(failing.data, outcome, provenance),
            reproduces=False,
            stopped_after=limit if failing.failure.kind is Kind.HANG else math.inf,
        )
        key = report_key(reported.diagnosis, reported.failure)
        if (earlier := self._stands_for(reported, key)) and self._collector.count(
            reported, earlier
        ):
            return
        if not self._collector.has_room_for(reported):
            self._collector.add(reported)
            return
        # Kept as it was reported, even if there is no time to verify it or the run is stopped.
        # But a moment's stall, with no stack, is no sign of another hang than the one that was met.
        is_mere_stall = reported.stopped_after < PROBE_SECONDS and not _is_telling(reported)
        witness = None if is_mere_stall else reported
        try:
            with suppress(OutOfTime), self._budget.spending():
                witness, seconds = self._verified(reported)
                if not witness:
                    witness = self._hangs.ended(reported, seconds) if reported.is_hang else reported
        finally:
            if witness:
                self._collector.add(witness)
        if witness and _is_telling(reported) and (witness.reproduces or not reported.is_hang):
            self._looked_at[key] = witness

    def _stands_for(self, reported: Witness, key: Hashable) -> Witness | None:
        """The earlier witness that a report counts towards, unless it is worth verifying."""
        self._reports[key] += 1
        earlier = self._looked_at.get(key)
        # Tried ever more rarely, or a bug that needs earlier inputs would use up its rerun's time.
        is_due = self._reports[key].bit_count() == 1
        is_doubtful = reported.stopped_after < PROBE_SECONDS or (earlier and not earlier.reproduces)
        return None if is_doubtful and is_due else earlier

    def _verified(self, reported: Witness) -> tuple[Witness | None, float]:
        """How its input fails alone, if it does, and how long the last try took."""
        attempts, timeout = (1, self._probe(reported)) if reported.is_hang else (_ATTEMPTS, None)
        for attempt in range(attempts):
            outcome = self._replayer.replay(reported.data, timeout)
            if outcome.failure:
                witness = self._replayer.witness(reported.data, outcome, reported.provenance)
                limit = reported.stopped_after
                return replace(witness, intermittent=attempt > 0, stopped_after=limit), 0
        return None, outcome.seconds

    def _probe(self, hang: Witness) -> float:
        """Seconds in which to see where it is stuck."""
        shortest = self._replayer.harness().facts.shortest_timeout
        return min(PROBE_SECONDS, max(shortest, hang.stopped_after))


def _is_telling(reported: Witness) -> bool:
    """A hang's identity only names its command, and a replay may find its stack."""
    return bool(reported.failure.frames or (reported.failure.identity and not reported.is_hang))
