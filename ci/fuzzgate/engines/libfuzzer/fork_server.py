"""Keeps a native program waiting before its first input, and replays in forks of it.

Most of a short replay is the start of the sanitizer, of libFuzzer and of the harness. A fork skips
all three. `fork_server.c` does the forking.
"""

import socket
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from fuzzgate.engines.libfuzzer.program import STARTUP_SECONDS, LibFuzzerProgram
from fuzzgate.engines.preload import compiled_library, preloading
from fuzzgate.model.errors import ToolError
from fuzzgate.system import process
from fuzzgate.system.files import is_empty, link_numbered
from fuzzgate.system.forked import Forked

R = TypeVar("R")

MOST_INPUTS = 64
"""For one fork. libFuzzer has read their names before the server takes over."""

_SOURCE = Path(__file__).with_name("fork_server.c")


@dataclass(frozen=True)
class ForkServer:
    """It has one fork at a time."""

    command: process.Command
    _inputs: Path
    _requests: socket.socket

    def load(self, inputs: Sequence[Path]) -> list[Path]:
        """Makes these the next fork's inputs, and gives the names that it will print."""
        for link in self._inputs.iterdir():
            link.unlink()
        return link_numbered(inputs, self._inputs)

    def spawn(self, command: process.Command) -> process.Child:
        return Forked(self._requests, len(command.argv), command)

    def has_made_files(self) -> bool:
        """Later forks would meet them. The working folder comes with no modification time."""
        tmp = Path(self.command.env["TMPDIR"])
        return bool(self.command.cwd.stat().st_mtime) or not is_empty(tmp)


class ForkServers:
    """One for each thread that asks at the same time. They end with the leg."""

    def __init__(self, program: LibFuzzerProgram) -> None:
        self._program = program
        self._idle: deque[ForkServer] = deque()
        self._can_fork = True

    def library(self) -> Path | None:
        """None if this machine cannot compile it."""
        with suppress(ToolError):
            return compiled_library(self._program.builder, _SOURCE)
        return None

    def attempt(self, run: Callable[[ForkServer], R]) -> R | None:
        """None, from then on, once forks might not behave as fresh processes do."""
        with suppress(ToolError):
            if self._can_fork and (server := self._take()):
                result = run(server)
                if not server.has_made_files():
                    self._idle.append(server)
                    return result
        self._can_fork = False
        return None

    def _take(self) -> ForkServer | None:
        with suppress(IndexError):
            return self._idle.pop()
        return _start(self._program, library) if (library := self.library()) else None


def _start(program: LibFuzzerProgram, library: Path) -> ForkServer | None:
    keep = program.builder.cleanup.enter_context
    scratch = keep(program.builder.scratch())
    (empty := scratch / "empty").touch()
    links = link_numbered([empty] * MOST_INPUTS, inputs := scratch / "inputs")
    # A thread enforces libFuzzer's memory limit, and a fork has no threads. The caller takes over.
    command = program.running_files(links, program.target.timeout, scratch, ["-rss_limit_mb=0"])
    command = keep(program.isolation.around(command))
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    keep(ours)
    with theirs:
        names = {"FUZZGATE_REQUESTS": str(theirs.fileno()), "FUZZGATE_INPUTS": str(inputs)}
        process.run(
            replace(command, env=preloading(library, command.env) | names),
            timeout=STARTUP_SECONDS,
            spawn=partial(process.Spawned, pass_fds=[theirs.fileno()]),
        )
    with suppress(BlockingIOError):
        server = ForkServer(command, inputs, ours)
        if ours.recv(16, socket.MSG_DONTWAIT) and not server.has_made_files():
            return server
    return None
