"""The harness that libFuzzer, Atheris, cargo-fuzz and Jazzer share."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from fuzzgate.engines.libfuzzer.features import gains
from fuzzgate.engines.libfuzzer.fuzzing import fuzz
from fuzzgate.engines.libfuzzer.merge import merge
from fuzzgate.engines.libfuzzer.program import LibFuzzerProgram
from fuzzgate.engines.libfuzzer.replay import replay
from fuzzgate.engines.protocol import Harness
from fuzzgate.engines.values import FuzzJob, FuzzResult, HarnessFacts, Outcome, Watcher
from fuzzgate.system import process


class LibFuzzerHarness(LibFuzzerProgram, Harness):
    def replay(self, inputs: Sequence[Path], timeout: float) -> Iterator[Outcome]:
        return replay(self, inputs, timeout)

    def plain_commands(self, file: Path, outcome: Outcome) -> Sequence[process.Command]:
        return [self.running_files([file], self.target.timeout, file.parent)]

    def fuzz(self, job: FuzzJob, watcher: Watcher) -> FuzzResult:
        with self.builder.scratch() as scratch:
            return fuzz(self, scratch, job, watcher)

    def gains(
        self, inputs: Sequence[Path], timeout: float, baseline: int | None = None
    ) -> Iterator[Outcome]:
        return gains(self, inputs, timeout, baseline)

    def prune(self, corpus: Path, kept: Path) -> None:
        merge(self, corpus, kept)

    def common_facts(self, toolchain: str) -> HarnessFacts:
        programs = [Path(word) for word in self.argv if os.path.isfile(word)]  # noqa: PTH113
        return HarnessFacts(toolchain, programs, runs_a_second_over=True, shortest_timeout=0.3)
