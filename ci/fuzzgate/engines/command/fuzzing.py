"""One job: numbered mutants, judged by a worker on each core, and read back in their order.

So which input first shows a bug depends on the seed, and not on the cores or their speed.
"""

import itertools
import time
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from fuzzgate.engines.command.mutate import Mutator
from fuzzgate.engines.command.oracle import (
    CLEAN,
    CONTAINED,
    FAILED,
    FLAKY,
    SKIPPED,
    Judgement,
    Oracle,
)
from fuzzgate.engines.values import FailingInput, FuzzJob, FuzzResult, Watcher
from fuzzgate.model.failure import Failure, Kind
from fuzzgate.system.workers import Worker

_BLOCK_SECONDS = 0.05
_BLOCKS_AHEAD = 6
_CORPUS_POLL_SECONDS = 5
_SLOW_SECONDS = 1
_TELLING_FRAMES = 16


@dataclass(frozen=True)
class Block:
    numbers: range
    deadline: float
    """On the monotonic clock, which all processes share."""


@dataclass
class Tally:
    results: Counter[str] = field(default_factory=Counter)
    failures: list[tuple[int, Judgement]] = field(default_factory=list)
    slow: dict[str, float] = field(default_factory=dict)
    seconds: float = 0


@dataclass(frozen=True)
class Tester:
    """The part that runs in a worker."""

    oracle: Oracle
    mutator: Mutator
    folder: Path
    timeout: float

    def __call__(self, block: Block) -> Tally:
        self.oracle.runner.take_over_process(reads_stdout=self.oracle.reads_stdout)
        tally, started = Tally(), time.monotonic()
        # All at once: between two processes the caches are cold, and it takes four times as long.
        inputs = [self.mutator.mutant(number).data for number in block.numbers]
        for number, data in zip(block.numbers, inputs, strict=True):
            if number > 1 and time.monotonic() > block.deadline:
                break
            judged = self.oracle.judge(data, self.folder, self.timeout)
            tally.results[judged.result] += 1
            if judged.failure:
                tally.failures.append((number, judged))
                if judged.failure.kind is Kind.HANG:
                    break
            elif judged.seconds > _SLOW_SECONDS:
                tally.slow[f"execution {number}"] = judged.seconds
        tally.seconds = time.monotonic() - started
        return tally


class FuzzRun:
    def __init__(
        self,
        oracle: Oracle,
        mutator: Mutator,
        job: FuzzJob,
        watcher: Watcher,
        confirm: Callable[[bytes], Judgement],
    ) -> None:
        self._oracle = oracle
        self._mutator = mutator
        self._job = job
        self._watcher = watcher
        self._confirm = confirm
        self._total = Tally()
        self._firsts: dict[Hashable, FailingInput] = {}
        self._repeats: Counter[Hashable] = Counter()

    def run(self, scratch: Path) -> FuzzResult:
        with ExitStack() as stack:
            workers = [
                stack.enter_context(Worker[Block, Tally]()) for _ in range(self._job.workers)
            ]
            for number, worker in enumerate(workers):
                folder = scratch / str(number)
                folder.mkdir()
                worker.set_handler(Tester(self._oracle, self._mutator, folder, self._job.timeout))
            started = time.monotonic()
            hang = self._read_until_hang(self._tallies(workers, started + self._job.seconds))
            seconds = time.monotonic() - started
        if hang:
            self._watcher.failure(self._failing_input(*hang))
        for key, count in self._repeats.items():
            self._watcher.failure(replace(self._firsts[key], count=count))
        return self._result(seconds, min(seconds, hang[1].seconds) if hang else 0)

    def _tallies(self, workers: Sequence[Worker[Block, Tally]], deadline: float) -> Iterator[Tally]:
        asked: deque[Worker[Block, Tally]] = deque()
        turns, start = itertools.cycle(workers), 1
        while True:
            while len(asked) < _BLOCKS_AHEAD * len(workers) and time.monotonic() < deadline:
                pace = self._total.results.total() / (self._total.seconds or 1)
                numbers = range(start, start + max(1, int(pace * _BLOCK_SECONDS)))
                asked.append(next(turns))
                asked[-1].ask(Block(numbers, deadline))
                start = numbers.stop
            if not asked:
                return
            yield asked.popleft().answer()

    def _read_until_hang(self, tallies: Iterator[Tally]) -> tuple[int, Judgement] | None:
        """A hang ends the job, for the next to have a lower limit. So do new corpus files."""
        total, corpus = self._total, self._job.corpus
        listed, looked = set(corpus.iterdir()), time.monotonic()
        for tally in tallies:
            total.results += tally.results
            total.slow |= tally.slow
            total.seconds += tally.seconds
            self._watcher.progress(total.results.total(), None)
            for number, judged in tally.failures:
                if judged.failure and judged.failure.kind is Kind.HANG:
                    return number, judged
                self._follow(number, judged)
            if time.monotonic() - looked > _CORPUS_POLL_SECONDS:
                looked = time.monotonic()
                if set(corpus.iterdir()) - listed:
                    break
        return None

    def _follow(self, number: int, judged: Judgement) -> None:
        """Once an input shows a failure twice, those that fail like it are only counted."""
        key = _bucket(judged.failure)
        if key in self._firsts:
            self._repeats[key] += 1
            return
        again = (
            judged if judged.result == FLAKY else self._confirm(self._mutator.mutant(number).data)
        )
        confirmed = again.failure and judged.failure and again.failure.type == judged.failure.type
        if judged.lacks_stack and again.failure and again.failure.frames:
            # Only a traced stack tells such deaths apart, so each of them is run again.
            confirmed, key = True, _bucket(again.failure)
            if key in self._firsts:
                self._repeats[key] += 1
                return
        failing = self._failing_input(number, again if confirmed else judged)
        if confirmed:
            self._firsts[key] = failing
        self._watcher.failure(failing)

    def _failing_input(self, number: int, judged: Judgement) -> FailingInput:
        assert judged.failure
        mutant = self._mutator.mutant(number)
        provenance = {"execution": number, **mutant.recipe(), **judged.provenance}
        return FailingInput(mutant.data, judged.failure, judged.log, provenance=provenance)

    def _result(self, seconds: float, hang_seconds: float) -> FuzzResult:
        results = self._total.results
        checked = results[CLEAN] + results[CONTAINED]
        counters = {"checked": checked, CLEAN: results[CLEAN], CONTAINED: results[CONTAINED]}
        counters |= {name: results[name] for name in (SKIPPED, FLAKY, FAILED) if results[name]}
        commands = "; ".join(line.written for line in self._oracle.lines)
        figures = "".join(f"{name}: {count}\n" for name, count in counters.items())
        return FuzzResult(
            executions=results.total(),
            seconds=seconds,
            command=commands,
            log=f"commands: {commands}\nseed: {self._job.seed}\n{figures}",
            hang_seconds=hang_seconds,
            counters=counters,
            slow_inputs=self._total.slow,
        )


def _bucket(failure: Failure | None) -> Hashable:
    """Finer than a signature, and needs neither symbols nor source."""
    if failure is None:
        return None
    inner = _bucket(failure.cause or failure.context)
    return failure.type, failure.identity, frozenset(failure.frames[:_TELLING_FRAMES]), inner
