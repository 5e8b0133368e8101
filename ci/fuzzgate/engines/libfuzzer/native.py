"""A libFuzzer binary, with its sanitizers' settings under our control."""

import re
from collections.abc import Iterator, Sequence, Set
from pathlib import Path

from fuzzgate.engines.abilities import Line, Trace
from fuzzgate.engines.libfuzzer.checkpoints import checkpoint_library
from fuzzgate.engines.libfuzzer.counters import CounterWatch
from fuzzgate.engines.libfuzzer.driver import LibFuzzerHarness
from fuzzgate.engines.libfuzzer.flags import needs_symbols
from fuzzgate.engines.libfuzzer.fork_server import ForkServers
from fuzzgate.engines.libfuzzer.hangs import HangWatch
from fuzzgate.engines.libfuzzer.reach import NativeReach
from fuzzgate.engines.libfuzzer.replay import replay
from fuzzgate.engines.llvm import clang_version
from fuzzgate.engines.sanitizers import HARNESS, libfuzzer_malloc_limit, sanitizer_environment
from fuzzgate.engines.symbolizer import Symbolizer
from fuzzgate.engines.values import Outcome
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError
from fuzzgate.system import process


class NativeHarness(LibFuzzerHarness):
    may_lose_timer = True
    how_to_instrument = "Compile it with $CFLAGS, or with -fsanitize=fuzzer-no-link."

    def __init__(
        self, builder: Builder, binary: Path, defaults: dict[str, str] | None = None
    ) -> None:
        builder.require_base_program(binary)
        env, target = builder.environment(defaults), builder.leg.target
        options = libfuzzer_malloc_limit(env, target.malloc_limit_mb)
        options |= {"symbolize": 1} if needs_symbols(target.args) else {}
        super().__init__(builder, [binary], sanitizer_environment(env, HARNESS, **options))
        self.binary = binary
        self._fork_servers = ForkServers(self)
        self.symbolizer = Symbolizer.of(builder.workspace)
        with builder.scratch() as scratch:
            # A silent program would otherwise pass a check, or a replay of no seeds.
            command = self.command([*self.flags, "-help=1"], scratch)
            with self.isolation.around(command) as isolated:
                done = process.run(isolated, timeout=600)
        if "max_total_time" not in done.log:
            raise ToolError(
                f"{binary.name} is not a working libFuzzer program: asked for its flags, it "
                f"{done.ending}. Link it with $LIB_FUZZING_ENGINE.",
                self.legible(done.log),
            )
        super().require_started(done)
        version = clang_version(binary)
        self.facts = self.common_facts(
            f"libFuzzer, clang version {version}" if version else "libFuzzer"
        )

    def prepare_forks(self) -> None:
        self._fork_servers.library()

    def replay_in_forks(self, inputs: Sequence[Path], timeout: float) -> Iterator[Outcome]:
        return replay(self, inputs, timeout, self._fork_servers)

    def checkpoint_library(self) -> Path | None:
        return checkpoint_library(self.builder)

    def legible(self, log: str) -> str:
        return self.symbolizer.symbolize(log)

    def reach(self) -> NativeReach:
        return NativeReach(self, self.symbolizer, self.facts.source)

    def trace(self, inputs: Sequence[Path], lines: Set[Line]) -> Iterator[Trace]:
        return self.reach().trace(inputs, lines)

    def hang_watch(self, timeout: float) -> HangWatch:
        return CounterWatch(timeout, self.symbolizer)

    def require_started(self, done: process.Finished) -> None:
        super().require_started(done)
        if "INFO: Seed:" in done.log and not re.search(r"INFO: Loaded \d+ modules", done.log):
            raise ToolError(
                f"{self.binary.name} is not instrumented, so the fuzzer would run blind. "
                + self.how_to_instrument,
                done.log,
            )
