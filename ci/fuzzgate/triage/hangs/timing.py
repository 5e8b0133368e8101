"""Gives an input that was stopped on suspicion the whole limit, in the background."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from fuzzgate.engines.values import Outcome
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import Kind
from fuzzgate.model.report import HangRank, TimedHang
from fuzzgate.store.corpus import input_name
from fuzzgate.system.stop import Deadline
from fuzzgate.triage.blame import Blamer
from fuzzgate.triage.budget import Budget, OutOfTime
from fuzzgate.triage.collector import Collector
from fuzzgate.triage.hangs.shared import Cores, Loops
from fuzzgate.triage.matcher import Matcher, bug_key, route_key
from fuzzgate.triage.replay import PROBE_SECONDS, Replayer
from fuzzgate.triage.status import Blame
from fuzzgate.triage.values import Bug, Provenance, Witness

FILE_SECONDS = 5
"""For one file among many in a process. What outlasts it runs again, alone."""

_SLOW_SECONDS = 1.5
"""Well past the one second after which fuzzers commonly report a hang."""

_ASK_BASE_AFTER = 1 / 4
"""Of the limit. Most slow inputs have ended by then, and need no base. The base runs for half of
the limit, so it can still be built and answer before today's code does."""

_WAIT_FOR_SLOW = 1 / 3
"""Of the limit: how long a leg waits for further inputs of loops that have been seen to end."""

_THREADS = 64
"""They only wait; `Cores` bounds the work."""


