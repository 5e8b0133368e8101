"""An AFL++ harness."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from fuzzgate.engines.afl.fuzzing import FuzzRun, SlowCorpus, TimeLimit
from fuzzgate.engines.afl.program import LONGEST_INPUT, Program
from fuzzgate.engines.afl.replay import InputRunner
from fuzzgate.engines.protocol import Harness
from fuzzgate.engines.pruning import keep_gaining
from fuzzgate.engines.values import FuzzJob, FuzzResult, HarnessFacts, Outcome, Watcher
from fuzzgate.model.errors import ToolError
from fuzzgate.system import process

_TRACED_AT_ONCE = 250


class AflHarness(Harness):
    def __init__(self, program: Program) -> None:
        self.program = program
        programs = [program.binary, program.afl_fuzz, *filter(None, [program.mutator])]
        self.facts = HarnessFacts(
            program.version, programs, spreads_itself=True, shortest_timeout=0.5
        )
        self.runner = InputRunner(program)
        self._has_fuzzed = False
        self._limit = TimeLimit.PATIENT if program.has_time_limit else TimeLimit.USUAL

    def replay(self, inputs: Sequence[Path], timeout: float) -> Iterator[Outcome]:
        self._note_unrunnable(inputs)
        return self.runner.replay(inputs, timeout)

    def plain_commands(self, file: Path, outcome: Outcome) -> Sequence[process.Command]:
        return [self.runner.command([self.runner.copy_of(file, file.parent)])]

    def fuzz(self, job: FuzzJob, watcher: Watcher) -> FuzzResult:
        is_first, self._has_fuzzed = not self._has_fuzzed, True

        def attempt(limit: TimeLimit) -> FuzzResult:
            with self.program.builder.scratch() as scratch:
                run = FuzzRun(self.program, self.runner, job, watcher, scratch, limit)
                return run.run(audit_corpus=is_first)

        try:
            result = attempt(self._limit)
        except SlowCorpus:
            return attempt(TimeLimit.PATIENT)
        if result.hang_seconds and self._limit is TimeLimit.USUAL:
            self._limit = TimeLimit.MEASURED
        return result

    def gains(
        self, inputs: Sequence[Path], timeout: float, baseline: int | None = None
    ) -> Iterator[Outcome]:
        compared_with = set(inputs[:baseline])
        inputs = [file for file in inputs if file.stat().st_size]
        covered: set[bytes] = set()
        for start in range(0, len(inputs), _TRACED_AT_ONCE):
            batch, failing = inputs[start : start + _TRACED_AT_ONCE], []
            with self.program.builder.scratch() as scratch:
                for file, trace in zip(batch, self.traces(batch, scratch, timeout), strict=True):
                    if tuples := set(trace.read_bytes().split()):
                        yield Outcome(file, 0, alone=False, gain=len(tuples - covered))
                        covered |= tuples if file in compared_with else set()
                    else:
                        failing.append(file)
            yield from self.runner.replay(failing, timeout)

    def prune(self, corpus: Path, kept: Path) -> None:
        """`afl-cmin` refuses temporary folders."""
        keep_gaining(self, corpus, kept, self.program.target.timeout)

    def traces(
        self, files: Sequence[Path], scratch: Path, timeout: float, **env: str
    ) -> list[Path]:
        """A failing input's is empty."""
        program, target = self.program, self.program.target
        (scratch / "in").mkdir()
        for number, file in enumerate(files):
            (scratch / "in" / str(number)).write_bytes(file.read_bytes())
        flags = [*program.modes, "-Z", "-t", str(round(timeout * 1000))]
        places = ["-i", f"{scratch}/in", "-o", f"{scratch}/traces", "-H", f"{scratch}/input"]
        command = program.under([program.tool("afl-showmap"), *flags, *places], **env)
        with program.isolation.around(command) as isolated:
            done = process.run(isolated, timeout=target.deep_seconds + 600, gentle=True)
        traces = [scratch / "traces" / str(number) for number in range(len(files))]
        if done.timed_out or not all(map(Path.exists, traces)):
            raise ToolError(f"afl-showmap {done.ending} without trying every input", done.log)
        return traces

    def _note_unrunnable(self, inputs: Iterable[Path]) -> None:
        builder = self.program.builder
        for file in inputs if self.program.has_driver and not self.program.target.replay else ():
            size = file.stat().st_size
            if file.is_relative_to(builder.root) and not 0 < size <= LONGEST_INPUT:
                what = "only the first MiB of it" if size else "no empty input"
                self.note(f"{builder.checkout.relative(file)}: AFL++'s driver runs {what}.")
