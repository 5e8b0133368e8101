"""Runs one command on one input, and keeps its two outputs apart."""

import errno
import os
import signal
import time
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from fuzzgate.engines.plain.command_line import CommandLine
from fuzzgate.system import machine, process
from fuzzgate.system.quick import QuickSpawned

KEPT_BYTES = 8 * 1024 * 1024
"""Of each output. The rest is compared, by its checksum, but not searched."""

_READ_BYTES = 1024 * 1024
_DUMP_SECONDS = 2
# What `cat {input} | program` ends with if the program succeeds without reading it all.
_BROKEN_PIPE = 128 + signal.SIGPIPE


class Stream:
    def __init__(self) -> None:
        self.kept = bytearray()
        self.checksum = 0

    def add(self, chunk: bytes) -> None:
        self.kept += chunk[: KEPT_BYTES - len(self.kept)]
        self.checksum = zlib.crc32(chunk, self.checksum)


class AbortTimer:
    """Aborts a command at its time limit, on which Python, Go and sanitizers print their stack."""

    def __init__(self, seconds: float, stderr: Stream) -> None:
        self._due = time.monotonic() + seconds
        self._stderr = stderr
        self.since: Stream | None = None
        """Once it has fired: standard error from then on."""

    def add_stderr(self, chunk: bytes) -> None:
        self._stderr.add(chunk)
        if self.since:
            self.since.add(chunk)

    def tick(self, pid: int) -> None:
        if not self.since and time.monotonic() > self._due:
            self.since = Stream()
            for stuck in machine.innermost(pid):
                process.send_signal(stuck, signal.SIGABRT)


class Execution(NamedTuple):
    """Its texts say `{input}` for the input's path, which differs from run to run."""

    line: CommandLine
    done: process.Finished
    stdout: str
    stderr: str
    dump: str = ""
    """What a command that hung wrote when it was aborted."""

    @property
    def output(self) -> str:
        return f"{self.stderr}\n{self.stdout}"


@dataclass
class Runner:
    cwd: Path
    env: Mapping[str, str]
    suffix: str
    memory_mb: int
    spawn: Callable[[process.Command], process.Child] = process.Spawned
    discard: int | None = None
    """The descriptor that gets standard output, if nothing would read it."""

    def take_over_process(self, *, reads_stdout: bool) -> None:
        """In a worker, which has nothing else to do and can so start commands more cheaply."""
        if self.spawn is not QuickSpawned:
            os.chdir(self.cwd)
            self.spawn = QuickSpawned
            self.discard = None if reads_stdout else os.open(os.devnull, os.O_WRONLY)

    def command(self, line: CommandLine, data: bytes, folder: Path) -> process.Command:
        """What `run` starts, with the input written into `folder`."""
        file, argv, stdin = _invocation(line, folder, self.suffix)
        _overwrite(file, data)
        return process.Command(argv, self.cwd, self.env, stdin)

    def run(
        self, line: CommandLine, data: bytes, folder: Path, timeout: float, *, dumps: bool = False
    ) -> Execution:
        file, argv, stdin = _invocation(line, folder, self.suffix)
        _overwrite(file, data)
        stdout, stderr = Stream(), Stream()
        timer = AbortTimer(timeout, stderr) if dumps else None
        pipe = () if self.discard else os.pipe()
        try:
            done = process.run(
                process.Command(argv, self.cwd, self.env, stdin, pipe[1] if pipe else self.discard),
                timeout=timeout + _DUMP_SECONDS * dumps,
                memory_mb=self.memory_mb,
                on_lines=timer.add_stderr if timer else stderr.add,
                on_tick=timer.tick if timer else None,
                spawn=self.spawn,
                tap=(pipe[0], lambda: stdout.add(os.read(pipe[0], _READ_BYTES))) if pipe else None,
            )
        finally:
            for fd in pipe:
                os.close(fd)
        dump = ""
        if timer and timer.since:
            done, dump = replace(done, timed_out=True), _text(timer.since, file)
        if done.returncode == _BROKEN_PIPE and line.is_pipeline:
            done = replace(done, returncode=0)
        if file in done.log:
            done = replace(done, log=done.log.replace(file, "{input}"))
        # The log has an unfinished last line, and the end of a flood.
        is_whole = len(stderr.kept) <= process.LOG_TAIL_BYTES
        errors = done.log if is_whole else _text(stderr, file) + done.log[-4096:]
        return Execution(line, done, _text(stdout, file), errors, dump)


@lru_cache(maxsize=64)
def _invocation(line: CommandLine, folder: Path, suffix: str) -> tuple[str, list[str], Path | None]:
    file = folder / f"input{suffix}"
    return str(file), line.argv(input=file), None if line.has("input") else file


def _overwrite(file: str, data: bytes) -> None:
    """In place: making a file anew, or emptying it first, costs a tenth of a short run."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW
    try:
        fd = os.open(file, flags, 0o644)
    except OSError:
        Path(file).unlink()  # The last command locked it, or left a link.
        fd = os.open(file, flags, 0o644)
    try:
        if os.write(fd, data) < len(data):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), file)
        os.ftruncate(fd, len(data))
    finally:
        os.close(fd)


def _text(stream: Stream, file: str) -> str:
    text = stream.kept.decode(errors="backslashreplace").replace(file, "{input}")
    is_cut = len(stream.kept) == KEPT_BYTES
    return f"{text}\n[cut short; checksum {stream.checksum:08x}]\n" if is_cut else text
