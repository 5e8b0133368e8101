"""Fuzzes a leg for its whole budget, starting the engine again after each failure."""

import math
import os
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from fuzzgate.engines.values import FailingInput, FuzzJob, FuzzResult, SlowStart
from fuzzgate.model.errors import ToolError
from fuzzgate.model.events import Progressed, StageStarted
from fuzzgate.model.failure import RSS_LIMIT, Kind
from fuzzgate.model.report import CoveragePoint
from fuzzgate.model.words import counted
from fuzzgate.runs.floor import looking_early, require_own_code_ran
from fuzzgate.runs.fuzz_checks import (
    is_red_anyway,
    require_checked,
    require_survivors,
    warn_if_flat,
)
from fuzzgate.runs.leg import LegRun, Step
from fuzzgate.runs.phases import Phase
from fuzzgate.store.corpus import WorkingCorpus, input_name
from fuzzgate.system import disk, pauses
from fuzzgate.system.files import link_numbered
from fuzzgate.triage.hangs.patience import Patience
from fuzzgate.triage.rerun import rerun_of_job
from fuzzgate.triage.values import FUZZER, Provenance

_RERUN_MARGIN_SECONDS = 30
"""A rerun may be slower, also when the failure came at the very end of the budget."""

_FLOOR_LOOKED_AT = 0.8
"""Of the budget, on a spare core. By then, most failures that make it needless have shown."""

_STALLS = 3
_RESTARTS_WORTH_TELLING = 0.05
_TIMELINE_POINTS = 200
_PROGRESS_SECONDS = 0.25


def fuzz(
    budget_of: Callable[[LegRun], int],
    *,
    all_cores: bool,
    beside: Callable[["Fuzzing", int], AbstractContextManager[None]] = lambda *_: nullcontext(),
    phases: Callable[["Fuzzing", int], Iterable[Phase]],
) -> Step:
    def act(leg: LegRun) -> str:
        spreads = all_cores or leg.harness().facts.wants_all_cores
        workers = leg.run.cores_each if spreads else 1
        with leg.builder.scratch() as seeds:
            link_numbered(leg.passing_seeds, seeds)
            budget = leg.run.options.seconds or budget_of(leg)
            if (allowed := _seconds_allowed(leg)) < budget:
                budget = int(allowed)
                leg.report.notices.append(f"fuzzing was cut to {budget} s, to end in time.")
            fuzzing = Fuzzing(leg, seeds, budget, leg.run.seed)
            early = looking_early(
                leg.builder,
                leg.passing_seeds,
                after=_FLOOR_LOOKED_AT * budget,
                is_wanted=lambda: workers < leg.run.cores_each and not fuzzing.failures(),
            )
            with beside(fuzzing, budget), early as has_met_floor:
                fuzzing.run(workers, phases(fuzzing, budget))
        if not fuzzing.failures() and not has_met_floor.result():
            require_own_code_ran(leg.builder, leg.passing_seeds, leg.report.coverage)
        return _summary(leg)

    return Step("fuzz", act)


def _seconds_allowed(leg: LegRun) -> float:
    """The leg's share of `--within`, less what it has used and what a hang and triage may take."""
    run, target = leg.run, leg.target
    if run.options.within is None:
        return math.inf
    share = run.options.within / math.ceil(len(run.legs) / run.jobs)
    spent = sum(stage.seconds for stage in leg.report.stages)
    return max(1, share - spent - target.triage_seconds - 2 * target.timeout)


def _summary(leg: LegRun) -> str:
    report = leg.report
    parts = [f"{counted(report.executions, 'input')} tried in {report.fuzz_seconds:.1f} s"]
    if report.coverage is not None:
        parts.append(f"reaching {report.coverage:,} branch{'es' * (report.coverage != 1)}")
    share = report.restart_seconds / max(report.fuzz_seconds, 0.01)
    if share >= _RESTARTS_WORTH_TELLING:
        parts.append(f"with {share:.0%} of the time spent restarting the program after failures")
    if report.hang_seconds:
        parts.append(f"and {report.hang_seconds:.0f} s more spent waiting for inputs that hung")
    return ", ".join(parts + [f"{count:,} {name}" for name, count in report.counters.items()])


