"""Stops a replayed input at its time limit, having seen where it is stuck."""

import math
import signal
from dataclasses import replace

from fuzzgate.model.failure import TIMEOUT, Failure, Kind
from fuzzgate.system import machine, process

_WATCH_SECONDS = 0.4
_MOST_WAITED_SECONDS = 30
_DYING_SECONDS = 35


class HangWatch:
    """libFuzzer's own timer fires up to twice as late, and never under a second."""

    stop_signal: int = signal.SIGABRT
    """Makes the runtime print the stack and exit."""

    def __init__(self, timeout: float, most_waited: float | None = None) -> None:
        self.timeout = timeout
        self.most_waited = most_waited or min(timeout, _MOST_WAITED_SECONDS)
        """The time that an input waits for a core is not its own, and extends the limit by this."""
        self.stopped = False
        self._running_for = math.inf
        self._times_before: dict[int, machine.ThreadTimes] = {}

    def tick(self, pid: int, running_for: float) -> None:
        running_for -= self._waited(pid, running_for)
        if running_for > self.timeout + _DYING_SECONDS:
            process.kill_group(pid)
            process.send_signal(pid, signal.SIGKILL)  # A fork of a checkpoint leads no group.
        elif running_for > self.timeout:
            if not self.stopped:
                self.stopped = True
                self._stop(pid)
        elif running_for > max(self.timeout - _WATCH_SECONDS, self.timeout / 4):
            self.observe(pid)

    def _waited(self, pid: int, running_for: float) -> float:
        """How long a busy machine has kept this input from running."""
        is_next_input, self._running_for = running_for <= self._running_for, running_for
        if running_for <= 0:
            self._running_for = math.inf
            return 0
        times = machine.thread_times(pid)
        if is_next_input:
            self._times_before = times
        ran = waited = 0.0
        for thread, now in times.items():
            before = self._times_before.get(thread, machine.ThreadTimes(0, 0))
            ran, waited = ran + now.ran - before.ran, max(waited, now.waited - before.waited)
        # Threads that only wait for each other have had their time.
        return max(0, min(waited, running_for - ran, self.most_waited))

    def _stop(self, pid: int) -> None:
        if self.stop_signal == signal.SIGABRT:
            # An abort shows only the thread that gets it.
            machine.signal_main_thread(pid, self.stop_signal)
        else:
            process.send_signal(pid, self.stop_signal)

    def read(self, lines: bytes) -> None:
        """Sees the process's output."""

    def observe(self, pid: int) -> None:
        """Called several times in the last moments before the limit."""

    def hang(self, last_words: Failure) -> Failure:
        """The hang, given what the process reported as it was stopped."""
        return replace(
            last_words,
            kind=Kind.HANG,
            type=TIMEOUT,
            message=f"still running after {self.timeout:g} s",
            cause=None,
            identity="",
            readable=True,
        )
