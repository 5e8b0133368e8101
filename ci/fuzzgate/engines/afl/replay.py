"""Runs inputs outside the fuzzer, where the program's reports can be read."""

import os
import re
import shlex
import signal
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from fuzzgate import crashes
from fuzzgate.engines.afl import INPUT
from fuzzgate.engines.afl.program import DRIVER_PROOF, Program
from fuzzgate.engines.child_reports import child_failure, has_report
from fuzzgate.engines.libfuzzer.hangs import HangWatch
from fuzzgate.engines.limits import MemoryWatch, broken_limit, named_by_message
from fuzzgate.engines.sanitizers import sanitizer_environment, stack_trace_preload
from fuzzgate.engines.symbolizer import Symbolizer
from fuzzgate.engines.values import Outcome
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import Failure, Kind, Stack
from fuzzgate.system import machine, process
from fuzzgate.system.files import link_numbered

_BATCH = 32
_BATCH_SECONDS = 0.3
_SAMPLE_SECONDS = (0.2, 0.25, 0.3)
_PROBE_SECONDS = 1
_GRACE_SECONDS = 90
_PLACEHOLDER = re.compile(r"""(["']?)(?:@@|\{input\})\1""")
_SHELL_CANNOT_RUN = (126, 127)


class InputRunner:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._builder = program.builder
        self._script = program.target.replay
        self._has_driver = program.has_driver and not self._script
        self._symbolizer = Symbolizer.of(program.builder.workspace)
        env = self._builder.environment()
        if "AFL_PRELOAD" in env:
            env["LD_PRELOAD"] = env["AFL_PRELOAD"]
        limit = program.target.malloc_limit_mb
        self._env = sanitizer_environment(env, max_allocation_size_mb=limit)

    def replay(self, inputs: Sequence[Path], timeout: float) -> Iterator[Outcome]:
        for start in range(0, len(inputs), _BATCH):
            batch = inputs[start : start + _BATCH]
            if self._has_driver and len(batch) > 1 and self._all_pass(batch):
                yield from (Outcome(file, 0, alone=False) for file in batch)
            else:
                yield from (self._replay_one(file, timeout) for file in batch)

    def _all_pass(self, files: Sequence[Path]) -> bool:
        """A crash discards the driver's output, so a batch only shows that none of it fails."""
        with self._builder.scratch() as scratch:
            command = self.command(link_numbered(files, scratch / "inputs"))
            limit = self._program.target.rss_limit_mb
            with self._program.isolation.around(command) as isolated:
                done = process.run(isolated, timeout=_BATCH_SECONDS, memory_mb=limit)
        runnable = sum(file.stat().st_size > 0 for file in files)
        has_run_all = done.succeeded and done.log.count(DRIVER_PROOF) == runnable
        return has_run_all and not has_report(done.log)

    def _replay_one(self, file: Path, timeout: float) -> Outcome:
        outcome = self._run(file, timeout)
        if outcome.failure and not outcome.failure.readable and (env := self._env_for_stacks):
            again = self._run(file, timeout, env)
            outcome = again if again.failure and again.failure.frames else outcome
        if outcome.failure and outcome.failure.kind is Kind.HANG:
            return replace(outcome, failure=self._located(outcome.failure, file, timeout))
        return outcome

    @cached_property
    def _env_for_stacks(self) -> dict[str, str]:
        return stack_trace_preload(self._env, self._builder.cwd)

    def _located(self, hang: Failure, file: Path, timeout: float) -> Failure:
        """Without its loop, a new hang would pass for any known one."""
        env = {} if hang.frames else self._env_for_stacks
        if env and (probe := self._run(file, min(timeout, _PROBE_SECONDS), env).failure):
            # Bare offsets differ with where the timer struck.
            files = (frame.file for frame in probe.frames if frame.file)
            if probe.kind is Kind.HANG and any(map(self._builder.checkout.sources.find, files)):
                hang = replace(hang, frames=probe.frames)
        return replace(hang, samples=self._samples(file, hang.frames, env)) if hang.frames else hang

    def _samples(self, file: Path, stuck: Stack, env: Mapping[str, str]) -> tuple[Stack, ...]:
        """A sanitizer prints one stack and exits, so each further sample takes a run."""
        failures = (self._run(file, seconds, env).failure for seconds in _SAMPLE_SECONDS)
        stacks = (failure.frames for failure in failures if failure and failure.kind is Kind.HANG)
        # One that has hardly a caller in common was taken before the input reached its loop.
        callers = {frame for frame in stuck if frame.file}
        return tuple(stack for stack in stacks if 2 * len(callers & {*stack}) > len(callers))

    def _run(self, file: Path, timeout: float, env: Mapping[str, str] | None = None) -> Outcome:
        hangs = HangWatch(timeout)
        memory = MemoryWatch(self._program.target.rss_limit_mb, signal.SIGABRT)
        started = time.monotonic()

        def tick(pid: int) -> None:
            memory.tick(pid)
            # Under a shell, the stack that matters is its child's.
            stuck = [pid, *machine.family_rss_mb(pid)][-1] if self._script else pid
            hangs.tick(stuck, time.monotonic() - started)

        with self._builder.scratch() as scratch:
            command = self.command([self.copy_of(file, scratch)])
            command = replace(command, env={**command.env, **(env or {})})
            with self._program.isolation.around(command) as isolated:
                done = process.run(isolated, timeout=timeout + _GRACE_SECONDS, on_tick=tick)
        memory.peak_mb = max(memory.peak_mb, done.peak_mb)
        log = self._symbolizer.symbolize(done.log)
        failure = self._failure_of(replace(done, log=log), is_empty=not file.stat().st_size)
        if limit := broken_limit(failure or crashes.exit_failure(0, ""), hangs, memory):
            failure, log = limit, f"{log}fuzzgate stopped this input: {limit.message}.\n"
        return Outcome(file, done.seconds, failure, log, memory.peak_mb)

    def _failure_of(self, done: process.Finished, *, is_empty: bool) -> Failure | None:
        """As under the fuzzer, a program may refuse an input with any exit code."""
        code = done.returncode
        if self._script and code in _SHELL_CANNOT_RUN:
            raise ToolError(f"the `replay` command {done.ending}. Correct it.", done.log)
        if self._script and code - 128 in signal.valid_signals():
            code = 128 - code
        # A build that recovers from undefined behaviour reports it, and exits with 0.
        if (code or "runtime error:" in done.log) and (report := crashes.parse(done.log)):
            return report
        if report := child_failure(done.log, self._builder.checkout):
            return report
        ended_early = self._has_driver and not is_empty and DRIVER_PROOF not in done.log
        if code >= 0 and not ended_early and str(code) != self._env.get("AFL_CRASH_EXITCODE"):
            return None
        own_words = re.sub(r"(?m)^(?:Reading \d+ bytes from|bash: line \d+: +\d+) .*", "", done.log)
        failure = crashes.exit_failure(code, own_words)
        return named_by_message(failure) if code == -signal.SIGABRT else failure

    def command(self, files: Sequence[Path]) -> process.Command:
        if not self._script:
            return self.program_command(files)
        script, named = _PLACEHOLDER.subn(lambda _: shlex.quote(os.fspath(files[0])), self._script)
        stdin = None if named else files[0]
        return process.Command(process.shell(script), self._builder.cwd, self._env, stdin)

    def program_command(self, files: Sequence[Path]) -> process.Command:
        program, (file, *_) = self._program, files
        argv: Sequence[str | Path]
        if program.has_driver:
            argv, named = [program.binary, *files], True
        else:
            argv = [program.binary, *(word.replace(INPUT, str(file)) for word in program.arguments)]
            named = any(INPUT in word for word in program.arguments)
        return process.Command(argv, self._builder.cwd, self._env, stdin=None if named else file)

    def copy_of(self, file: Path, folder: Path) -> Path:
        """A program may change its file, and the driver misreads some names."""
        flags = self._program.flags
        suffix = f".{flags[flags.index('-e') + 1]}" if "-e" in flags[:-1] else ""
        (copy := folder / f"input{suffix}").write_bytes(file.read_bytes())
        return copy
