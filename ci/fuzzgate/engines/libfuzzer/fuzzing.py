"""One fuzzing job, which ends at its deadline or at the first failure that it cannot get past."""

import re
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from fuzzgate import crashes
from fuzzgate.crashes.failure_types import EXIT
from fuzzgate.engines.libfuzzer.artifacts import read_artifact
from fuzzgate.engines.libfuzzer.checkpoints import Checkpoints, checkpoint_flags, checkpoints
from fuzzgate.engines.libfuzzer.dictionary import as_entries
from fuzzgate.engines.libfuzzer.output import FuzzOutput, stuck_seconds
from fuzzgate.engines.libfuzzer.program import STARTUP_SECONDS, LibFuzzerProgram
from fuzzgate.engines.libfuzzer.stall import HEARTBEAT_FLAG, StallWatch, without_heartbeat
from fuzzgate.engines.libfuzzer.watches import PeakWatch, Watches
from fuzzgate.engines.values import FailingInput, FuzzJob, FuzzResult, SlowStart, Watcher
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import Failure
from fuzzgate.system import process
from fuzzgate.system.files import is_empty, write_atomic

_GUESSED_LENGTHS = 4096, 1024 * 1024
_FAILURE_FILES = ("crash-", "leak-", "oom-", "timeout-")
_MUTATOR = re.compile(r"LLVMFuzzerCustom(?:Mutator|CrossOver)|fuzzer::\w+::Mutate_Custom")

_LONG_PAUSE_SECONDS = 0.1
"""Triage that keeps a checkpoint waiting for longer does not come out of the budget."""

_MOST_INSTANT_FAILURES = 16
"""Of forks in a row, on their first input. The checkpoint itself is then at fault."""


def fuzz(
    program: LibFuzzerProgram,
    scratch: Path,
    job: FuzzJob,
    watcher: Watcher,
    on_tick: Callable[[], None] | None = None,
    on_lines: Callable[[bytes], None] | None = None,
) -> FuzzResult:
    return _FuzzRun(program, scratch, job, watcher, on_tick, on_lines).run()


