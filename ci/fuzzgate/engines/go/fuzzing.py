"""Runs Go's fuzzer, with the limits and the ending that it lacks."""

import re
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fuzzgate import crashes
from fuzzgate.engines.corpus_sync import CorpusSync, OutputFolder, restart_is_due
from fuzzgate.engines.go import encoding
from fuzzgate.engines.go.function import STARTUP_SECONDS, FuzzFunction
from fuzzgate.engines.go.hooks import COORDINATOR, RECOVERER
from fuzzgate.engines.go.workers import Workers
from fuzzgate.engines.limits import MemoryWatch
from fuzzgate.engines.recovered import RecoveredFailures
from fuzzgate.engines.values import FailingInput, FuzzJob, FuzzResult, Outcome, Watcher
from fuzzgate.model.errors import Interrupted, ToolError
from fuzzgate.model.failure import TIMEOUT, Failure, Kind
from fuzzgate.system import process

LONGEST_TIMEOUT = 9
"""Go's workers end themselves after 10 s on one input, and do not say why."""

_SHORTEST_TIMEOUT = 0.5
"""A worker that waits for its next batch looks like one that is stuck."""

_EXCHANGE_SECONDS = 1
_EXECUTIONS = re.compile(rb"fuzz: elapsed: \w+, execs: (\d+)")
_COVERAGE = re.compile(rb"DEBUG .*(?:total|initial coverage) bits: (\d+)")
_WARMED_UP = re.compile(rb"fuzz: elapsed: \w+, [\w ]+: \d+/(\d+) completed, now fuzzing")
_DEBUG_LINE = re.compile(r"^[\d:. -]+ DEBUG .*\n", re.MULTILINE)

Replay = Callable[[Sequence[Path], float], Iterator[Outcome]]