@dataclass
class _Loop:
    """Starts one job after another, on its own core."""

    number: int
    seed: int
    """For its next job."""
    seeds: random.Random
    patience: Patience
    meter: pauses.PauseMeter = field(default_factory=pauses.PauseMeter)
    used: float = 0
    has_fuzzed: bool = False
    paused_jobs: int = 0
    """In a row, that stood still for most of their time."""


class Fuzzing:
    """Adds to the leg's report as it goes, so that an error or a stop keeps the figures."""

    def __init__(self, leg: LegRun, seeds: Path, budget: int, seed: int) -> None:
        self.leg = leg
        self.corpus = WorkingCorpus(leg.run.checkout, leg.leg.target_name)
        self.longest_arrival = 0
        self.loading_seconds = 0.0
        """How long the engine has taken to start and to load its corpus."""
        self._seeds = seeds
        self._no_seeds = leg.builder.cleanup.enter_context(leg.builder.scratch())
        self._budget = budget
        self._allowed = _seconds_allowed(leg)
        self._seed = leg.report.seed = seed
        self._meter = pauses.PauseMeter()
        """For the time between two phases."""
        self._started = self._last_progress = self._preparing_since = time.monotonic()
        self._loops: list[_Loop] = []
        self._running: dict[int, int] = {}
        self._lock = threading.Lock()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    @property
    def used(self) -> float:
        """Seconds of the budget."""
        return max((loop.used for loop in self._loops), default=0)

    def run(self, workers: int, phases: Iterable[Phase] = (Phase(),)) -> None:
        leg, report = self.leg, self.leg.report
        loops = 1 if leg.harness().facts.spreads_itself else workers
        for number in range(loops):
            seeds = random.Random(f"{self._seed}/{number}")
            seed = seeds.getrandbits(31) + 1 if number else self._seed
            patience = Patience(
                leg.triage.hangs, leg.target.timeout, self._budget, is_gate=leg.run.name == "smoke"
            )
            self._loops.append(_Loop(number, seed, seeds, patience))
        leg.run.emit(StageStarted(leg.leg.name, "fuzz", self._budget))
        report.corpus_at_start = len(self.corpus.files())
        counted_before = Counter(report.counters)
        executed_before, failed_before = report.executions, self.failures()
        try:
            with (
                leg.run.core_use.held_by(leg.leg.name, workers),
                self._meter.applied(),
                ThreadPoolExecutor(loops) as pool,
            ):
                for phase in self._timed(iter(phases)):
                    list(pool.map(partial(self._run_phase, phase, workers // loops), self._loops))
        finally:
            report.executions += sum(self._running.values())
            used = self.elapsed if self._running else self.used
            report.fuzz_seconds = round(report.fuzz_seconds + used, 2)
            report.corpus_at_end = len(self.corpus.files())
        if (paused := max(self._meter.total, *(loop.meter.total for loop in self._loops))) >= 1:
            report.notices.append(
                f"the fuzzer stood still for {paused:.0f} s, as after SIGSTOP or "
                "Ctrl-Z. That time does not count as fuzzing."
            )
        require_checked(leg, Counter(report.counters) - counted_before)
        require_survivors(leg, report.executions - executed_before, self.failures() - failed_before)
        warn_if_flat(leg)

    def failures(self) -> int:
        return sum(bug.count for bug in self.leg.triage.bugs()) + self.leg.triage.ignored.total()

    def _clock(self) -> float:
        """Stands still while the fuzzer does."""
        return time.monotonic() - self._meter.seconds()

    def _timed(self, phases: Iterator[Phase]) -> Iterator[Phase]:
        """What it takes to prepare a phase comes out of the budget."""
        self._preparing_since = self._clock()
        for phase in phases:
            for loop in self._loops:
                loop.used += self._clock() - self._preparing_since
            yield phase
            if self.leg.cut_short or (self.elapsed >= self._allowed and self._loops[0].has_fuzzed):
                return
            self._preparing_since = self._clock()

    def spent(self) -> float:
        """Between two phases: `used`, with what preparing the next has taken so far."""
        return self.used + self._clock() - self._preparing_since

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        """Between two phases, for a build."""
        started = self._clock()
        try:
            yield
        finally:
            self._preparing_since += self._clock() - started

    def _job(self, phase: Phase, loop: _Loop, workers: int) -> FuzzJob:
        left = min(phase.until * self._budget - loop.used, self._allowed - self.elapsed)
        return FuzzJob(
            corpus=(phase.focus or self.corpus).folder,
            seeds=self._no_seeds if phase.focus else self._seeds,
            seconds=self.leg.harness().facts.job_seconds(left),
            seed=loop.seed,
            timeout=self.leg.target.timeout,
            workers=workers,
            longest_arrival=self.longest_arrival,
            words=phase.words,
            expects_crashes=self._has_met_crash(),
        )

    def _run_phase(self, phase: Phase, workers: int, loop: _Loop) -> None:
        with loop.meter.applied():
            self._run_jobs(phase, workers, loop)

    def _run_jobs(self, phase: Phase, workers: int, loop: _Loop) -> None:
        stalls, is_restart = 0, False
        while loop.used < phase.until * self._budget:
            job = loop.patience.limit(self._job(phase, loop, workers))
            watch = _JobWatch(self, loop, job, phase)
            loop.seed = loop.seeds.getrandbits(31) + 1
            try:
                result = loop.patience.review(self._fuzz(loop, job, watch))
            except SlowStart:
                if phase.until == 1 and not loop.has_fuzzed:
                    raise
                self._running.pop(loop.number, None)
                self.loading_seconds = max(self.loading_seconds, job.seconds)
                loop.used += job.seconds if loop.has_fuzzed else 0
                return
            if loop.has_fuzzed:  # To load the corpus again is not to fuzz.
                result = replace(result, executions=result.executions - result.corpus_executions)
            self._add(loop.number, len(self._loops), result, is_restart=is_restart)
            is_restart = True
            loop.used += result.seconds - result.hang_seconds
            loop.has_fuzzed |= result.started
            stalls = 0 if result.started or watch.cleared_corpus() else stalls + 1
            if loop.has_fuzzed and self.elapsed >= self._allowed:
                break
            if stalls == _STALLS:
                break
            if not loop.patience.makes_up(loop.used, partial(is_red_anyway, self.leg)):
                self.leg.cut_short = True
                break
        if stalls == _STALLS or (phase.until == 1 and not loop.has_fuzzed):
            raise ToolError(
                "it fails before fuzzing begins, as a failure on the empty input does. "
                "Fix that, or quarantine the target."
            )

    def _fuzz(self, loop: _Loop, job: FuzzJob, watch: "_JobWatch") -> FuzzResult:
        """Engines go by the wall clock, so a pause is taken off their result."""
        result = self.leg.harness().fuzz(job, watch)
        paused = watch.paused()
        seconds = max(0, result.seconds - paused)
        loop.paused_jobs = loop.paused_jobs + 1 if paused > seconds else 0
        if loop.paused_jobs == _STALLS:
            raise ToolError(
                f"the fuzzer stood still in {_STALLS} starts in a row, so it hardly fuzzed. "
                "Find what sends SIGSTOP to it or to a process of its own.",
                result.log,
            )
        hang_seconds = min(seconds, max(0, result.hang_seconds - paused))
        slow = {} if paused else result.slow_inputs
        return replace(result, seconds=seconds, hang_seconds=hang_seconds, slow_inputs=slow)

    def _has_met_crash(self) -> bool:
        """One that an input causes by itself, and at once. A restart is the cure for the rest."""
        witnesses = (bug.witness for bug in self.leg.triage.bugs())
        return bool(self.leg.triage.ignored) or any(
            w.reproduces and not w.is_hang and w.failure.type != RSS_LIMIT for w in witnesses
        )

    def _add(self, loop: int, loops: int, result: FuzzResult, *, is_restart: bool) -> None:
        report = self.leg.report
        with self._lock:
            self._running.pop(loop, None)
            report.executions += result.executions
            report.command = report.command or result.command
            self.loading_seconds = max(self.loading_seconds, result.startup_seconds)
            for name, count in result.counters.items():
                report.counters[name] = report.counters.get(name, 0) + count
            report.hang_seconds += result.hang_seconds / loops
            if is_restart:
                cost = result.startup_seconds if result.started else result.seconds
                report.restarts += 1
                report.restart_seconds = round(report.restart_seconds + cost / loops, 3)
            self._note_coverage(result.coverage)
            self.leg.triage.hangs.seconds_of.update(result.slow_inputs)
            self.leg.log = result.log

    def progress(self, loop: int, executions: int, coverage: int | None, used: float) -> None:
        with self._lock:
            self._running[loop] = executions
            self._note_coverage(coverage)
            if time.monotonic() - self._last_progress < _PROGRESS_SECONDS:
                return
            self._last_progress = time.monotonic()
            total = self.leg.report.executions + sum(self._running.values())
        left, name = max(0, self._budget - used), self.leg.leg.name
        self.leg.run.emit(
            Progressed(name, left, total, total / self.elapsed, self.leg.report.coverage)
        )

    def _note_coverage(self, coverage: int | None) -> None:
        report, timeline = self.leg.report, self.leg.report.timeline
        if coverage is None or coverage <= (report.coverage or -1):
            return
        report.coverage = coverage
        if timeline[1:] and self.elapsed - timeline[-2].seconds < self._budget / _TIMELINE_POINTS:
            timeline.pop()
        timeline.append(CoveragePoint(seconds=round(self.elapsed, 2), coverage=coverage))


class _JobWatch:
    def __init__(self, fuzzing: Fuzzing, loop: _Loop, job: FuzzJob, phase: Phase) -> None:
        self._fuzzing = fuzzing
        self._phase = phase
        self._corpus = phase.focus or fuzzing.corpus
        self._loop = loop
        self._job = job
        self._used_before = loop.used
        self._corpus_before = os.listdir(job.corpus)  # noqa: PTH208
        self._started = time.monotonic()
        self._paused_before = loop.meter.seconds()
        self._set_aside = False
        self._last_input = b""

    def paused(self) -> float:
        """Seconds of this job in which the fuzzer stood still."""
        return self._loop.meter.seconds() - self._paused_before

    def cleared_corpus(self) -> bool:
        """For a job that failed as it loaded its corpus: whether the cause is out of the way."""
        return self._set_aside or self._corpus.set_aside_beginning_with(self._last_input)

    def progress(self, executions: int, coverage: int | None) -> None:
        used = self._used_before + time.monotonic() - self._started
        self._fuzzing.progress(self._loop.number, executions, coverage, used)

    def failure(self, failing: FailingInput) -> None:
        disk.require_writable()  # Or the engine may have saved only a part of the input.
        fuzzing, leg = self._fuzzing, self._fuzzing.leg
        took = time.monotonic() - self._started
        job = replace(self._job, seconds=math.ceil(took + min(took, _RERUN_MARGIN_SECONDS)) + 1)
        seeds = [] if self._phase.focus else leg.passing_seeds
        provenance = Provenance(
            name=failing.name or f"{failing.failure.kind}-{input_name(failing.data)}",
            found_by=FUZZER,
            found_after=fuzzing.elapsed,
            details={"seed": job.seed, **failing.provenance},
            rerun=rerun_of_job(leg.builder, job, self._corpus_before, seeds),
            count=failing.count,
            source=self._phase.source_of(failing.data),
        )
        if failing.failure.kind is Kind.HANG and (paused := self.paused()):
            # The engine's timer ran on, so the input may not have had its whole time.
            limit = failing.timeout or job.timeout
            failing = replace(failing, timeout=max(limit / 2, limit - paused))
        leg.triage.take(failing, provenance, job.timeout)
        self._last_input = failing.data
        self._set_aside |= self._corpus.set_aside(failing.data)
