"""Stops a fuzzing process that is stuck although libFuzzer's timer is silent.

That timer is SIGALRM, which the code under test may handle, block or reset.
"""

import re
import time

from fuzzgate.engines.libfuzzer.hangs import HangWatch
from fuzzgate.engines.libfuzzer.program import STARTUP_SECONDS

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
    def __init__(self, timeout: int, *, has_heartbeat: bool) -> None:
        self.hangs = HangWatch(timeout)
        self.stuck_seconds = 0.0
        self._is_watching = has_heartbeat
        self._slack: float = STARTUP_SECONDS
        self._last_sign = time.monotonic()

    def read(self, lines: bytes) -> None:
        if self.hangs.stopped:
            return
        if b"\tINITED" in lines:
            # libFuzzer's own timer, which fires up to 50% late, is to come first.
            self._slack = self.hangs.timeout / 2 + _SLACK_SECONDS
        if _ALIVE.search(lines):
            self._last_sign = time.monotonic()
        if _ENDING.search(lines):
            self._last_sign = time.monotonic() + STARTUP_SECONDS

    def tick(self, pid: int) -> None:
        if self._is_watching:
            silent_for = time.monotonic() - self._last_sign
            self.hangs.tick(pid, silent_for - self._slack)
            self.stuck_seconds = silent_for if self.hangs.stopped else 0


def without_heartbeat(log: str) -> str:
    return _CHATTER.sub("", log)
