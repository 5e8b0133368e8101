"""A target's commands, ready to run."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from fuzzgate.engines import blackbox
from fuzzgate.engines.command import CommandTarget
from fuzzgate.engines.command.dictionary import read_dictionary
from fuzzgate.engines.command.fuzzing import FuzzRun
from fuzzgate.engines.command.mutate import DEFAULT_MAX_LEN, Mutator, Parent
from fuzzgate.engines.command.oracle import CLEAN, CONTAINED, Judgement, Oracle
from fuzzgate.engines.command.running import Runner
from fuzzgate.engines.command.stacks import StackTracer
from fuzzgate.engines.plain.command_line import CommandLine, require_base_lines
from fuzzgate.engines.protocol import Harness
from fuzzgate.engines.values import FuzzJob, FuzzResult, HarnessFacts, Outcome, Watcher
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.failure import Kind
from fuzzgate.system import process

_START_SECONDS = 5
_ALL_REJECTED = (
    "every input was rejected with an allowed exit code. "
    "Check the command's arguments, and that it has valid seeds."
)
_NAMELESS = (
    "a command hung or died of a signal, and printed no stack. That finding may be several bugs, "
    "and while it is open it hides new ones like it. For a native program, install clang and "
    "keep the program's symbols, or set `sanitizers: [address]`."
)


class CommandHarness(Harness):
    def __init__(self, builder: Builder, target: CommandTarget) -> None:
        self._builder = builder
        self._max_len = target.max_len
        self._words = (
            read_dictionary(builder.file(target.dictionary, "dict")) if target.dictionary else []
        )
        env = blackbox.environment(builder) | {"TMPDIR": str(builder.workspace.scratch)}
        lines = [CommandLine.of(builder, written, env) for written in target.commands]
        require_base_lines(builder, lines)
        runner = Runner(builder.cwd, env, target.suffix, target.rss_limit_mb)
        self._oracle = Oracle(target, lines, runner)
        self._tracer = StackTracer(builder, target, self._oracle)
        programs = [file for line in lines for file in line.files(builder)]
        self.facts = HarnessFacts(
            "black-box mutation", programs, spreads_itself=True, wants_all_cores=True
        )
        with builder.scratch() as scratch:
            for line in lines:
                done = runner.run(line, b"", scratch, min(target.timeout, _START_SECONDS)).done
                line.require_started(done.returncode, done.log)

    def replay(self, inputs: Sequence[Path], timeout: float) -> Iterator[Outcome]:
        for file in inputs:
            got = self._judge(file.read_bytes(), timeout)
            if got.lacks_stack:
                self.note(_NAMELESS)
            yield Outcome(
                file, got.seconds, got.failure, got.log, got.peak_mb, provenance=got.provenance
            )

    def plain_commands(self, file: Path, outcome: Outcome) -> Sequence[process.Command]:
        """The one that failed; all of them if they disagree, or if none failed."""
        lines = self._oracle.lines
        is_mismatch = outcome.failure and outcome.failure.kind is Kind.MISMATCH
        failed = [line for line in lines if list(line.words) == outcome.provenance.get("argv")]
        shown = lines if is_mismatch else failed or lines
        return [self._oracle.runner.command(line, file.read_bytes(), file.parent) for line in shown]

    def _judge(self, data: bytes, timeout: float) -> Judgement:
        with self._builder.scratch() as scratch:
            got = self._oracle.judge(
                data, scratch, timeout, partial(blackbox.legible, self._builder)
            )
        return self._tracer.with_stack(got, data, timeout)

    def fuzz(self, job: FuzzJob, watcher: Watcher) -> FuzzResult:
        parents = self._parents(job)
        max_len = self._max_len or max(DEFAULT_MAX_LEN, *(2 * len(p.data) for p in parents))
        mutator = Mutator(parents, self._words, max_len, job.seed)
        confirm = partial(self._judge, timeout=job.timeout)
        with self._builder.scratch() as scratch:
            result = FuzzRun(self._oracle, mutator, job, watcher, confirm).run(scratch)
        if result.counters[CONTAINED] > 100 and not result.counters[CLEAN]:
            self.note(_ALL_REJECTED)
        return result

    def _parents(self, job: FuzzJob) -> list[Parent]:
        """In an order that depends on their content alone."""
        root, tracked = self._builder.root, set(self._builder.checkout.sources.files)
        names: dict[bytes, str | None] = {}
        for file in sorted(f.resolve() for f in (*job.seeds.iterdir(), *job.corpus.iterdir())):
            name = str(file.relative_to(root)) if file.is_relative_to(root) else ""
            if file.is_file():
                data = file.read_bytes()
                is_kept = name in tracked and name.isprintable()
                names[data] = names.get(data) or (name if is_kept else None)
        return [Parent(data, names[data]) for data in sorted(names)] or [Parent(b"", None)]
