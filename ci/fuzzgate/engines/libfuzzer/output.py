"""Follows libFuzzer's output while it runs. A target's own text may precede any of its lines."""

import re
import time
from pathlib import Path

from fuzzgate.engines.child_reports import REPORT_END

_STATUS = re.compile(rb"#(\d+)\t(INITED|NEW|REDUCE|pulse|RELOAD|DONE) *(?:cov: (\d+))?")
_TOTAL = re.compile(rb"stat::number_of_executed_units: *(\d+)")
_RELOADED = re.compile(rb"Reload: read (\d+) new units")
_DONE = re.compile(rb"Done \d+ runs in \d+ second")
_SLOW = re.compile(rb"Slowest unit: (\d+) s:\n.*written to \S*/(slow-unit-\w+)")
_REPLAY_MARKS = re.compile(
    rb"Running: (/[^\n]{0,4096}?)/(\d+)\n|Executed (/[^\n]{0,4096}?)/(\d+) in (\d+) ms|(%b)"
    % REPORT_END
)
_UNKNOWN_FLAG = re.compile(r"WARNING: unrecognized flag '([^'\n]*)'")
_STUCK_FOR = re.compile(r"(?:libFuzzer: timeout after|=== Timeout:) (\d+)(?: seconds|s elapsed)")


def unknown_flag(log: str) -> str | None:
    # Later, such words may be the target's, or an input's that it prints.
    before_inputs = log.partition("INFO: Seed:")[0]
    return found[1] if (found := _UNKNOWN_FLAG.search(before_inputs)) else None


def stuck_seconds(log: str) -> int:
    """Atheris gives its own figure beside libFuzzer's, which is rounded down."""
    return max(map(int, _STUCK_FOR.findall(log)), default=0)


class FuzzOutput:
    def __init__(self) -> None:
        self._launched = time.monotonic()
        self.runs = 0
        """libFuzzer's own count, which a fork takes over from its checkpoint."""
        self.reloaded = 0
        """The files that the present process has read since it loaded the corpus."""
        self._of_dead_forks = 0
        self.coverage: int | None = None
        self.corpus_executions: int | None = None
        """How many runs it took to load the corpus; None until that is over."""
        self.startup_seconds = 0.0
        self.finished = False
        self.slow_inputs: dict[str, float] = {}

    @property
    def executions(self) -> int:
        return self.runs + self._of_dead_forks

    def go_back_to(self, runs: int) -> None:
        """For a new fork of a checkpoint. The dead one's reloads were not fuzzing."""
        self._of_dead_forks += max(0, self.runs - runs - self.reloaded)
        self.runs, self.reloaded, self.finished = runs, 0, False

    def read(self, lines: bytes) -> None:
        for runs, event, coverage in _STATUS.findall(lines):
            self.runs = int(runs)
            if coverage:
                self.coverage = int(coverage)
            if event == b"INITED" and self.corpus_executions is None:
                self.corpus_executions = self.runs
                self.startup_seconds = time.monotonic() - self._launched
        if total := _TOTAL.search(lines):
            self.runs = int(total[1])
        self.reloaded += sum(map(int, _RELOADED.findall(lines)))
        self.finished |= bool(_DONE.search(lines))
        self.slow_inputs |= {name.decode(): float(took) for took, name in _SLOW.findall(lines)}


class Cutoff:
    """Drops the output from a given line on. With no line, it drops nothing."""

    def __init__(self, line: bytes) -> None:
        self._line = line
        self.is_reached = False

    def before(self, lines: bytes) -> bytes:
        if self.is_reached:
            return b""
        self.is_reached = bool(self._line) and self._line in lines
        return lines.partition(self._line)[0] if self.is_reached else lines

    def log_before(self, log: str) -> str:
        return log.partition(self._line.decode())[0] if self.is_reached else log


class ReplayOutput:
    """For inputs named 0, 1, 2… in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = bytes(folder)
        self.started = 0
        self.seconds: list[float] = []
        """Of each input that ran to its end."""
        self.first_reported: int | None = None
        """The first input during which a sanitizer wrote a report."""
        self._last_start = 0.0

    def read(self, lines: bytes) -> None:
        for home, running, ended_in, executed, ms, report in _REPLAY_MARKS.findall(lines):
            if home.endswith(self._folder) and running == b"%d" % self.started:
                self.started += 1
                self._last_start = time.monotonic()
            elif ended_in.endswith(self._folder) and executed == b"%d" % len(self.seconds):
                self.seconds.append(int(ms) / 1000)
            elif report and self.first_reported is None and self.started > len(self.seconds):
                self.first_reported = len(self.seconds)

    @property
    def running_for(self) -> float:
        """Seconds since the unfinished input began, if there is one."""
        return time.monotonic() - self._last_start if self.started > len(self.seconds) else 0
