"""Batches of seeded trials, and the replay of what they find."""

import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path

from fuzzgate.engines.abilities import Parts
from fuzzgate.engines.property import PropertyTarget
from fuzzgate.engines.property.batch import SEEDS, SeededBatch
from fuzzgate.engines.property.program import Program, Trials
from fuzzgate.engines.protocol import Harness
from fuzzgate.engines.values import (
    FailingInput,
    FuzzJob,
    FuzzResult,
    HarnessFacts,
    Outcome,
    Watcher,
)
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.failure import Failure, Kind
from fuzzgate.system import pauses, process

_LOGGED_BATCHES = 5000
_HANG_PROBE_SECONDS = 1


class PropertyHarness(Harness):
    def __init__(self, builder: Builder, target: PropertyTarget) -> None:
        self._builder = builder
        self._target = target
        self._program = Program(builder, target)
        self._slowest_batch: float | None = None
        programs = [file for line in self._program.lines for file in line.files(builder)]
        self.facts = HarnessFacts("seeded trials", programs, spreads_itself=True)

    def replay(self, inputs: Sequence[Path], timeout: float) -> Iterator[Outcome]:
        for file in inputs:
            data = file.read_bytes()
            if batch := SeededBatch.from_input(data):
                got = self._program.generate(batch.seed, batch.rounds, timeout)
            else:
                got = self._program.replay(data, timeout)
            seconds, peak_mb = got.done.seconds, got.done.peak_mb
            yield Outcome(file, seconds, got.failure, got.log, peak_mb, provenance=got.provenance)

    def plain_commands(self, file: Path, outcome: Outcome) -> Sequence[process.Command]:
        return [self._program.plain_command(file)]

    def parts(self, data: bytes) -> Parts:
        return Parts([], lambda _: data) if SeededBatch.from_input(data) else Parts([data])

    def decode(self, file: Path) -> str:
        batch = SeededBatch.from_input(file.read_bytes())
        return f"the batch of {batch.rounds} trials with seed {batch.seed}" if batch else ""

    def fuzz(self, job: FuzzJob, watcher: Watcher) -> FuzzResult:
        totals = Counter(dict.fromkeys(("generated", "checked", "skipped", "failed", "batches"), 0))
        history: deque[str] = deque(maxlen=_LOGGED_BATCHES)
        started, stuck, command, last_log = time.monotonic(), 0.0, "", ""
        for seed, trials in self._batches(job):
            counts = _counts(trials)
            totals.update(counts, batches=1)
            history.append(f"seed {seed}: {', '.join(f'{n} {name}' for name, n in counts.items())}")
            command, last_log = command or trials.command, trials.log
            watcher.progress(totals["generated"], None)
            if trials.failure is None:
                self._slowest_batch = max(self._slowest_batch or 0, trials.done.seconds)
                continue
            met = time.monotonic()
            watcher.failure(self._failing_input(seed, trials, trials.failure))
            if trials.failure.kind is Kind.HANG:
                stuck = trials.done.seconds + time.monotonic() - met
                break
        seconds = time.monotonic() - started
        return FuzzResult(
            executions=totals["generated"],
            seconds=seconds,
            command=command,
            log="\n".join([*history, "", last_log]),
            started=totals["checked"] > 0,
            hang_seconds=min(stuck, seconds),
            counters=totals,
        )

    def _batches(self, job: FuzzJob) -> Iterator[tuple[int, Trials]]:
        """In the order of their seeds. A batch that has begun may finish after the deadline."""
        deadline, limit = time.monotonic() + job.seconds, float(self._target.timeout)
        if self._slowest_batch is not None:
            limit = min(limit, max(job.timeout, 3 * self._slowest_batch))
        running: deque[tuple[int, Future[Trials]]] = deque()
        seed, rounds = job.seed, self._target.rounds
        with pauses.thread_pool(job.workers) as pool:
            while running or time.monotonic() < deadline:
                while len(running) < job.workers and time.monotonic() < deadline:
                    running.append((seed, pool.submit(self._program.generate, seed, rounds, limit)))
                    seed = (seed + 1) % SEEDS
                if running:
                    oldest, trials = running.popleft()
                    yield oldest, trials.result()

    def _failing_input(self, seed: int, trials: Trials, failure: Failure) -> FailingInput:
        rounds, data = self._target.rounds, trials.result.input
        if data is None or not self._shows_alone(data, failure):
            captured = None if data is None else data.hex()
            batch = SeededBatch(seed=seed, rounds=rounds, command=trials.command, captured=captured)
            data = batch.as_input()
        provenance = {"seed": seed, "rounds": rounds, "generate": trials.command}
        return FailingInput(
            data, failure, trials.log, f"seed-{seed}", provenance | dict(trials.provenance)
        )

    def _shows_alone(self, data: bytes, failure: Failure) -> bool:
        """The last input of a batch that ran out of time or memory may be innocent."""
        if not self._program.replays:
            return False
        limit = _HANG_PROBE_SECONDS if failure.kind is Kind.HANG else self._target.timeout
        alone = self._program.replay(data, limit).failure
        return alone is not None and alone.kind is failure.kind


def _counts(trials: Trials) -> dict[str, int]:
    """A batch that did not count its own failure shows one failed trial, and no checked one."""
    counters = trials.result.counters
    if counters and (counters.failed or not trials.failure):
        return counters.model_dump(exclude={"version"})
    return {"generated": 1, "failed": 1}
