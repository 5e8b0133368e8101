"""All that watches one fuzzing process from outside."""

import signal
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fuzzgate.engines.libfuzzer.children import ChildWatch
from fuzzgate.engines.libfuzzer.deadlock import DeadlockWatch
from fuzzgate.engines.libfuzzer.program import LibFuzzerProgram
from fuzzgate.engines.libfuzzer.stall import StallWatch
from fuzzgate.engines.values import FailingInput
from fuzzgate.system import machine, process


class PeakWatch:
    """Holds a process to its memory limit, as libFuzzer's own thread does. 0 is no limit."""

    def __init__(self, limit_mb: int) -> None:
        self._limit_mb = limit_mb
        self.stopped_at_mb = 0

    def tick(self, pid: int) -> None:
        if not self._limit_mb or self.stopped_at_mb:
            return
        with suppress(OSError, IndexError):  # It has ended.
            status = Path(f"/proc/{pid}/status").read_bytes()
            peak_mb = int(status.partition(b"\nVmHWM:")[2].split()[0]) // 1024
            if peak_mb > self._limit_mb:
                self.stopped_at_mb = peak_mb
                machine.signal_main_thread(pid, signal.SIGABRT)


class Watches:
    def __init__(
        self, program: LibFuzzerProgram, artifacts: Path, stall: StallWatch, peak: PeakWatch
    ) -> None:
        self.log = process.CappedLog()
        self.children = ChildWatch(program, artifacts)
        self._program = program
        self._deadlock = DeadlockWatch()
        self._stall = stall
        self._peak = peak

    @property
    def have_stopped_it(self) -> bool:
        return self.children.stopped or self._stall.hangs.stopped or bool(self._peak.stopped_at_mb)

    @property
    def stuck_seconds(self) -> float:
        return self._deadlock.wasted_seconds + self._stall.stuck_seconds

    def read(self, lines: bytes) -> None:
        self.log.add(lines)
        for reader in (self._deadlock, self.children, self._stall):
            reader.read(lines)

    def tick(self, pid: int) -> None:
        for watch in (self._deadlock, self.children, self._stall, self._peak):
            watch.tick(pid)

    def explain(self, failing: FailingInput) -> FailingInput:
        """A process that we stopped reports only the signal."""
        if self._peak.stopped_at_mb:
            failure = self._program.peak_failure(self._peak.stopped_at_mb)
            log = f"{failing.log}fuzzgate stopped this input: it {failure.message}.\n"
            return replace(failing, failure=failure, log=log)
        return self._stall.explain(failing)