class _FuzzRun:
    def __init__(
        self,
        program: LibFuzzerProgram,
        scratch: Path,
        job: FuzzJob,
        watcher: Watcher,
        on_tick: Callable[[], None] | None,
        on_lines: Callable[[bytes], None] | None,
    ) -> None:
        self._program, self._scratch, self._job, self._watcher = program, scratch, job, watcher
        self._on_tick, self._on_lines = on_tick, on_lines
        self._artifacts = scratch / "artifacts"
        self._artifacts.mkdir()
        self._library = program.checkpoint_library() if job.expects_crashes else None
        self._flags = _fuzz_flags(program, job, self._artifacts)
        self._flags += checkpoint_flags(job.seed) if self._library else []
        self._checkpoints: Checkpoints | None = None
        self._output = FuzzOutput()
        self._watches = self._new_watches()
        self._instant_failures = 0
        self._failed_in_reloads: set[bytes] = set()
        self._paused = 0.0

    def run(self) -> FuzzResult:
        program, job, output = self._program, self._job, self._output
        command = program.command([*self._flags, *_corpora(job, self._scratch)], self._scratch)
        done = self._run(command)
        program.require_started(done)
        log = self._legible(str(self._watches.log) if self._checkpoints else done.log)
        watches, children = self._watches, self._watches.children
        failing = children.failing_input() if children.stopped or done.succeeded else None
        if failing := failing or _failing_input(program, done, log, self._artifacts, output):
            self._report(watches.explain(failing))
        else:
            _require_proof(done, log, output)
        seconds = done.seconds - self._paused
        return FuzzResult(
            executions=output.executions,
            seconds=seconds,
            command=str(command),
            log=log,
            started=output.corpus_executions is not None,
            corpus_executions=output.corpus_executions or output.executions,
            coverage=output.coverage,
            startup_seconds=output.startup_seconds,
            hang_seconds=min(stuck_seconds(log) + watches.stuck_seconds, seconds) if failing else 0,
            slow_inputs=output.slow_inputs,
        )

    def _run(self, command: process.Command) -> process.Finished:
        job = self._job
        with self._program.isolation.around(command) as isolated, ExitStack() as stack:
            if self._library:
                self._checkpoints = stack.enter_context(
                    checkpoints(
                        self._library, isolated, job.corpus, self._scratch, self._read, self._resume
                    )
                )
            return process.run(
                self._checkpoints.command if self._checkpoints else isolated,
                # libFuzzer lets the last input finish, and notices a hang up to 50% late.
                timeout=job.seconds + 2 * job.timeout + STARTUP_SECONDS,
                on_lines=self._checkpoints.read if self._checkpoints else self._read,
                on_tick=self._tick,
                spawn=self._program.spawn,
            )

    def _new_watches(self) -> Watches:
        has_heartbeat = HEARTBEAT_FLAG in self._flags
        stall = StallWatch(self._program, self._job, self._output, has_heartbeat=has_heartbeat)
        peak = PeakWatch(self._program.rss_limit_mb if self._library else 0)
        return Watches(self._program, self._artifacts, stall, peak)

    def _read(self, lines: bytes) -> None:
        self._output.read(lines)
        self._watches.read(lines)
        if self._on_lines:
            self._on_lines(lines)

    def _tick(self, pid: int) -> None:
        self._watches.tick((self._checkpoints and self._checkpoints.fuzzer) or pid)
        self._watcher.progress(self._output.executions, self._output.coverage)
        if self._on_tick:
            self._on_tick()

    def _legible(self, log: str) -> str:
        return self._program.legible(without_heartbeat(log))

    def _report(self, failing: FailingInput) -> None:
        _require_working_mutator(failing.failure, failing.log)
        self._watcher.failure(failing)

    def _resume(self, returncode: int, runs_at_checkpoint: int) -> bool:
        """Reports a dead fork's failure, if a new fork may follow. If not, the job ends with it."""
        files = _failure_files(self._artifacts)
        # After a hang, the next job gets a shorter time limit.
        if len(files) != 1 or files[0].name.startswith("timeout-") or self._watches.have_stopped_it:
            return False
        data = read_artifact(files[0])
        if self._is_bound_to_fail(data, runs_at_checkpoint):
            return False
        began, log = time.monotonic(), self._legible(str(self._watches.log))
        failure = self._program.failure_of(process.Finished(returncode, log, 0, 0), log)
        self._report(FailingInput(data, failure, log, files[0].name))
        if (pause := time.monotonic() - began) > _LONG_PAUSE_SECONDS:
            self._paused += pause
        files[0].unlink()
        self._output.go_back_to(runs_at_checkpoint)
        self._watches = self._new_watches()
        return True

    def _is_bound_to_fail(self, data: bytes, runs_at_checkpoint: int) -> bool:
        """Whether the next fork would fail as this one did, before it has fuzzed."""
        is_instant = self._output.runs <= runs_at_checkpoint + 1
        self._instant_failures = self._instant_failures + 1 if is_instant else 0
        # A file that libFuzzer cuts to its length limit is not set aside by the bytes that failed.
        is_stuck_in_reload = self._output.reloaded > 0 and data in self._failed_in_reloads
        if self._output.reloaded:
            self._failed_in_reloads.add(data)
        return is_stuck_in_reload or self._instant_failures == _MOST_INSTANT_FAILURES


def _fuzz_flags(program: LibFuzzerProgram, job: FuzzJob, artifacts: Path) -> list[str]:
    target = program.target
    dictionary = _dictionary(program, job, artifacts.with_name("words"))
    sets_reload = any(flag.startswith("-reload=") for flag in program.flags)
    return [
        *([f"-max_len={_room_for_arrivals(job)}"] if job.longest_arrival else []),
        *program.flags,
        *([f"-dict={dictionary}"] if dictionary else []),
        *([f"-max_len={target.max_len}"] if target.max_len else []),
        f"-max_total_time={job.seconds}",
        f"-timeout={job.timeout}",
        *program.memory_flags(),
        f"-seed={job.seed % 2**32 or 1}",
        "-print_final_stats=1",
        "-report_slow_units=1",
        f"-artifact_prefix={artifacts}/",
        *([HEARTBEAT_FLAG] if program.may_lose_timer and not sets_reload else []),
    ]


