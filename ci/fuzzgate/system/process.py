"""The one process runner: own process group, deadline, memory watch and a capped log."""

import os
import resource
import select
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from fuzzgate.model.errors import ToolError
from fuzzgate.system import disk, machine, pauses, stop

LOG_HEAD_BYTES = 64 * 1024
LOG_TAIL_BYTES = 192 * 1024
TICK_SECONDS = 0.05
_MEMORY_POLL_SECONDS = 0.2
_GENTLE_SECONDS = 2
_LONGEST_LINE = 16 * 1024
_READ_BYTES = 1024 * 1024


@dataclass(frozen=True)
class Command:
    argv: Sequence[str | Path]
    cwd: Path
    env: Mapping[str, str]
    stdin: Path | None = None
    stdout: Path | int | None = None
    """The file or descriptor for standard output, if it does not join standard error's log."""

    def __str__(self) -> str:
        return shlex.join(map(str, self.argv))


def shell(script: str) -> list[str]:
    """The argv that runs a user's script, and stops at its first failing command."""
    return ["bash", "-e", "-o", "pipefail", "-c", script]


@dataclass(frozen=True)
class Finished:
    returncode: int
    """Negative for a signal."""
    log: str
    seconds: float
    peak_mb: int
    """0 if it stayed under our own, which Linux carries across `exec` and so hides it."""
    timed_out: bool = False
    out_of_memory: bool = False

    @property
    def succeeded(self) -> bool:
        return self.returncode == 0 and not self.timed_out and not self.out_of_memory

    @property
    def ending(self) -> str:
        if self.timed_out:
            return f"was stopped after {self.seconds:.0f} s"
        if self.out_of_memory:
            return f"was stopped at {self.peak_mb} MB of memory"
        if self.returncode < 0:
            return f"was ended by signal {-self.returncode} ({signal.strsignal(-self.returncode)})"
        return f"exited with code {self.returncode}"


class Child(Protocol):
    """A started process that leads its own process group."""

    pid: int
    output_fd: int
    ended_fd: int
    """Readable once the process has ended."""

    def reap(self) -> tuple[int, int]:
        """Wait for the end and close both descriptors; give the return code and the peak in MB."""


class Spawned:
    _process: "subprocess.Popen[bytes] | None"

    def __init__(self, command: Command, pass_fds: Sequence[int] = ()) -> None:
        self.output_fd, write_fd = os.pipe()
        with ExitStack() as stack:
            stack.callback(os.close, write_fd)
            try:
                self._process = subprocess.Popen(
                    command.argv,
                    cwd=command.cwd,
                    env=command.env,
                    stdin=stack.enter_context((command.stdin or Path(os.devnull)).open("rb")),
                    stdout=stack.enter_context(command.stdout.open("wb"))
                    if isinstance(command.stdout, Path)
                    else command.stdout or write_fd,
                    stderr=write_fd,
                    pass_fds=pass_fds,
                    start_new_session=True,
                )
            except OSError as error:
                os.close(self.output_fd)
                raise ToolError(
                    f"cannot start {command.argv[0]}: {error.strerror}. Try `fuzzgate doctor`."
                ) from error
        self.pid = self._process.pid
        self.ended_fd = os.pidfd_open(self.pid)

    def reap(self) -> tuple[int, int]:
        _, status, usage = os.wait4(self.pid, 0)
        returncode = os.waitstatus_to_exitcode(status)
        if self._process:
            self._process.returncode = returncode
        with suppress(ChildProcessError):
            while True:
                os.waitpid(-self.pid, 0)
        os.close(self.output_fd)
        os.close(self.ended_fd)
        ours = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return returncode, usage.ru_maxrss // 1024 if usage.ru_maxrss > ours else 0


class CappedLog:
    """The start and the end of an output of any length."""

    def __init__(self) -> None:
        self._bytes = bytearray()
        self._dropped = 0

    def add(self, chunk: bytes) -> None:
        self._bytes += chunk
        excess = len(self._bytes) - LOG_HEAD_BYTES - LOG_TAIL_BYTES
        if excess > 0:
            del self._bytes[LOG_HEAD_BYTES : LOG_HEAD_BYTES + excess]
            self._dropped += excess

    def __str__(self) -> str:
        gap = b"\n[%d bytes left out]\n" % self._dropped if self._dropped else b""
        kept = self._bytes[:LOG_HEAD_BYTES] + gap + self._bytes[LOG_HEAD_BYTES:]
        return kept.decode(errors="replace")