class FuzzRun:
    """We end it ourselves. At the end of `-fuzztime`, Go passes an input that is still running,
    and may fail with a bare `context deadline exceeded`."""

    def __init__(
        self, function: FuzzFunction, replay: Replay, job: FuzzJob, watcher: Watcher, scratch: Path
    ) -> None:
        self._function = function
        self._replay = replay
        self._job = job
        self._watcher = watcher
        self._scratch = scratch
        self._sync = CorpusSync(job)
        self._cache = scratch / "cache" / function.coordinator
        self._finds = OutputFolder(self._cache)
        self._given: dict[bytes, bytes] = {}
        """Each input as Go has it, and as it was."""
        self._recovered: dict[Path, RecoveredFailures] = {}
        """By the folder of each worker."""
        self._limit = min(max(job.quick_timeout or job.timeout, _SHORTEST_TIMEOUT), LONGEST_TIMEOUT)
        self._workers = Workers(scratch)
        self._memory = MemoryWatch(function.builder.leg.target.rss_limit_mb, signal.SIGABRT)
        self._executions = self._warm_up_executions = 0
        self._coverage: int | None = None
        self._launched = self._next_exchange = time.monotonic()
        self._fuzzing_since: float | None = None
        self._arrivals_since: float | None = None
        self._ending_since: float | None = None
        self._stuck = self._interrupted = False

    def run(self) -> FuzzResult:
        job, function = self._job, self._function
        self._stage()
        longest = job.seconds + 2 * STARTUP_SECONDS
        # Workers that share a seed would all make the same mutations.
        seed = [f"fuzzseed={job.seed}"] if job.workers == 1 else []
        recovers = job.expects_crashes and function.can_recover
        command = fuzz_command(function, self._scratch, f"{longest}s", job.workers, seed, recovers)
        (self._scratch / "failing").mkdir()
        try:
            done = process.run(command, timeout=longest, on_lines=self._read, on_tick=self._tick)
        except Interrupted:
            self._report("")
            raise
        finally:
            self._keep_finds(finished=True)
            seconds = time.monotonic() - self._launched
            for recovered in self._recovered_by_workers():
                recovered.pass_on_rest()
        function.can_recover &= not any((folder / "harmed").exists() for folder in self._recovered)
        done = replace(done, log=_DEBUG_LINE.sub("", done.log).replace(COORDINATOR, ""))
        if not self._report(done.log):
            self._require_proof(done)
        return FuzzResult(
            executions=self._executions,
            seconds=seconds,
            command=str(command),
            log=done.log,
            started=self._fuzzing_since is not None,
            corpus_executions=min(self._warm_up_executions, self._executions),
            coverage=self._coverage,
            startup_seconds=(self._fuzzing_since or self._launched) - self._launched,
            hang_seconds=self._limit if self._stuck else 0,
        )

    def _stage(self) -> None:
        """Fills Go's cache."""
        given = self._given
        given |= {self._function.encoded(data) or b"": data for data in self._sync.inputs()}
        given.pop(b"", None)
        self._cache.mkdir(parents=True)
        # From an empty corpus, Go would not say when fuzzing begins.
        for number, content in enumerate(given or [encoding.zeros(self._function.types)]):
            (self._cache / f"given-{number:08}").write_bytes(content)

    def _read(self, lines: bytes) -> None:
        self._executions = int(max(_EXECUTIONS.findall(lines), key=int, default=self._executions))
        for bits in _COVERAGE.findall(lines):
            self._coverage = int(bits)
        if warmed_up := _WARMED_UP.search(lines):
            self._fuzzing_since, self._warm_up_executions = time.monotonic(), int(warmed_up[1])

    def _tick(self, pid: int) -> None:
        now = time.monotonic()
        self._memory.tick(pid, spare_root=True)
        self._watcher.progress(self._executions, self._coverage)
        for recovered in self._recovered_by_workers():
            recovered.pass_on_new()
        if self._fuzzing_since is None or self._interrupted or self._stuck:
            return
        if now > self._next_exchange:
            self._next_exchange = now + _EXCHANGE_SECONDS
            self._keep_finds(finished=False)
            if any([*map(self._function.encoded, self._sync.arrivals())]):
                self._arrivals_since = self._arrivals_since or now
        busy_since = self._workers.busy_since()
        if now - busy_since > self._limit:
            self._stuck = self._workers.abort_slowest(pid)
        elif self._ending_since is None:
            self._ending_since = now if self._is_over(now, self._fuzzing_since) else None
        elif busy_since > self._ending_since and not self._memory.exceeded:
            self._interrupted = True
            process.send_signal(pid, signal.SIGINT)

    def _is_over(self, now: float, fuzzing_since: float) -> bool:
        fuzzed, startup = now - fuzzing_since, fuzzing_since - self._launched
        left = self._job.seconds - fuzzed
        # Go reads its corpus only as it starts.
        return left <= 0 or restart_is_due(self._arrivals_since or now, fuzzed, startup, left)

    def _keep_finds(self, *, finished: bool) -> None:
        for name, data in self._finds.take(finished=finished):
            if not name.startswith("given-") and self._function.encoded(data):
                self._sync.keep(data)

    def _recovered_by_workers(self) -> list[RecoveredFailures]:
        for folder in set((self._scratch / "failing").iterdir()) - set(self._recovered):
            self._recovered[folder] = RecoveredFailures(folder, self._watcher, self._read_recovered)
        return list(self._recovered.values())

    def _read_recovered(self, data: bytes, log: str) -> FailingInput:
        failure = self._function.failure_in(log) or crashes.exit_failure(1, log, "go")
        return FailingInput(self._as_given(data), failure, log)

    def _as_given(self, data: bytes) -> bytes:
        """Go writes an input of the corpus anew, but it is set aside by its own bytes."""
        return self._given.get(self._function.encoded(data) or b"", data)

    def _report(self, log: str) -> bool:
        files = list(self._scratch.glob(f"{self._function.coordinator}/*"))
        for file in files:
            data = self._as_given(file.read_bytes())
            failure, log = self._failure_of(file, log)
            limit = self._limit if failure.kind is Kind.HANG else None
            self._watcher.failure(FailingInput(data, failure, log, file.name, timeout=limit))
        return bool(files)

    def _failure_of(self, file: Path, log: str) -> tuple[Failure, str]:
        """Go discards what a dying worker prints, so its input is run again to see."""
        if failure := self._function.failure_in(log):
            return failure, log
        hang = Failure(Kind.HANG, TIMEOUT, f"still running after {self._limit:g} s", runtime="go")
        if self._stuck:
            return hang, log
        with suppress(Interrupted):
            again = next(self._replay([file], self._limit))
            if again.failure:
                return again.failure, again.log
        died = Failure(Kind.CRASH, "death of a fuzzing worker", runtime="go")
        return self._memory.oom(died) if self._memory.exceeded else died, log

    def _require_proof(self, done: process.Finished) -> None:
        if "no crash will be recorded" in done.log:
            problem = "a worker was killed, perhaps for lack of memory. Lower `rss_limit_mb`."
        elif not (self._interrupted and done.succeeded):
            problem = f"the fuzzer {done.ending} before it finished, and saved no failing input."
        elif not (self._coverage or any(r.reported for r in self._recovered.values())):
            problem = "the fuzzer saw no coverage. Go instruments code on amd64 and arm64 only."
        elif self._executions <= self._warm_up_executions:
            problem = "the fuzzer ran no input of its own making. Fuzz for longer."
        else:
            return
        raise ToolError(problem, done.log)


def fuzz_command(
    function: FuzzFunction,
    scratch: Path,
    fuzztime: str,
    workers: int,
    debug: Sequence[str],
    recovers: bool = False,
) -> process.Command:
    flags = [
        "-test.run=^$",
        f"-test.fuzz=^{function.coordinator}$",
        f"-test.fuzzcachedir={scratch}/cache",
        f"-test.fuzztime={fuzztime}",
        f"-test.parallel={workers}",
        # Go's minimizer accepts any failure, so a shallow bug would hide all the others.
        "-test.fuzzminimizetime=0",
    ]
    settings = [function.env["GODEBUG"], "fuzzdebug=1", *debug]
    return function.command(
        flags,
        scratch,
        GODEBUG=",".join(settings),
        FUZZGATE_GO_TYPES=" ".join(function.types),
        FUZZGATE_GO_WORKER=f"{RECOVERER if recovers else ''}{function.name}",
        FUZZGATE_GO_FAILING=f"{scratch}/failing",
    )