def _dictionary(program: LibFuzzerProgram, job: FuzzJob, file: Path) -> Path | None:
    """libFuzzer reads only the last that it is given."""
    own = program.dictionary
    if not job.words or (not own and any(flag.startswith("-dict=") for flag in program.flags)):
        return own
    file.write_bytes((own.read_bytes() if own else b"") + as_entries(job.words))
    return file


def _failure_files(artifacts: Path) -> list[Path]:
    return sorted(file for file in artifacts.iterdir() if file.name.startswith(_FAILURE_FILES))


def _failing_input(
    program: LibFuzzerProgram, done: process.Finished, log: str, artifacts: Path, output: FuzzOutput
) -> FailingInput | None:
    for file in _failure_files(artifacts):
        failure = program.failure_of(done, log)
        # libFuzzer also takes a fork's ordinary `exit` for the target's.
        if not (done.succeeded and failure.type == EXIT):
            return FailingInput(read_artifact(file), failure, log, file.name)
    # A leak found at exit, a peak in the last second or a frozen report is blamed on no input.
    if output.executions and not done.succeeded and (report := crashes.parse(log, program.runtime)):
        return FailingInput(b"", report, log)
    if output.finished and done.peak_mb > program.rss_limit_mb:
        return FailingInput(b"", program.peak_failure(done.peak_mb), log)
    return None


def _require_working_mutator(failure: Failure, log: str) -> None:
    """libFuzzer saves the last input all the same, which passes."""
    functions = [frame.function for frame in failure.frames]
    if any(map(_MUTATOR.match, functions)) and "LLVMFuzzerTestOneInput" not in functions:
        what = ": ".join(filter(None, [failure.type, failure.message]))
        raise ToolError(
            f"the custom mutator failed ({what}). No input is at fault, so there is none to "
            "replay. Fix the mutator: the log has its stack.",
            log,
        )


def _room_for_arrivals(job: FuzzJob) -> int:
    """libFuzzer guesses a length limit from its corpus as it starts, and cuts later files to it."""
    least, most = _GUESSED_LENGTHS
    sizes = [least]
    for file in (*job.corpus.iterdir(), *job.seeds.iterdir()):
        with suppress(FileNotFoundError):
            sizes.append(file.stat().st_size)
    return max(job.longest_arrival, min(most, max(sizes)))


def _corpora(job: FuzzJob, scratch: Path) -> list[Path]:
    """With no input libFuzzer starts from a line end, and a bug there would stop every job."""
    if not (is_empty(job.seeds) and is_empty(job.corpus)):
        return [job.corpus, job.seeds]
    write_atomic(scratch / "start" / "byte", bytes([job.seed % 256]))
    return [job.corpus, scratch / "start"]


def _require_proof(done: process.Finished, log: str, output: FuzzOutput) -> None:
    if not done.succeeded or not output.finished:
        raise ToolError(
            f"the fuzzer {done.ending} before it finished, and reported no failure. "
            "Look in its log for a cause: the target may call _exit, or have been killed.",
            log,
        )
    if output.coverage is None:
        raise ToolError(
            "the fuzzer saw no coverage: no instrumented branch ran, so it fuzzed blind. "
            "Instrument the code under test, and add a seed if the harness rejects every input.",
            log,
        )
    if output.executions <= (output.corpus_executions or 0):
        raise SlowStart(
            "loading the corpus took the whole budget, so nothing was fuzzed. "
            "Run `fuzzgate corpus prune`, or fuzz for longer.",
            log,
        )
