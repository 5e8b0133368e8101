"""How a program with libFuzzer's command line is started, and how its reports are read."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from fuzzgate import crashes
from fuzzgate.engines.isolation import Isolation
from fuzzgate.engines.libfuzzer import flags
from fuzzgate.engines.libfuzzer.dictionary import checked_dictionary
from fuzzgate.engines.libfuzzer.hangs import HangWatch
from fuzzgate.engines.libfuzzer.output import unknown_flag
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import RSS_LIMIT, Failure, Kind
from fuzzgate.system import process

STARTUP_SECONDS = 600
"""Allowed for a harness to start and to load its corpus, which its own timers do not cover."""


class LibFuzzerProgram:
    """Each engine of the family overrides what differs in its runtime."""

    runtime = "native"
    may_lose_timer = False
    """The code under test can take SIGALRM from libFuzzer, and SIGABRT saves the input."""
    goes_on_after = b""
    """The line that ends a failure's report, if a replay then goes on as though nothing failed."""

    def __init__(
        self, builder: Builder, argv: Sequence[str | Path], env: Mapping[str, str]
    ) -> None:
        self.builder = builder
        self.target = builder.leg.target
        self.dictionary = checked_dictionary(builder)
        self.argv = argv
        self.env = env
        self.spawn: Callable[[process.Command], process.Child] = process.Spawned
        self.isolation = Isolation(builder, Path(argv[-1]))
        self.rss_limit_mb = self.target.rss_limit_mb
        self.flags, self.own_args = flags.split([builder.expand(arg) for arg in self.target.args])

    def memory_flags(self) -> list[str]:
        return [
            f"-rss_limit_mb={self.rss_limit_mb}",
            f"-malloc_limit_mb={self.target.malloc_limit_mb}",
        ]

    def hang_watch(self, timeout: float) -> HangWatch:
        return HangWatch(timeout)

    def checkpoint_library(self) -> Path | None:
        """What to preload so that fuzzing goes on after a crash, if the runtime can be forked."""
        return None

    def legible(self, log: str) -> str:
        """The log as a person should see it."""
        return log

    def require_started(self, done: process.Finished) -> None:
        if flag := unknown_flag(done.log):
            raise ToolError(f"libFuzzer has no flag {flag}. Correct it in `args`.", done.log)

    def command(self, arguments: Sequence[str | Path], scratch: Path) -> process.Command:
        argv = [*self.argv, *arguments, *self.own_args]
        return process.Command(argv, self.builder.cwd, self.env)

    def replay_command(self, arguments: Sequence[str | Path], scratch: Path) -> process.Command:
        return self.command(arguments, scratch)

    def running_files(
        self, files: Sequence[Path], timeout: int, scratch: Path, extra: Sequence[str] = ()
    ) -> process.Command:
        limits = [f"-timeout={timeout}", *self.memory_flags(), *extra]
        arguments = [*flags.for_replay(self.flags), *limits, f"-artifact_prefix={scratch}/"]
        return self.replay_command([*arguments, *files], scratch)

    def merge_program(self, scratch: Path) -> Sequence[str | Path]:
        """libFuzzer starts its first word again, through a shell and without quotes."""
        program = Path(self.argv[0])
        # A harness may look for its data beside `argv[0]`, so the link is to the whole folder.
        link = scratch / "folder" / program.name
        link.parent.symlink_to(program.parent)
        if shlex.quote(program.name) != program.name:
            (link := scratch / "harness").symlink_to(program)
        return [link, *self.argv[1:]]

    def failure_of(self, done: process.Finished, log: str) -> Failure:
        failure = crashes.parse(log, self.runtime)
        return failure or crashes.exit_failure(done.returncode, log, self.runtime)

    def peak_failure(self, peak_mb: int) -> Failure:
        message = f"used {peak_mb} MB; the limit is {self.rss_limit_mb} MB"
        return Failure(Kind.OOM, RSS_LIMIT, message, runtime=self.runtime)
