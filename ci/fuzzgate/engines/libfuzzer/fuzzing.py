"""One fuzzing process, which ends at its deadline or at its first failure."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from fuzzgate import crashes
from fuzzgate.crashes.failure_types import EXIT
from fuzzgate.engines.libfuzzer.children import ChildWatch
from fuzzgate.engines.libfuzzer.deadlock import DeadlockWatch
from fuzzgate.engines.libfuzzer.dictionary import as_entries
from fuzzgate.engines.libfuzzer.output import FuzzOutput, stuck_seconds
from fuzzgate.engines.libfuzzer.program import STARTUP_SECONDS, LibFuzzerProgram
from fuzzgate.engines.libfuzzer.stall import HEARTBEAT_FLAG, StallWatch, without_heartbeat
from fuzzgate.engines.values import FailingInput, FuzzJob, FuzzResult, SlowStart, Watcher
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import Failure
from fuzzgate.system import process
from fuzzgate.system.files import is_empty, write_atomic

_GUESSED_LENGTHS = 4096, 1024 * 1024
_FAILURE_FILES = ("crash-", "leak-", "oom-", "timeout-")
_MUTATOR = re.compile(r"LLVMFuzzerCustom(?:Mutator|CrossOver)|fuzzer::\w+::Mutate_Custom")


def fuzz(
    program: LibFuzzerProgram,
    scratch: Path,
    job: FuzzJob,
    watcher: Watcher,
    on_tick: Callable[[], None] | None = None,
    on_lines: Callable[[bytes], None] | None = None,
) -> FuzzResult:
    artifacts = scratch / "artifacts"
    artifacts.mkdir()
    flags = _fuzz_flags(program, job, artifacts)
    command = program.command([*flags, *_corpora(job, scratch)], scratch)
    output, deadlock, children = FuzzOutput(), DeadlockWatch(), ChildWatch(program, artifacts)
    stall = StallWatch(program, job, output, has_heartbeat=HEARTBEAT_FLAG in flags)

    def read(lines: bytes) -> None:
        for reader in (output, deadlock, children, stall):
            reader.read(lines)
        if on_lines:
            on_lines(lines)

    def tick(pid: int) -> None:
        for watch in (deadlock, children, stall):
            watch.tick(pid)
        watcher.progress(output.executions, output.coverage)
        if on_tick:
            on_tick()

    with program.isolation.around(command) as isolated:
        done = process.run(
            isolated,
            # libFuzzer lets the last input finish, and notices a hang up to 50% late.
            timeout=job.seconds + 2 * job.timeout + STARTUP_SECONDS,
            on_lines=read,
            on_tick=tick,
            spawn=program.spawn,
        )
    program.require_started(done)
    log = program.legible(without_heartbeat(done.log))
    failing = children.failing_input() if children.stopped or done.succeeded else None
    failing = failing or _failing_input(program, done, log, artifacts, output)
    failing = failing and stall.explain(failing)
    if failing:
        _require_working_mutator(failing.failure, log)
        watcher.failure(failing)
    else:
        _require_proof(done, log, output)
    stuck = stuck_seconds(log) + deadlock.wasted_seconds + stall.stuck_seconds
    return FuzzResult(
        executions=output.executions,
        seconds=done.seconds,
        command=str(command),
        log=log,
        started=output.corpus_executions is not None,
        coverage=output.coverage,
        startup_seconds=output.startup_seconds,
        hang_seconds=min(stuck, done.seconds) if failing else 0,
        slow_inputs=output.slow_inputs,
    )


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


def _failing_input(
    program: LibFuzzerProgram, done: process.Finished, log: str, artifacts: Path, output: FuzzOutput
) -> FailingInput | None:
    for file in sorted(artifacts.iterdir()):
        if file.name.startswith(_FAILURE_FILES):
            failure = program.failure_of(done, log)
            # libFuzzer also takes a fork's ordinary `exit` for the target's.
            if not (done.succeeded and failure.type == EXIT):
                return FailingInput(file.read_bytes(), failure, log, file.name)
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
