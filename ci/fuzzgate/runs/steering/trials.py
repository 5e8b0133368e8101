"""Runs candidates against the clock. Whatever fails on the way goes to triage."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from fuzzgate.engines.abilities import MeasuresGains
from fuzzgate.engines.values import FailingInput, Outcome
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import Kind
from fuzzgate.runs.fuzzing import Fuzzing
from fuzzgate.steering.candidate import Candidate
from fuzzgate.steering.stretching import MAX_BYTES
from fuzzgate.store.corpus import input_name
from fuzzgate.system.stop import Deadline
from fuzzgate.triage.values import STEERING, Provenance

T = TypeVar("T")

_LEAST_RUN = 1
_LEAST_TRIED = 300
_FEW = 50
_MOST_PER_SECOND = 1500
"""Each candidate is a file, which costs more than a fast target does."""
_BYTES_PER_GAIN = 64
"""A long input slows the fuzzer down, and must add that much more."""
_LONGEST_HANG = 399
"""A longer input that outlasts our short limit is far more often just slow."""


class Trials:
    """One step of steering. When its time is up, the rest of its candidates are left out."""

    def __init__(self, fuzzing: Fuzzing, seconds: float) -> None:
        self._fuzzing = fuzzing
        self._leg = leg = fuzzing.leg
        self._timeout = leg.triage.hangs.short_timeout(1)
        self._start_seconds = leg.harness().facts.start_seconds
        # The engine's own inputs are shorter than ours, and it writes no list of their coverage.
        self._speed = min(leg.report.executions / max(1, fuzzing.used) / 2, _MOST_PER_SECOND)
        self._ends = time.monotonic() + seconds
        self.longest = min(leg.target.longest_input or MAX_BYTES, MAX_BYTES)

    @property
    def seconds_left(self) -> float:
        return max(0, self._ends - time.monotonic())

    def has_time(self, share: float = 1) -> bool:
        """For a run that may be left out. Any other gets time to start, however late it is."""
        return share * self.seconds_left > self._start_seconds

    def affordable(self, share: float = 1) -> int:
        """About how many short inputs can run in that share of the time that is left."""
        return max(_LEAST_TRIED, int(self._speed * share * self.seconds_left))

    def corpus(self) -> list[Path]:
        """The seeds and the working corpus, unless running them would take too much of the time."""
        files = [*self._leg.passing_seeds, *sorted(self._fuzzing.corpus.files())]
        return files if len(files) <= max(_FEW, self._speed * self.seconds_left / 4) else []

    def gains(
        self,
        candidates: Sequence[Candidate],
        known: Sequence[Path] = (),
        share: float = 1,
        baseline: int | None = None,
    ) -> dict[int, int]:
        """By the number of each candidate that passed: what it adds to those before it."""
        harness = self._leg.harness()
        assert isinstance(harness, MeasuresGains)
        wanted = [n for n, each in enumerate(candidates) if len(each.text) <= self.longest]
        if not wanted:
            return {}
        gains = {}
        with self._leg.builder.as_files(candidates[n].text for n in wanted) as files:
            numbers = dict(zip(files, wanted, strict=True))
            outcomes = harness.gains([*known, *files], self._timeout, baseline)
            for outcome in self.in_time(outcomes, share):
                if outcome.input not in numbers:
                    continue
                if outcome.failure:
                    self._triage(candidates[numbers[outcome.input]], outcome)
                else:
                    gains[numbers[outcome.input]] = outcome.gain
        return gains

    def keep(self, candidates: Sequence[Candidate], known: Sequence[Path]) -> dict[int, bool]:
        """Adds those with new coverage to the working corpus. Says that of each that passed."""
        return {
            number: gain > len(data := candidates[number].text) // _BYTES_PER_GAIN
            and self._fuzzing.corpus.add(data)
            for number, gain in self.gains(candidates, known).items()
        }

    def in_time(self, results: Iterator[T], share: float = 1) -> Iterator[T]:
        """The deadline ends the processes behind `results`, but none that the caller starts."""
        deadline = Deadline()
        seconds = max(share * self.seconds_left, _LEAST_RUN + 1.5 * self._start_seconds)
        deadline.set(seconds, "steering's time is up")
        try:
            while True:
                with deadline.applied():
                    result = next(results)
                yield result
        except StopIteration:
            return
        except ToolError:
            if not deadline.complaint:
                raise

    def _triage(self, candidate: Candidate, outcome: Outcome) -> None:
        assert outcome.failure
        if outcome.failure.kind is Kind.HANG and len(candidate.text) > _LONGEST_HANG:
            return
        data = self._leg.triage.replayer.as_seed(candidate.text)
        name = f"{outcome.failure.kind}-{input_name(data)}"
        provenance = Provenance(name, STEERING, self._fuzzing.elapsed, source=candidate.source)
        failing = FailingInput(data, outcome.failure, outcome.log, name)
        self._leg.triage.take(failing, provenance, self._timeout)
