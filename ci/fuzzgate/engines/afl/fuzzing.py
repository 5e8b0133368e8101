"""Runs one or several instances of `afl-fuzz` as one job."""

import itertools
import re
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from contextlib import ExitStack, suppress
from enum import Enum, auto
from pathlib import Path

from fuzzgate.crashes.text import plain
from fuzzgate.engines.afl.instance import Instance
from fuzzgate.engines.afl.program import Program
from fuzzgate.engines.afl.replay import InputRunner
from fuzzgate.engines.corpus_sync import CorpusSync, restart_is_due
from fuzzgate.engines.libfuzzer.dictionary import as_entries
from fuzzgate.engines.values import FailingInput, FuzzJob, FuzzResult, Watcher
from fuzzgate.model.errors import Interrupted, ToolError
from fuzzgate.model.failure import TIMEOUT, Failure, Kind
from fuzzgate.system import pauses, process
from fuzzgate.system.files import write_atomic

HANG_SECONDS = 1
"""AFL++'s own limit. What outlasts it is timed again later, against the target's."""

SCHEDULES = ("explore", "coe", "rare", "exploit", "mmopt", "seek", "lin", "quad")
"""For the secondaries. The main instance keeps the default."""

FIRST_INPUTS = (b"\n", b"0000000000000000")
"""AFL++ cannot start from nothing, nor from an empty file."""

_POLL_SECONDS = 0.5
_ENOUGH_TO_FIND_A_PATH = 200
_ARRIVALS = "arrivals"
_CRASHES = {-signal.SIGABRT, -signal.SIGBUS, -signal.SIGFPE, -signal.SIGILL, -signal.SIGSEGV}


class TimeLimit(Enum):
    """How long AFL++ waits for one input. What takes longer is dropped, with any bug behind it.

    `-t N+` promises a measured limit with a cap of ours, but each release reads it differently:
    4.09c takes microseconds for milliseconds, 4.20c leaves hardly a margin, and all ignore it for
    one seed.
    """

    USUAL = auto()
    """`HANG_SECONDS`, since the speed of the corpus says nothing of the paths that it lacks."""
    MEASURED = auto()
    """After a hang, which would now eat the budget: AFL++ chooses from the corpus's speed."""
    PATIENT = auto()
    """The job's timeout, for a corpus that outlasts `HANG_SECONDS`, or else the user's `-t`."""


class SlowCorpus(Exception):
    """An input outlasted AFL++'s own limit as the corpus loaded, so the run must be patient."""


