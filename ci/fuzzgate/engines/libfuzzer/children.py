"""Ends a fuzzing process whose child has failed, as its own failure would have."""

import re
import signal
import time
from pathlib import Path

from fuzzgate.engines.child_reports import FirstReport, child_failure
from fuzzgate.engines.libfuzzer.artifacts import read_artifact
from fuzzgate.engines.libfuzzer.program import LibFuzzerProgram
from fuzzgate.engines.values import FailingInput
from fuzzgate.system import process

_DYING_SECONDS = 1
"""Time for the process that wrote a report to save its input and end."""

_SAVED = re.compile(rb"Test unit written to \S*/((?:crash|leak)-[0-9a-f]{40})\n")


class ChildWatch:
    def __init__(self, program: LibFuzzerProgram, artifacts: Path) -> None:
        self._program = program
        self._artifacts = artifacts
        self._report = FirstReport()
        self._reported_at: float | None = None
        self._saved = ""
        self.stopped = False

    def read(self, lines: bytes) -> None:
        self._report.read(lines)
        if self._report.text:
            self._reported_at = self._reported_at or time.monotonic()
            if not self._saved and (saved := _SAVED.search(lines)):
                self._saved = saved[1].decode()

    def tick(self, pid: int) -> None:
        lived_on = time.monotonic() - self._reported_at if self._reported_at else 0
        if lived_on < _DYING_SECONDS or self.stopped:
            return
        if self.failing_input():
            self.stopped = True
            process.send_signal(pid, signal.SIGTERM)
        else:
            self._report, self._reported_at = FirstReport(), None

    def failing_input(self) -> FailingInput | None:
        """A fork saves the input as the fuzzer would. Another program does not know it."""
        program, file = self._program, self._artifacts / self._saved
        log = program.legible(self._report.text)
        if not (failure := child_failure(log, program.builder.checkout, program.runtime)):
            return None
        return FailingInput(
            read_artifact(file) if file.is_file() else b"", failure, log, self._saved
        )
