"""An Atheris script, imported once and forked for each replay and each fuzzing job."""

import json
import re
import shlex
import signal
import socket
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from functools import partial
from pathlib import Path

from fuzzgate import crashes
from fuzzgate.engines.abilities import Line, Reach, Trace
from fuzzgate.engines.atheris.extensions import with_sanitizer
from fuzzgate.engines.atheris.reach import PythonReach
from fuzzgate.engines.atheris.tracing import trace
from fuzzgate.engines.libfuzzer import fuzzing
from fuzzgate.engines.libfuzzer.driver import LibFuzzerHarness
from fuzzgate.engines.libfuzzer.hangs import HangWatch
from fuzzgate.engines.libfuzzer.program import STARTUP_SECONDS
from fuzzgate.engines.recovered import RecoveredFailures
from fuzzgate.engines.sanitizers import sanitizer_environment
from fuzzgate.engines.symbolizer import Symbolizer
from fuzzgate.engines.values import FailingInput, FuzzJob, FuzzResult, Watcher
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import Failure, Frame, Stack
from fuzzgate.system import process
from fuzzgate.system.forked import Forked

_LAUNCHER = Path(__file__).parent / "launcher" / "start.py"
# With debug information, its frames would pass for the program's, and change a finding's name.
_INTERPRETER = re.compile(r"/(?:libpython[^/]*|python[\d.]*|\w+_with_fuzzer\.so|atheris/[^/]+)$")
_SKIPPED = re.compile(r"fuzzgate: skipped the breakpoint at (.+):(\d+)\n")
_SAMPLE = re.compile(rb"fuzzgate: stuck at (\[\[.*\]\])\n")


class AtherisHarness(LibFuzzerHarness):
    runtime = "python"
    may_lose_timer = True

    def __init__(self, builder: Builder, python: str, script: Path) -> None:
        env = builder.environment({"PYTHONHASHSEED": "0"})
        is_sanitized = builder.leg.sanitizer != "none"
        env = with_sanitizer(builder, python, env) if is_sanitized else sanitizer_environment(env)
        env["FUZZGATE_DIR"] = str(builder.cwd)
        if builder.checkout.base_of:
            env["FUZZGATE_TODAY"] = str(builder.checkout.base_of.root)
        super().__init__(builder, [python, _LAUNCHER, script], env)
        self._start(script)

    def _start(self, script: Path) -> None:
        """Import the harness, which is also its signature check, and leave it waiting."""
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.builder.cleanup.enter_context(ours)
        with theirs, self.builder.scratch() as scratch:
            ready = scratch / "ready"
            env = {**self.env, "FUZZGATE_SERVE": f"{theirs.fileno()} {ready}"}
            isolated = self.isolation.around(process.Command(self.argv, self.builder.cwd, env))
            done = process.run(
                self.builder.cleanup.enter_context(isolated),
                timeout=STARTUP_SECONDS,
                spawn=partial(process.Spawned, pass_fds=[theirs.fileno()]),
            )
            self.builder.log += done.log
            self._note_breakpoints(done.log)
            if not ready.exists():
                raise ToolError(
                    f"{script.name} {done.ending} before it called atheris.Fuzz()", done.log
                )
            facts = json.loads(ready.read_text())
        self.builder.checkout.require_base_code(facts["modules"])
        self.modules = [self.builder.cwd / file for file in facts["modules"]]
        self.facts = replace(self.common_facts(facts["toolchain"]), source=script)
        if facts["forks"]:
            self.spawn = partial(Forked, ours, len(self.argv))

    def command(self, arguments: Sequence[str | Path], scratch: Path) -> process.Command:
        command = super().command(arguments, scratch)
        return replace(command, env={**command.env, "FUZZGATE_SCRATCH": str(scratch)})

    def require_started(self, done: process.Finished) -> None:
        super().require_started(done)
        self._note_breakpoints(done.log)

    def _note_breakpoints(self, log: str) -> None:
        for file, line in _SKIPPED.findall(log):
            if source := self.builder.checkout.sources.find(file):
                self.note(
                    f"the breakpoint() at {source.path or file}:{line} was skipped. "
                    "To stop there, add --debug to `fuzzgate repro`. Remove it before you commit."
                )

    def legible(self, log: str) -> str:
        log = re.sub(r"fuzzgate: stuck at .*\n", "", log)
        if "    #0 0x" not in log:
            return log
        return Symbolizer.of(self.builder.workspace).symbolize(log, _INTERPRETER)

    def reach(self) -> Reach:
        assert self.facts.source
        return PythonReach(self, self.facts.source)

    def trace(self, inputs: Sequence[Path], lines: Set[Line]) -> Iterator[Trace]:
        return trace(self, inputs, lines)

    def hang_watch(self, timeout: float) -> HangWatch:
        return _TraceWatch(timeout)

    def fuzz(self, job: FuzzJob, watcher: Watcher) -> FuzzResult:
        with self.builder.scratch() as scratch:
            # For the exceptions that `launcher/guard.py` catches.
            (scratch / "failing").mkdir()
            recovered = RecoveredFailures(scratch / "failing", watcher, _failing_input)
            try:
                return fuzzing.fuzz(self, scratch, job, watcher, recovered.pass_on_new)
            finally:
                recovered.pass_on_rest()

    def merge_program(self, scratch: Path) -> Sequence[str | Path]:
        wrapper = scratch / "harness"
        program = shlex.join(map(str, self.argv))
        wrapper.write_text(f'#!/bin/sh\nFUZZGATE_ARGV0="$0" exec {program} "$@"\n')
        wrapper.chmod(0o700)
        (scratch / "failing").mkdir()
        return [wrapper]


def _failing_input(data: bytes, log: str) -> FailingInput:
    failure = crashes.parse(log, "python") or crashes.exit_failure(1, log, "python")
    return FailingInput(data, failure, log)


class _TraceWatch(HangWatch):
    """Has the launcher report the lines that the stuck frames pass; see `launcher/stuck.py`."""

    def __init__(self, timeout: float) -> None:
        super().__init__(timeout)
        self._asked = False
        self._samples: list[Stack] = []

    def observe(self, pid: int) -> None:
        if not self._asked:
            self._asked = True
            process.send_signal(pid, signal.SIGURG)

    def read(self, lines: bytes) -> None:
        if b"Running: " in lines:
            self._asked, self._samples = False, []
        for sample in _SAMPLE.findall(lines) if self._asked else []:
            self._samples.append(tuple(Frame(*frame) for frame in json.loads(sample)))

    def hang(self, last_words: Failure) -> Failure:
        hang = super().hang(last_words)
        if not self._samples:
            return hang
        # The runtime's own dump spells names differently, and is cut at 100 frames.
        return replace(
            hang, frames=self._samples[0], samples=tuple(self._samples), runtime="python"
        )