class Hangs:
    def __init__(
        self,
        replayer: Replayer,
        blamer: Blamer | None,
        matcher: Matcher,
        collector: Collector,
        budget: Budget,
        loops: Loops,
        cores: Cores,
    ) -> None:
        self.seconds_of: dict[str, float] = {}
        """For the inputs that ran to their end, by name."""
        self.false_alarms: list[tuple[float, float]] = []
        """For each suspect that then ended: the limit that had stopped it, and its time alone."""
        self.timings: list[TimedHang] = []
        self.untimed = 0
        """Suspects that were dropped for lack of time, in loops that have been seen to end."""
        self._replayer = replayer
        self._blamer = blamer
        self._matcher = matcher
        self._collector = collector
        self._budget = budget
        self._loops = loops
        self._cores = cores
        self._leg = replayer.builder.leg
        self._slow_loops: set[str] = set()
        self._slow_inputs: set[bytes] = set()
        self._given_up: set[str] = set()
        self._slow_until = math.inf
        self._pool = ThreadPoolExecutor(_THREADS)
        self._tasks: list[Future[None]] = []
        self._end = Deadline()
        replayer.builder.cleanup.callback(self._close)

    @property
    def _timeout(self) -> int:
        return self._replayer.target.timeout

    @property
    def can_time_meanwhile(self) -> bool:
        return self._cores.spare > 0

    def short_timeout(self, at_least: int) -> int:
        """A limit at which a hang is recognized and not waited for, but slow inputs finish."""
        slowest = max(self.seconds_of.copy().values(), default=0)
        return min(self._timeout, max(at_least, math.ceil(3 * slowest)))

    def has_met_one(self) -> bool:
        """A suspect counts, unless its loop has been seen to end."""
        loops = (bug_key(bug.diagnosis) for bug in self._collector.bugs() if bug.witness.is_hang)
        return self._collector.has_ignored_a_hang or any(
            loop in self._loops.proven or loop not in self._slow_loops for loop in loops
        )

    def has_one_on_record(self) -> bool:
        return any(
            r.kind is Kind.HANG and r.status == "open" and self._leg.target_name in r.targets
            for r in self._matcher.records.values()
        )

    def needs_proof(self, bug: Bug) -> bool:
        """Unless a record vouches for it."""
        is_known = self._matcher.is_open(bug.diagnosis) and not self._matcher.unnamed_seeds(bug)
        return bug.witness.is_hang and bug.witness.reproduces and not is_known

    def needs_timing(self, bug: Bug) -> bool:
        return self.needs_proof(bug) and bug_key(bug.diagnosis) not in self._loops.proven

    def is_proven_new(self, witness: Witness) -> bool:
        return bug_key(witness.diagnosis) in self._loops.new

    def replay_files(
        self, files: Sequence[Path], describe: Callable[[Path], Provenance]
    ) -> Iterator[tuple[Outcome, Witness | None]]:
        """Each to its end, unless it is stuck in a loop that is proven."""
        limit, first_in_process = min(self._timeout, FILE_SECONDS), 0
        outcomes = self._replayer.replay_files(files, limit)
        for done, file in enumerate(files):
            outcome = next(outcomes)
            first_in_process = done if outcome.alone else first_in_process
            witness = self._witness_of(outcome, describe)
            if witness and witness.is_hang and limit < self._timeout:
                outcome, witness = self._timed_file(outcome, witness)
                if witness and witness.is_hang:
                    limit = PROBE_SECONDS
                elif witness or outcome.seconds > limit / 2 or first_in_process == done:
                    limit = min(self._timeout, max(FILE_SECONDS, math.ceil(3 * outcome.seconds)))
                else:
                    # It may hang only after the files before it.
                    again = self._replayer.replay_files(files[first_in_process : done + 1])
                    outcome = next(islice(again, done - first_in_process, None))
                    witness = self._witness_of(outcome, describe)
                outcomes = self._replayer.replay_files(files[done + 1 :], limit)
            if not witness:
                self.seconds_of[file.name] = outcome.seconds
            yield outcome, witness

    def watch(self, bug: Bug) -> None:
        """Starts timing it, if it is a suspect."""
        if self.needs_timing(bug):
            self._in_background(lambda: self._settle(bug_key(bug.diagnosis)))

    def wait(self) -> None:
        """Until each suspect is proven or dropped, and the base has answered."""
        self._slow_until = time.monotonic() + _WAIT_FOR_SLOW * self._timeout
        for bug in self._collector.bugs():
            self.watch(bug)
        try:
            with self._cores.lent_by(self._leg.name):
                for task in self._tasks:  # The list grows meanwhile.
                    task.result()
        finally:
            self._slow_until = math.inf

    def timed(self, witness: Witness) -> Witness | None:
        """Given the whole limit now, it may end in another loop, in a crash, or not fail at all."""
        with self._cores.lent_by(self._leg.name):
            return self._timed(witness)

    def ended(self, reported: Witness, seconds: float) -> Witness | None:
        """What to keep of a reported hang whose input then passed alone, in `seconds`."""
        self.false_alarms.append((reported.stopped_after, seconds))
        if reported.stopped_after >= PROBE_SECONDS:
            self.rank(reported.provenance.name, seconds)
        if reported.stopped_after < self._timeout:
            return None
        return replace(reported, reproduces=False, timed_seconds=seconds)

    def rank(self, name: str, seconds: float, *, is_real: bool = False) -> None:
        slow = HangRank.SLOW if seconds >= _SLOW_SECONDS else HangRank.BORDERLINE
        self.timings.append(
            TimedHang(
                name=name.encode(errors="replace").decode(),
                seconds=round(seconds, 2),
                rank=HangRank.REAL if is_real else slow,
            )
        )

    def _witness_of(
        self, outcome: Outcome, describe: Callable[[Path], Provenance]
    ) -> Witness | None:
        if not outcome.failure:
            return None
        data = self._replayer.as_seed(outcome.input.read_bytes())
        return self._replayer.witness(data, outcome, describe(outcome.input))

    def _timed_file(self, stopped: Outcome, suspect: Witness) -> tuple[Outcome, Witness | None]:
        """Not out of triage's budget: every seed must run to its end."""
        loop = bug_key(suspect.diagnosis)
        with self._cores.lent_by(self._leg.name), self._loops.turn(loop):
            if loop in self._loops.proven:
                return stopped, suspect
            with self._cores.one_spare():
                outcome, found = self._run(suspect, self._timeout)
        return replace(outcome, input=stopped.input), found

    def _settle(self, loop: str) -> None:
        """A slow input must not hide an endless one, so each is timed until one is proven."""
        with self._loops.turn(loop):
            try:
                while loop not in self._given_up and (suspect := self._suspect(loop)):
                    self._collector.correct(suspect, self._first_failing(suspect))
            except OutOfTime:
                self._given_up.add(loop)

    def _suspect(self, loop: str) -> Witness | None:
        bug = self._collector.bug(loop)
        return bug.witness if bug and self.needs_timing(bug) else None

    def _first_failing(self, suspect: Witness) -> Witness | None:
        """Among the inputs that have been reported by its route, also in the meantime."""
        loop = bug_key(suspect.diagnosis)
        while untried := [
            data
            for data in (suspect.data, *self._collector.alike(suspect))
            if data not in self._slow_inputs
        ]:
            if loop in self._slow_loops and not self._has_time_for_slow():
                self.untimed += len(set(untried))
                break
            if untried[0] != suspect.data:
                provenance = replace(suspect.provenance, name=f"hang-{input_name(untried[0])}")
                suspect = replace(suspect, data=untried[0], provenance=provenance)
            if found := self._timed(suspect):
                return found
            self._slow_inputs.add(suspect.data)
            self._slow_loops.add(loop)
        return None

    def _has_time_for_slow(self) -> bool:
        """They leave half of the budget to verdicts."""
        half = self._replayer.target.triage_seconds / 2
        return time.monotonic() < self._slow_until and self._budget.left > half

    def _timed(self, suspect: Witness) -> Witness | None:
        with self._cores.one_spare(), self._budget.spending():
            # Even if the whole limit does not fit, a slow input may end in what does.
            left = self._budget.left
            outcome, found = self._run(suspect, self._timeout if left > self._timeout else left / 2)
        return found or self.ended(suspect, outcome.seconds)

    def _run(self, suspect: Witness, limit: float) -> tuple[Outcome, Witness | None]:
        data, provenance = suspect.data, suspect.provenance
        with self._asking_base(suspect) as tell:
            outcome = self._replayer.replay(data, limit)
            if not outcome.failure:
                self.seconds_of[provenance.name] = outcome.seconds
                return outcome, None
            found = self._replayer.witness(data, outcome, provenance)
            if not found.is_hang:
                return outcome, found
            if limit < self._timeout:
                raise OutOfTime
            self._loops.proven.add(bug_key(found.diagnosis))
            self.rank(provenance.name, outcome.seconds, is_real=True)
            tell(found)
        return outcome, replace(found, timed_seconds=outcome.seconds)

    @contextmanager
    def _asking_base(self, suspect: Witness) -> Iterator[Callable[[Witness], None]]:
        """Beside the run on today's code, which tells of the hang if it proves one."""
        ended, proven = threading.Event(), list[Witness]()
        search = not suspect.provenance.seed_path

        def is_wanted() -> bool:
            return not ended.is_set() or any(
                route_key(hang.diagnosis) == route_key(suspect.diagnosis) for hang in proven
            )

        def ask(blamer: Blamer) -> None:
            ended.wait(_ASK_BASE_AFTER * self._timeout)
            # The judge meets the same error again, and reports it.
            with suppress(ToolError, OutOfTime):
                if is_wanted():
                    with self._cores.one_spare():
                        if is_wanted():
                            blamer.prepare(suspect, search=search)
                ended.wait()
                if is_wanted() and blamer.blame(suspect, search=search)[0] is not Blame.OLD:
                    self._loops.new.add(bug_key(suspect.diagnosis))

        if blamer := self._blamer:
            self._tasks.append(self._pool.submit(ask, blamer))
        try:
            yield proven.append
        finally:
            ended.set()

    def _in_background(self, work: Callable[[], None]) -> None:
        def until_the_end() -> None:
            with self._end.applied():
                work()

        self._tasks.append(self._pool.submit(until_the_end))

    def _close(self) -> None:
        self._end.set(0, "the leg has ended")
        with self._cores.lent_by(self._leg.name):
            self._pool.shutdown(cancel_futures=True)
