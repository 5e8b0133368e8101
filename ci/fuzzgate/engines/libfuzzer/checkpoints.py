"""Lets a native fuzzer go on after a crash, from a fork that has the corpus loaded.

`checkpoints.c` does the forking, and asks first. A fork restores memory and nothing else, so the
answer is no for a process that keeps state anywhere else.
"""

import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from fuzzgate.engines.preload import compiled_library, preloading
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError
from fuzzgate.system import process

_SOURCE = Path(__file__).with_name("checkpoints.c")
_STATELESS = {"/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"}


def checkpoint_library(builder: Builder) -> Path | None:
    """None if this machine cannot compile it. Restarts find the same bugs, only later."""
    with suppress(ToolError):
        return compiled_library(builder, _SOURCE)
    return None


def checkpoint_flags(seed: int) -> list[str]:
    return [
        # The library knows libFuzzer's generator by its seed, which must not be a common number.
        f"-seed={2**30 + seed * 0x9E3779B1 % (2**30 - 1)}",
        # A thread enforces this limit, and a fork has no threads. `PeakWatch` takes its place.
        "-rss_limit_mb=0",
        # With no limit, libFuzzer would purge in each fork. The library does, before it forks.
        "-purge_allocator_interval=-1",
    ]


class Checkpoints:
    """Answers the library's questions, and passes the rest of the output on."""

    def __init__(
        self,
        command: process.Command,
        answers: int,
        on_lines: Callable[[bytes], None],
        may_resume: Callable[[int, int], bool],
    ) -> None:
        self.command = command
        self.fuzzer: int | None = None
        """The process that runs inputs, once that is no longer the first."""
        self._answers = answers
        self._on_lines = on_lines
        self._may_resume = may_resume
        mark = command.env["FUZZGATE_CHECKPOINT_MARK"].encode()
        self._message = re.compile(rb"%b (\w+) (\d+) (\d+)\n" % mark)
        self._private_folders = command.cwd, Path(command.env["TMPDIR"])
        self._files_at_checkpoint: set[Path] = set()

    def read(self, lines: bytes) -> None:
        while message := self._message.search(lines):
            self._on_lines(lines[: message.start()])
            lines = lines[message.end() :]
            first, second = int(message[2]), int(message[3])
            if message[1] == b"fuzzer":
                self.fuzzer = first
            else:
                decide = self._fork if message[1] == b"fork" else self._resume
                os.write(self._answers, b"y" if decide(first, second) else b"n")
        self._on_lines(lines)

    def _fork(self, pid: int, log_fd: int) -> bool:
        try:
            threads = list(Path(f"/proc/{pid}/task").iterdir())
            held = {int(fd.name): str(fd.readlink()) for fd in Path(f"/proc/{pid}/fd").iterdir()}
        except OSError:
            return False
        ours = {held.get(log_fd), self.command.env["FUZZGATE_CHECKPOINT_ANSWERS"]}
        if len(threads) > 1 or set(held.values()) - ours - _STATELESS:
            return False
        self._files_at_checkpoint = self._files()
        return True

    def _resume(self, returncode: int, runs_at_checkpoint: int) -> bool:
        files = self._files()
        has_lost_files = not files >= self._files_at_checkpoint
        if has_lost_files or not self._may_resume(returncode, runs_at_checkpoint):
            return False
        # The input that crashed did not get to remove its scratch files.
        for file in files - self._files_at_checkpoint:
            if file.is_dir() and not file.is_symlink():
                shutil.rmtree(file, ignore_errors=True)
            else:
                file.unlink(missing_ok=True)
        return True

    def _files(self) -> set[Path]:
        return {file for folder in self._private_folders for file in folder.iterdir()}


@contextmanager
def checkpoints(
    library: Path,
    isolated: process.Command,
    corpus: Path,
    scratch: Path,
    on_lines: Callable[[bytes], None],
    may_resume: Callable[[int, int], bool],
) -> Iterator[Checkpoints]:
    """`may_resume` gets a dead fuzzer's exit code, and its count of runs at the checkpoint."""
    answers = scratch.resolve() / "answers"
    os.mkfifo(answers)
    env = {
        **preloading(library, isolated.env),
        # A target that prints its input cannot guess it.
        "FUZZGATE_CHECKPOINT_MARK": f"fuzzgate-{secrets.token_hex(8)}",
        "FUZZGATE_CHECKPOINT_ANSWERS": str(answers),
        "FUZZGATE_CHECKPOINT_CORPUS": str(corpus),
    }
    # Also for reading, or this would wait for a reader.
    with answers.open("r+b", buffering=0) as pipe:
        yield Checkpoints(replace(isolated, env=env), pipe.fileno(), on_lines, may_resume)
