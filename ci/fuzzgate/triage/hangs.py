"""What is particular to hangs: each proof costs the whole time limit, and needs a quiet machine."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fuzzgate.engines.values import Outcome
from fuzzgate.model.failure import Kind
from fuzzgate.model.report import HangRank, TimedHang
from fuzzgate.triage.budget import Budget, OutOfTime
from fuzzgate.triage.collector import Collector
from fuzzgate.triage.matcher import bug_key
from fuzzgate.triage.replay import PROBE_SECONDS, Replayer
from fuzzgate.triage.values import FUZZER, Bug, Provenance, Witness

_SLOW_SECONDS = 1.5
"""Well past the one second after which fuzzers commonly report a hang."""


def is_untimed(bug: Bug) -> bool:
    return bug.witness.is_hang and bug.witness.reproduces and bug.witness.timed_seconds is None


class Hangs:
    def __init__(self, replayer: Replayer, collector: Collector, budget: Budget) -> None:
        self.seconds_of: dict[str, float] = {}
        """For the inputs that ran to their end, by name."""
        self.suspects: dict[str, bytes] = {}
        """Inputs that an engine called hangs, but that have also been seen to finish."""
        self.timings: list[TimedHang] = []
        self._replayer = replayer
        self._collector = collector
        self._budget = budget
        self._timeout = replayer.target.timeout

    def short_timeout(self, at_least: int) -> int:
        """A limit at which a hang is recognized and not waited for, but slow inputs finish."""
        slowest = max(self.seconds_of.copy().values(), default=0)
        return min(self._timeout, max(at_least, math.ceil(3 * slowest)))

    def replay_files(self, files: Sequence[Path]) -> Iterator[Outcome]:
        """After one hang, more inputs stuck in the same loop do not each cost the whole limit."""
        proven: set[str] = set()
        outcomes = self._replayer.replay_files(files)
        for done in range(1, len(files) + 1):
            outcome = next(outcomes)
            if proven and (loop := self._loop_of(outcome)) and loop not in proven:
                (outcome,) = self._replayer.replay_files([outcome.input])
            if (loop := self._loop_of(outcome)) and self._timeout > PROBE_SECONDS:
                if not proven:
                    outcomes = self._replayer.replay_files(files[done:], PROBE_SECONDS)
                proven.add(loop)
            if not outcome.failure:
                self.seconds_of[outcome.input.name] = outcome.seconds
            yield outcome

    def unverified(self, reported: Witness, seconds: float) -> Witness | None:
        """What to keep of a report whose input then passed, in `seconds`."""
        if not reported.is_hang:
            return reported
        if reported.past_limit:
            return replace(reported, timed_seconds=seconds)
        self.suspects[reported.provenance.name] = reported.data
        return None

    def time(self, bugs: Sequence[Bug]) -> None:
        """Call while nothing else runs, so that load is not called a bug."""
        for bug in bugs:
            with suppress(OutOfTime):
                for witness in (witness for witness in bug.witnesses if witness.reproduces):
                    timed = self.timed(witness)
                    self._collector.correct(witness, timed)
                    if timed and timed.reproduces and timed.is_hang:
                        break
        # Suspects only inform, so they leave half of the budget to verdicts.
        reserve = max(self._budget.left / 2, self._timeout)
        with suppress(OutOfTime):
            for name in list(self.suspects):
                with self._budget.spending(reserve):
                    found = self._run(self.suspects.pop(name), Provenance(name, FUZZER))
                if found:
                    self._collector.add(found)

    def timed(self, witness: Witness) -> Witness | None:
        """Given the whole limit, it may end in another loop, in a crash, or not fail at all."""
        with self._budget.spending(self._timeout):
            found = self._run(witness.data, witness.provenance)
        if found or not witness.past_limit:
            return found
        seconds = self.seconds_of[witness.provenance.name]
        return replace(witness, reproduces=False, timed_seconds=seconds)

    def _run(self, data: bytes, provenance: Provenance) -> Witness | None:
        outcome = self._replayer.replay(data)
        found = self._replayer.witness(data, outcome, provenance) if outcome.failure else None
        if found and not found.is_hang:
            return found
        slow = HangRank.SLOW if outcome.seconds >= _SLOW_SECONDS else HangRank.BORDERLINE
        name, seconds = provenance.name.encode(errors="replace").decode(), round(outcome.seconds, 2)
        self.timings.append(
            TimedHang(name=name, seconds=seconds, rank=HangRank.REAL if found else slow)
        )
        if found:
            return replace(found, timed_seconds=outcome.seconds)
        self.seconds_of[provenance.name] = outcome.seconds
        return None

    def _loop_of(self, outcome: Outcome) -> str | None:
        if outcome.failure and outcome.failure.kind is Kind.HANG:
            return bug_key(self._replayer.diagnose(b"", outcome.failure))
        return None
