"""Sees how long a fuzzer has been on one input. libFuzzer's own timer counts whole seconds."""

import os
import re
import struct
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from fuzzgate.engines.workspace import Workspace
from fuzzgate.system import machine, process

_SYMBOL = re.compile(rb"^([0-9a-f]+) b _ZN6fuzzerL1FE$", re.MULTILINE)
"""`fuzzer::F`, which points to the one `Fuzzer`."""

_FUZZER = struct.Struct("8xQ24xQ")
"""Of its first members: the size of the running input, and the number of runs."""

_FIRST_MAPPING = re.compile(r"^([0-9a-f]+)-\S+ \S+ 0+ \S+ \d+ +(/.*)$", re.MULTILINE)
_LIBRARY = re.compile(r"with_(?:lib)?fuzzer[^/]*$")


class RunCounter:
    """Reads the process's memory. A program with no symbols never seems to be stuck."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._address: int | None = None
        self._last = 0, 0
        self._seen_at = 0.0

    def running_for(self, pid: int, at_least: int) -> float:
        """Call at each tick, once the fuzzer has said that it has made `at_least` runs."""
        with suppress(OSError, struct.error):
            if self._address is None:
                self._address = self._find(pid)
            memory = machine.read_memory(pid, self._address, self._address + _FUZZER.size)
            (size, runs), now = _FUZZER.unpack(memory), time.monotonic()
            # A count that is not a plausible one belongs to a libFuzzer with other members.
            if size and at_least <= runs < 2**40:
                if (pid, runs) != self._last:
                    self._last, self._seen_at = (pid, runs), now
                # It began at some time since the last look.
                return now - self._seen_at + process.TICK_SECONDS / 2
        return 0

    def _find(self, pid: int) -> int:
        program = str(Path(f"/proc/{pid}/exe").readlink())
        maps = os.fsdecode(Path(f"/proc/{pid}/maps").read_bytes())
        for start, file in _FIRST_MAPPING.findall(maps):
            if file != program and not _LIBRARY.search(file):
                continue
            if value := self._workspace.once(("fuzzer::F", file), partial(_symbol_in, file)):
                # Only a position-independent program counts from its start.
                at = value if value > int(start, 16) else int(start, 16) + value
                fuzzer: int = struct.unpack("Q", machine.read_memory(pid, at, at + 8))[0]
                if fuzzer:
                    return fuzzer
        return 0


def _symbol_in(file: str) -> int:
    found: list[bytes] = []
    if nm := machine.find_tool("nm") or machine.find_tool("llvm-nm"):
        command = process.Command([nm, "--no-sort", file], Path("/"), os.environ)
        process.run(
            command, timeout=60, on_lines=lambda lines: found.extend(_SYMBOL.findall(lines))
        )
    return int(found[0], 16) if found else 0