class FuzzRun:
    def __init__(
        self,
        program: Program,
        runner: InputRunner,
        job: FuzzJob,
        watcher: Watcher,
        scratch: Path,
        limit: TimeLimit,
    ) -> None:
        self._limit = limit
        self._met_slow_input = False
        self._program = program
        self._runner = runner
        self._job = job
        self._watcher = watcher
        self._scratch = scratch
        self._corpus_sync = CorpusSync(job)
        self._sync = scratch / "sync"
        names = ["main", *(f"secondary{number}" for number in range(1, job.workers))]
        rss_limit_mb = program.target.rss_limit_mb
        self._instances = [Instance(self._sync / name, rss_limit_mb) for name in names]
        self._reported: set[bytes] = set()
        self._finds: list[Path] = []
        self._arrivals: list[float] = []
        """When each came."""
        self._launched = time.monotonic()
        self._restarts = False
        self._hang_seconds = 0

    def run(self, *, audit_corpus: bool) -> FuzzResult:
        inherited = self._stage()
        commands = [self._command(number) for number in range(len(self._instances))]
        timeout = self._job.seconds + 2 * self._job.timeout
        try:
            with ExitStack() as folders, pauses.thread_pool(len(commands)) as pool:
                isolated = map(folders.enter_context, map(self._program.isolation.around, commands))
                pairs = zip(self._instances, list(isolated), strict=True)
                runs = [pool.submit(instance.run, command, timeout) for instance, command in pairs]
                try:
                    while wait(runs, _POLL_SECONDS).not_done:
                        self._collect(finished=False)
                        self._offer_arrivals()
                        if any(run.done() and not _ran_its_time(run.result()) for run in runs):
                            break
                finally:
                    self._stop()
        finally:
            self._collect(finished=True)
        ends = [run.result() for run in runs]
        if self._met_slow_input:
            raise SlowCorpus
        self._audit(self._finds)
        if audit_corpus:
            self._audit(inherited)
        return self._result(ends, commands[0])

    def _stop(self) -> None:
        for instance in self._instances:
            instance.stop_requested = True

    def _stage(self) -> list[Path]:
        """Copies, because AFL++ skips links. Gives those that came from the working corpus."""
        (self._scratch / "in").mkdir()
        inputs = filter(None, self._corpus_sync.inputs())
        first = [*itertools.islice(inputs, 1)] or FIRST_INPUTS
        copies: list[Path] = []
        for number, data in enumerate(itertools.chain(first, inputs)):
            copies.append(self._scratch / "in" / str(number))
            copies[-1].write_bytes(data)
        # New inputs arrive as the queue of a pretended instance. A lone one reads only a main's.
        (self._sync / _ARRIVALS / "queue").mkdir(parents=True)
        if len(self._instances) == 1:
            (self._sync / _ARRIVALS / "is_main_node").touch()
        seeds = sum(seed.stat().st_size > 0 for seed in self._job.seeds.iterdir())
        return [] if first is FIRST_INPUTS else copies[seeds:]

    def _command(self, number: int) -> process.Command:
        program, job, instance = self._program, self._job, self._instances[number]
        is_main = number == 0 and job.workers > 1
        flags = _without_schedule(program.flags) if is_main else program.flags
        target, given = program.target, {flag[:2] for flag in flags}
        dictionary = target.dictionary and program.builder.file(target.dictionary, "dict")
        defaults = {
            "-t": self._wait_seconds * 1000,
            "-p": number and SCHEDULES[(number - 1) % len(SCHEDULES)],
            "-G": target.max_len,
        }
        options = {
            "-i": self._scratch / "in",
            "-o": self._sync,
            "-M" if is_main else "-S": instance.folder.name,
            "-V": job.seconds,
            # Before 5.03a, a fixed seed makes AFL++ take every input for one of a millisecond.
            "-s": self._limit is not TimeLimit.MEASURED and job.seed + number,
            "-x": dictionary,
            **{flag: value for flag, value in defaults.items() if flag not in given},
        }
        words = [word for flag, value in options.items() if value for word in (flag, str(value))]
        if job.words:
            write_atomic(self._scratch / "words", as_entries(job.words))
            words += ["-x", f"{self._scratch}/words"]
        env = {"AFL_SYNC_TIME": "1", **instance.variables()}
        return program.under([program.afl_fuzz, *words, *flags], **env)

    def _collect(self, *, finished: bool) -> None:
        self._watcher.progress(self._total("execs_done"), self._coverage())
        for instance in self._instances:
            for name, data in instance.queue.take(finished=finished):
                if data and not re.search(r",(?:orig|sync):", name):
                    self._corpus_sync.keep(data)
                    self._finds.append(instance.folder / "queue" / name)
        for instance in self._instances:
            for name, data, is_hang in self._failures(instance, finished):
                if is_hang and self._wait_seconds:
                    self._note_hang(instance)
                if data not in self._reported:
                    self._reported.add(data)
                    try:
                        self._watcher.failure(self._failing_input(instance, name, data, is_hang))
                    except Interrupted:
                        # There is no time to verify it. The next run meets it in the corpus.
                        self._corpus_sync.keep(data)

    @property
    def _wait_seconds(self) -> int:
        """For one input; 0 if the limit is not ours."""
        if self._limit is TimeLimit.MEASURED or self._program.has_time_limit:
            return 0
        return self._job.timeout if self._limit is TimeLimit.PATIENT else HANG_SECONDS

    def _note_hang(self, instance: Instance) -> None:
        """Ends the job if the next one will have a lower limit."""
        self._hang_seconds += self._wait_seconds
        took_timeout = self._job.timeout >= self._program.target.timeout
        if instance.ready_at and (self._limit is TimeLimit.USUAL or took_timeout):
            self._restarts = True
            self._stop()

    def _failures(self, instance: Instance, finished: bool) -> Iterator[tuple[str, bytes, bool]]:
        while instance.failing_inputs:
            number, fault = instance.failing_inputs.pop(0)
            if fault == "timeout" and self._limit is not TimeLimit.PATIENT:
                self._met_slow_input = True
                self._stop()
            else:
                yield "", (self._scratch / "in" / str(number)).read_bytes(), fault == "timeout"
        for kind, outbox in instance.outboxes.items():
            for name, data in outbox.take(finished=finished):
                yield f"{instance.folder.name}/{kind}/{name}", data, kind == "hangs"

    def _failing_input(
        self, instance: Instance, name: str, data: bytes, is_hang: bool
    ) -> FailingInput:
        """AFL++ discards what the program prints, so the input is run again to see."""
        failure = Failure(Kind.CRASH, "crash under afl-fuzz", "its report was not seen")
        if is_hang:
            failure = Failure(Kind.HANG, TIMEOUT, f"still running after {HANG_SECONDS} s")
        log, timeout = f"afl-fuzz saved this input: {name}\n", HANG_SECONDS if is_hang else None
        write_atomic(self._scratch / "failing", data)
        with suppress(Interrupted):
            inputs = [self._scratch / "failing"]
            again = next(self._runner.replay(inputs, timeout or self._job.timeout))
            if again.failure:
                failure, log = again.failure, again.log
        return FailingInput(
            data, failure, log, name, {"instance": instance.folder.name}, timeout=timeout
        )

    def _audit(self, files: Sequence[Path]) -> None:
        """To AFL++, a leak, an `exit(0)` or a report that is not fatal is only a path."""
        unreported = [file for file in files if file.read_bytes() not in self._reported]
        for outcome in self._runner.replay(unreported, self._job.timeout):
            if outcome.failure:
                self._reported.add(data := outcome.input.read_bytes())
                self._watcher.failure(FailingInput(data, outcome.failure, outcome.log))

    def _offer_arrivals(self) -> None:
        """AFL++ looks for them after each cycle of its queue, and about once a minute."""
        now, main = time.monotonic(), self._instances[0]
        for data in filter(None, self._corpus_sync.arrivals()):
            file = self._sync / _ARRIVALS / "queue" / f"id:{len(self._arrivals):06}"
            write_atomic(file, data, staging=self._scratch)
            self._arrivals.append(now)
        mark = main.folder / ".synced" / _ARRIVALS
        taken = int.from_bytes(mark.read_bytes(), sys.byteorder) if mark.exists() else 0
        if main.ready_at and taken < len(self._arrivals):
            fuzzed, startup = now - main.ready_at, main.ready_at - self._launched
            if restart_is_due(self._arrivals[taken], fuzzed, startup, self._job.seconds - fuzzed):
                self._restarts = True
                self._stop()

    def _result(self, ends: Sequence[process.Finished], command: process.Command) -> FuzzResult:
        names = (instance.folder.name for instance in self._instances)
        log = "".join(f"== {name}\n{plain(end.log)}" for name, end in zip(names, ends, strict=True))
        ready_at = self._instances[0].ready_at
        if ready_at or not self._reported:
            self._require_proof(ends, log)
        seconds = max(end.seconds for end in ends)
        return FuzzResult(
            executions=self._total("execs_done"),
            seconds=seconds,
            hang_seconds=min(seconds, self._hang_seconds / len(ends)),
            command=str(command),
            log=log,
            started=ready_at is not None,
            coverage=self._coverage(),
            startup_seconds=(ready_at or self._launched) - self._launched,
        )

    def _require_proof(self, ends: Sequence[process.Finished], log: str) -> None:
        """Its exit code is 0 whatever it found, and whoever stopped it."""
        if abort := re.search(r"(?:PROGRAM ABORT|SYSTEM ERROR) : (.*)", log):
            raise ToolError(f"afl-fuzz gave up: {abort[1]}", log)
        for instance, end in zip(self._instances, ends, strict=True):
            finished = _ran_its_time(end) or (self._restarts and end.succeeded)
            if end.returncode in _CRASHES and (mutator := self._program.target.mutator):
                raise ToolError(
                    f"the custom mutator failed: afl-fuzz, which runs {mutator}, {end.ending}. "
                    "No input is at fault. Fix the mutator.",
                    log,
                )
            if not (finished and instance.stats.get("execs_done")):
                raise ToolError(f"afl-fuzz {end.ending} before its time was up.", log)
        found = self._reported or self._total("corpus_found")
        has_one_path = not found and len(self._instances[0].path_lengths) == 1
        is_sure = self._total("execs_done") > _ENOUGH_TO_FIND_A_PATH
        if has_one_path and is_sure and not self._program.has_driver:
            raise ToolError(
                "every input took the same path, so the program may not be reading them. Write "
                "`@@` in `binary` if and only if it takes a file, and add a seed that it accepts.",
                log,
            )

    def _total(self, name: str) -> int:
        return sum(instance.stats.get(name, 0) for instance in self._instances)

    def _coverage(self) -> int | None:
        return max(instance.stats.get("edges_found", 0) for instance in self._instances) or None


def _without_schedule(flags: Sequence[str]) -> list[str]:
    """Some releases, 4.09c among them, refuse most schedules for a main instance."""
    pairs = itertools.pairwise(["", *flags])
    return [flag for before, flag in pairs if before != "-p" and not flag.startswith("-p")]


def _ran_its_time(end: process.Finished) -> bool:
    return end.succeeded and "Time limit was reached" in end.log
