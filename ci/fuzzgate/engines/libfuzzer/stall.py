"""Stops a fuzzing process that is stuck although libFuzzer's timer is silent.

That timer counts whole seconds. It is also SIGALRM, which the code under test may handle, block or
reset.
"""

import re
import time
from dataclasses import replace

from fuzzgate.engines.libfuzzer.hangs import HangWatch
from fuzzgate.engines.libfuzzer.output import FuzzOutput
from fuzzgate.engines.libfuzzer.program import STARTUP_SECONDS, LibFuzzerProgram
from fuzzgate.engines.libfuzzer.run_counter import RunCounter
from fuzzgate.engines.values import FailingInput, FuzzJob

HEARTBEAT_FLAG = "-verbosity=2"
"""libFuzzer then says each second, between two inputs, that it looked for new files."""

_SLACK_SECONDS = 6
"""It looks after at most five inputs, and its timer speaks up for those that take a second."""

_ALIVE = re.compile(rb"Reload: read \d+ new units|AlarmCallback \d|#\d+\t")
_ENDING = re.compile(rb"Done \d+ runs in |==\d+== ?(?:ERROR|WARNING): ")
_CHATTER = re.compile(
    r"(?:Flag: verbosity 2|Reload: read \d+ new .*|AlarmCallback \d+|Written \d+ bytes to .*)\n"
)


class StallWatch:
    def __init__(
        self, program: LibFuzzerProgram, job: FuzzJob, output: FuzzOutput, *, has_heartbeat: bool
    ) -> None:
        self.hangs = HangWatch(job.timeout)
        is_quick = job.quick_timeout and program.may_lose_timer
        self._quick = HangWatch(job.quick_timeout or 0, job.timeout) if is_quick else None
        self._counter = RunCounter(program.builder.workspace)
        self._output = output
        self.stuck_seconds = 0.0
        self._is_watching = has_heartbeat
        self._slack: float = STARTUP_SECONDS
        self._last_sign = time.monotonic()

    def read(self, lines: bytes) -> None:
        if self.hangs.stopped:
            return
        if self._output.corpus_executions is not None:
            # libFuzzer's own timer, which fires up to 50% late, is to come first.
            self._slack = self.hangs.timeout / 2 + _SLACK_SECONDS
        if _ALIVE.search(lines):
            self._last_sign = time.monotonic()
        if _ENDING.search(lines):
            self._last_sign = time.monotonic() + STARTUP_SECONDS

    def tick(self, pid: int) -> None:
        silent_for = time.monotonic() - self._last_sign
        loaded = self._output.corpus_executions
        # The last sign lies ahead once a report has begun, which takes its time.
        if self._quick and loaded and (silent_for >= 0 or self._quick.stopped):
            running_for = self._counter.running_for(pid, loaded)
            self._quick.tick(pid, running_for)
            if self._quick.stopped:
                self.hangs = self._quick
                self.stuck_seconds = max(self.stuck_seconds, running_for)
                return
        if self._is_watching:
            self.hangs.tick(pid, silent_for - self._slack)
            self.stuck_seconds = silent_for if self.hangs.stopped else 0

    def explain(self, failing: FailingInput) -> FailingInput:
        """What the process reported as an abort is a hang, if that abort was ours."""
        if not self.hangs.stopped:
            return failing
        return replace(
            failing, failure=self.hangs.hang(failing.failure), timeout=self.hangs.timeout
        )


def without_heartbeat(log: str) -> str:
    return _CHATTER.sub("", log)
