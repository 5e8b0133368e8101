"""One `afl-fuzz` process."""

import re
import signal
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

from fuzzgate.engines.corpus_sync import OutputFolder
from fuzzgate.engines.limits import MemoryWatch
from fuzzgate.system import process

STARTUP_SECONDS = 1800
"""Allowed for the calibration of the corpus, which `-V` does not cover."""

_DRY_RUN = re.compile(
    rb"Attempting dry run with '[^\n]*orig:(?P<input>\d+)|map size = (?P<edges>\d+), exec speed"
    rb"|Test case (?:'[^\n]*' )?results in a (?P<fault>crash|timeout)"
    rb"|(?P<ready>All set and ready to roll)"
)
_GAUGE = re.compile(rb"fuzzing\.(\w+):(\d+)\|")
_STAT = re.compile(r"^(\w+) *: (\d+)$", re.MULTILINE)
_BINDING = threading.Lock()


class Instance:
    def __init__(self, folder: Path, rss_limit_mb: int) -> None:
        self.folder = folder
        self.outboxes = {kind: OutputFolder(folder / kind, "id") for kind in ("crashes", "hangs")}
        self.queue = OutputFolder(folder / "queue", "id")
        self.stats: dict[str, int] = {}
        self.ready_at: float | None = None
        self.failing_inputs: list[tuple[int, str]] = []
        """Of those it was given, by number: it skips them with no more than a warning."""
        self.path_lengths: set[int] = set()
        self.stop_requested = False
        self._trying = 0
        self._memory = MemoryWatch(rss_limit_mb, signal.SIGABRT)
        # Its files are a minute behind, but it sends its figures to a StatsD server each second.
        self._gauges = socket.socket(socket.AF_INET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self._gauges.bind(("127.0.0.1", 0))

    def variables(self) -> dict[str, str]:
        host, port = self._gauges.getsockname()
        return {"AFL_STATSD": "1", "AFL_STATSD_HOST": host, "AFL_STATSD_PORT": str(port)}

    def run(self, command: process.Command, timeout: float) -> process.Finished:
        try:
            return process.run(
                command,
                timeout=timeout + STARTUP_SECONDS,
                on_lines=self._read,
                on_tick=self._tick,
                spawn=_spawn_in_turn,
                gentle=True,
            )
        finally:
            self._gauges.close()
            with suppress(FileNotFoundError):
                text = (self.folder / "fuzzer_stats").read_text(errors="replace")
                self.stats |= {name: int(value) for name, value in _STAT.findall(text)}

    def _read(self, lines: bytes) -> None:
        for event in _DRY_RUN.finditer(lines) if self.ready_at is None else ():
            if event["input"]:
                self._trying = int(event["input"])
            elif event["edges"]:
                self.path_lengths.add(int(event["edges"]))
            elif event["fault"]:
                self.failing_inputs.append((self._trying, event["fault"].decode()))
            else:
                self.ready_at = time.monotonic()

    def _tick(self, pid: int) -> None:
        self._memory.tick(pid, spare_root=True)
        with suppress(BlockingIOError):
            gauges = _GAUGE.findall(self._gauges.recv(65536))
            self.stats |= {name.decode(): int(value) for name, value in gauges}
        if self.stop_requested:
            process.send_signal(pid, signal.SIGINT)


def _spawn_in_turn(command: process.Command) -> process.Child:
    """Two that look for a free core at the same moment would both take the same one."""
    with _BINDING:
        child = process.Spawned(command)
        time.sleep(0.1)
    return child