class _Output:
    def __init__(self, fd: int, on_lines: Callable[[bytes], None] | None) -> None:
        os.set_blocking(fd, False)
        self.log = CappedLog()
        self._fd = fd
        self._on_lines = on_lines
        self._partial = b""

    def read(self) -> bool:
        """Take what is there; False if that was nothing."""
        try:
            chunk = os.read(self._fd, _READ_BYTES)
        except BlockingIOError:
            return False
        self.log.add(chunk)
        if self._on_lines:
            lines, newline, partial = (self._partial + chunk).rpartition(b"\n")
            self._partial = partial[-_LONGEST_LINE:]
            if newline:
                self._on_lines(lines + newline)
        return bool(chunk)


def send_signal(pid: int, number: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, number)


def kill_group(pid: int, number: int = signal.SIGKILL) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, number)


def run(
    command: Command,
    *,
    timeout: float,
    memory_mb: int | None = None,
    on_lines: Callable[[bytes], None] | None = None,
    on_tick: Callable[[int], None] | None = None,
    spawn: Callable[[Command], Child] = Spawned,
    tap: tuple[int, Callable[[], None]] | None = None,
    gentle: bool = False,
) -> Finished:
    """Run a command to its end, then end its process group. Raises `Interrupted` on a stop.

    Raises `DiskFull` if a disk is full meanwhile, since what the command wrote may then be cut.
    `memory_mb` limits the whole process tree. `on_lines` gets the output in blocks of whole
    lines, and `on_tick` gets the process id about every `TICK_SECONDS`. `tap` is one more
    descriptor, with what to call whenever it is readable. `gentle` sends SIGTERM first, for a
    program that must free what lies outside its group.
    """
    stop.checkpoint()
    disk.require_room()
    started = time.monotonic()
    child = spawn(command)
    output = _Output(child.output_fd, on_lines)
    poll = select.poll()
    for fd in (child.output_fd, child.ended_fd, stop.REQUESTED_FD, *(tap[:1] if tap else ())):
        poll.register(fd, select.POLLIN)
    next_tick = next_memory_poll = started + TICK_SECONDS
    tree_mb = 0
    timed_out = False
    pauses.watch(child.pid)
    try:
        while not timed_out and tree_mb <= (memory_mb or 0):
            ready = dict(poll.poll(TICK_SECONDS * 1000))
            if child.output_fd in ready and not output.read():
                poll.unregister(child.output_fd)
            if tap and tap[0] in ready:
                tap[1]()
            if child.ended_fd in ready or stop.REQUESTED_FD in ready:
                break
            now = time.monotonic()
            timed_out = now - started > timeout or bool(stop.overdue())
            if now >= next_tick:
                next_tick = now + TICK_SECONDS
                disk.require_room()
                if on_tick:
                    on_tick(child.pid)
            if memory_mb and now >= next_memory_poll:
                next_memory_poll = now + _MEMORY_POLL_SECONDS
                tree_mb = max(tree_mb, machine.tree_rss_mb(child.pid))
        seconds = time.monotonic() - started
        if gentle:
            send_signal(child.pid, signal.SIGTERM)
            select.select([child.ended_fd], [], [], _GENTLE_SECONDS)
        kill_group(child.pid)
        # One read empties a pipe; a process that left the group could refill it for ever.
        ready = dict(poll.poll(0))
        if child.output_fd in ready:
            output.read()
        if tap and tap[0] in ready:
            tap[1]()
    finally:
        pauses.forget(child.pid)
        kill_group(child.pid)
        returncode, peak_mb = child.reap()
    stop.checkpoint()
    disk.require_room()
    if complaint := stop.overdue():
        raise ToolError(complaint, str(output.log))
    peak_mb = max(peak_mb, tree_mb)
    out_of_memory = memory_mb is not None and peak_mb > memory_mb
    return Finished(returncode, str(output.log), seconds, peak_mb, timed_out, out_of_memory)
