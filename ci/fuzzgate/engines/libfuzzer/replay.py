"""Runs files through a libFuzzer program, many in each process."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from fuzzgate.crashes.failure_types import STACK_OVERFLOW
from fuzzgate.engines.batches import in_batches
from fuzzgate.engines.child_reports import FirstReport, child_failure
from fuzzgate.engines.libfuzzer.deadlock import DeadlockWatch
from fuzzgate.engines.libfuzzer.fork_server import MOST_INPUTS, ForkServer, ForkServers
from fuzzgate.engines.libfuzzer.output import Cutoff, ReplayOutput
from fuzzgate.engines.libfuzzer.program import STARTUP_SECONDS, LibFuzzerProgram
from fuzzgate.engines.sanitizers import with_short_allocation_stacks
from fuzzgate.engines.values import Outcome
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import RSS_LIMIT, Failure, Kind
from fuzzgate.system import process
from fuzzgate.system.files import link_numbered


def replay(
    program: LibFuzzerProgram,
    inputs: Sequence[Path],
    timeout: float,
    servers: ForkServers | None = None,
) -> Iterator[Outcome]:
    return in_batches(inputs, lambda batch: _replay_batch(program, batch, timeout, servers))


def _replay_batch(
    program: LibFuzzerProgram, inputs: Sequence[Path], timeout: float, servers: ForkServers | None
) -> list[Outcome]:
    """One process: outcomes up to the first failure, and at least one."""
    inputs = inputs[:MOST_INPUTS] if servers else inputs
    run = partial(_run_files, program, inputs, timeout)
    in_fork = servers.attempt(lambda server: run(server=server)) if servers else None
    done, seconds, failure = in_fork or run()
    ran = min(len(seconds) + 1, len(inputs))
    if failure and failure.type == STACK_OVERFLOW and not failure.frames:
        # It overflowed in ASan's unwinder, which a shorter allocation stack does not use.
        again, _, named = _run_files(program, [inputs[ran - 1]], timeout, short_stacks=True)
        if named and named.type == STACK_OVERFLOW:
            done, failure = replace(done, log=again.log), named
    over_limit = done.peak_mb > program.rss_limit_mb
    failed_at_exit = failure is not None and len(seconds) == len(inputs)
    if ran > 1 and (over_limit or failed_at_exit):
        # Any of them may be the cause.
        halves = inputs[: ran // 2], inputs[ran // 2 : ran]
        return [outcome for half in halves for outcome in replay(program, half, timeout, servers)]
    if over_limit and failure is None:
        failure = _name_peak(program, inputs[0], done.peak_mb)
    outcomes = [
        Outcome(file, took, peak_mb=done.peak_mb if len(inputs) == 1 else None, alone=number == 0)
        for number, (file, took) in enumerate(zip(inputs, seconds, strict=False))
    ]
    if failure is None:
        return [*outcomes[:-1], replace(outcomes[-1], log=done.log)]
    took = done.seconds - sum(seconds[: ran - 1])
    last = Outcome(inputs[ran - 1], took, failure, done.log, done.peak_mb, alone=ran == 1)
    return [*outcomes[: ran - 1], last]


def _run_files(
    program: LibFuzzerProgram,
    inputs: Sequence[Path],
    timeout: float,
    extra: Sequence[str] = (),
    *,
    short_stacks: bool = False,
    server: ForkServer | None = None,
) -> tuple[process.Finished, list[float], Failure | None]:
    """The process with the last input's log, the time of each finished input, the failure."""
    watch, deadlock, report = program.hang_watch(timeout), DeadlockWatch(), FirstReport()
    cutoff = Cutoff(program.goes_on_after)

    def read(lines: bytes) -> None:
        lines = cutoff.before(lines)
        for reader in (output, watch, deadlock, report):
            reader.read(lines)

    def tick(pid: int) -> None:
        deadlock.tick(pid)
        if cutoff.is_reached:
            process.kill_group(pid)
        elif not deadlock.reporting:
            watch.tick(pid, output.running_for)

    with ExitStack() as stack:
        if server:
            links, command = server.load(inputs), server.command
        else:
            scratch = stack.enter_context(program.builder.scratch())
            links = link_numbered(inputs, scratch / "inputs")
            # libFuzzer's timer goes by the wall clock, and is for a target that is deaf to ours.
            backstop = math.ceil(timeout + watch.most_waited)
            command = program.running_files(links, backstop, scratch, extra)
            if short_stacks:
                command = replace(command, env=with_short_allocation_stacks(command.env))
            command = stack.enter_context(program.isolation.around(command))
        output = ReplayOutput(links[0].parent)
        done = process.run(
            command,
            timeout=STARTUP_SECONDS + timeout * len(inputs),
            memory_mb=program.rss_limit_mb if server else None,
            on_lines=read,
            on_tick=tick,
            spawn=server.spawn if server else program.spawn,
        )
    if not server:
        program.require_started(done)
    if not output.started:
        raise ToolError(
            f"the harness {done.ending} before its first input", program.legible(done.log)
        )

    def log_of(number: int, text: str) -> str:
        return program.legible(text.rpartition(f"Running: {links[number]}\n")[2])

    if (culprit := output.first_reported) is not None and culprit < len(output.seconds):
        log = log_of(culprit, report.text)
        if failure := child_failure(log, program.builder.checkout, program.runtime):
            return replace(done, log=log), output.seconds[:culprit], failure
    log = log_of(output.started - 1, cutoff.log_before(done.log))
    if done.succeeded and len(output.seconds) == len(inputs):
        return replace(done, log=log), output.seconds, None
    failure = program.failure_of(done, log)
    if watch.stopped or failure.kind is Kind.HANG:
        failure = watch.hang(failure)
        log += f"fuzzgate stopped this input: it was {failure.message}.\n"
    return replace(done, log=log), output.seconds, failure


def _name_peak(program: LibFuzzerProgram, file: Path, peak_mb: int) -> Failure:
    """libFuzzer looks at memory once a second: repeat the input until it does."""
    _, _, failure = _run_files(program, [file], 10, ["-runs=1000000"])
    return failure if failure and failure.type == RSS_LIMIT else program.peak_failure(peak_mb)
