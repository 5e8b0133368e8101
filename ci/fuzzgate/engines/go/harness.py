"""One fuzz function of a built test binary."""

import re
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from fuzzgate import crashes
from fuzzgate.crashes import go_log
from fuzzgate.engines.abilities import Parts, Reach
from fuzzgate.engines.batches import in_batches
from fuzzgate.engines.go import encoding
from fuzzgate.engines.go.build import Package
from fuzzgate.engines.go.function import STARTUP_SECONDS, FuzzFunction
from fuzzgate.engines.go.fuzzing import FuzzRun
from fuzzgate.engines.go.gains import gains
from fuzzgate.engines.go.reach import GoReach
from fuzzgate.engines.go.source import own_code
from fuzzgate.engines.libfuzzer.hangs import HangWatch
from fuzzgate.engines.limits import MemoryWatch, broken_limit, named_by_message
from fuzzgate.engines.protocol import Harness
from fuzzgate.engines.pruning import keep_gaining
from fuzzgate.engines.values import FuzzJob, FuzzResult, HarnessFacts, Outcome, Watcher
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import Failure
from fuzzgate.system import process
from fuzzgate.system.files import write_atomic

_LONGEST_DECODED = 2000


class GoHarness(Harness):
    def __init__(self, builder: Builder, package: Package, name: str) -> None:
        self.builder = builder
        self.function = FuzzFunction(builder, package, name)
        self.facts = HarnessFacts(
            toolchain=f"Go {'.'.join(map(str, package.release))}",
            programs=[package.binary],
            source=package.functions[name],
            own_seeds=[*self.function.seeds],
            seed_places=self.function.seeds,
            spreads_itself=True,
            shortest_timeout=0.3,
        )

    def replay(self, inputs: Sequence[Path], timeout: float) -> Iterator[Outcome]:
        return in_batches(inputs, lambda batch: self._replay_batch(batch, timeout))

    def _replay_batch(self, inputs: Sequence[Path], timeout: float) -> list[Outcome]:
        """One process: outcomes up to the first failure, and at least one."""
        memory = MemoryWatch(self.builder.leg.target.rss_limit_mb, signal.SIGUSR2)
        done, starts, hangs = self._run(inputs, timeout, memory)
        ran = len(starts)
        if ran > 1 and (memory.exceeded or "\n=== PAUSE " in done.log):
            # Go keeps memory for a while, and parallel tests run together: any may be the cause.
            halves = inputs[: ran // 2], inputs[ran // 2 : ran]
            return [outcome for half in halves for outcome in self.replay(half, timeout)]
        seconds = [end - start for start, end in pairwise([*starts, hangs.ended])]
        passed = [Outcome(inputs[n], seconds[n], alone=n == 0) for n in range(ran - 1)]
        name = f"{self.function.name}/{_numbered(ran - 1)}"
        log = done.log.rpartition(f"=== RUN   {name}\n")[2]
        finished = done.succeeded and re.search(rf"--- (?:PASS|SKIP): {name} ", log)
        failure = None
        if limit := broken_limit(_last_seen(log), hangs, memory):
            failure, log = limit, f"{log}fuzzgate stopped this input: {limit.message}.\n"
        elif not finished:
            failure = self.function.failure_in(log) or _exit_failure(done.returncode, log)
        peak_mb = memory.peak_mb if failure or len(inputs) == 1 else None
        return [*passed, Outcome(inputs[ran - 1], seconds[-1], failure, log, peak_mb, ran == 1)]

    def _run(
        self, inputs: Sequence[Path], timeout: float, memory: MemoryWatch
    ) -> tuple[process.Finished, list[float], "_StackWatch"]:
        """The process, the time at which each input began, and what was seen of the last."""
        function, starts = self.function, list[float]()
        began = re.compile(rb"=== RUN   %b/(\d+)\n" % function.name.encode())
        with self.builder.scratch() as scratch:
            hangs = _StackWatch(timeout, scratch / "samples")
            (scratch / function.name).mkdir()
            for number, file in enumerate(inputs):
                (scratch / function.name / _numbered(number)).write_bytes(self._content(file))

            def read(lines: bytes) -> None:
                for number in began.findall(lines):
                    if int(number) == len(starts):
                        starts.append(time.monotonic())
                        hangs.next_input()

            def tick(pid: int) -> None:
                if starts:
                    memory.tick(pid)
                    hangs.tick(pid, time.monotonic() - starts[-1])

            flags = [rf"-test.run=^{function.name}$/^\d+$", "-test.v", "-test.failfast"]
            done = process.run(
                function.command(flags, scratch, FUZZGATE_GO_SAMPLES=str(scratch / "samples")),
                timeout=STARTUP_SECONDS + timeout * len(inputs),
                on_lines=read,
                on_tick=tick,
            )
            hangs.end()
        if not starts:
            raise ToolError(f"{function.name} {done.ending} before its first input", done.log)
        memory.peak_mb = max(memory.peak_mb, done.peak_mb)
        return done, starts, hangs

    def _content(self, file: Path) -> bytes:
        data, function = file.read_bytes(), self.function
        try:
            if file.parent == function.native_corpus and not data.startswith(encoding.HEADER):
                raise ValueError(f"`go test` needs it to start with `{encoding.HEADER.decode()}`")
            return encoding.render(encoding.fit(data, function.types))
        except ValueError as error:
            if file.parent == self.builder.checkout.working_corpus(self.builder.leg.target_name):
                return encoding.zeros(function.types)  # Made for earlier arguments; prune drops it.
            raise ToolError(
                f"{self.builder.checkout.relative(file)} is not an input for {function.name}"
                f"({', '.join(function.types)}): {error}. Correct or remove the file."
            ) from error

    def plain_commands(self, file: Path, outcome: Outcome) -> Sequence[process.Command]:
        name = self.function.name
        write_atomic(file.parent / name / "input", self._content(file))
        flags = [f"-test.run=^{name}$/^input$", f"-test.timeout={self.builder.leg.target.timeout}s"]
        return [self.function.command(flags, file.parent)]

    def fuzz(self, job: FuzzJob, watcher: Watcher) -> FuzzResult:
        with self.builder.scratch() as scratch:
            return FuzzRun(self.function, self.replay, job, watcher, scratch).run()

    def gains(
        self, inputs: Sequence[Path], timeout: float, baseline: int | None = None
    ) -> Iterator[Outcome]:
        return gains(self.function, self.replay, inputs, timeout)

    def prune(self, corpus: Path, kept: Path) -> None:
        keep_gaining(self, corpus, kept, self.builder.leg.target.timeout)

    def reach(self) -> Reach:
        return GoReach(self.function)

    def as_seed(self, data: bytes) -> bytes:
        return data if data.startswith(encoding.HEADER) else self.function.encoded(data) or data

    def parts(self, data: bytes) -> Parts:
        arguments = encoding.fit(data, self.function.types)
        return Parts(
            encoding.texts(arguments),
            lambda values: encoding.render(encoding.with_texts(arguments, values)),
        )

    def decode(self, file: Path) -> str:
        with suppress(ValueError):
            arguments = encoding.fit(file.read_bytes(), self.function.types)
            return ", ".join(map(str, arguments))[:_LONGEST_DECODED]
        return ""

    def own_code(self, source: str) -> str:
        return own_code(source, self.function.name)


class _StackWatch(HangWatch):
    stop_signal = signal.SIGUSR2

    def __init__(self, timeout: float, file: Path) -> None:
        super().__init__(timeout)
        self.ended = 0.0
        self._file = file
        self._dumps: list[str] = []
        self._asked = self._from = 0

    def next_input(self) -> None:
        """Samples so far are of one that only came close to the limit."""
        self._from = self._asked

    def observe(self, pid: int) -> None:
        self._asked += 1
        process.send_signal(pid, signal.SIGUSR1)

    def end(self) -> None:
        self.ended = time.monotonic()
        if self.stopped:
            self._dumps = self._file.read_text(errors="replace").split("\0")[self._from : -1]

    def hang(self, last_words: Failure) -> Failure:
        samples = tuple(filter(None, map(go_log.busy_stack, self._dumps)))
        return replace(super().hang(last_words), samples=samples)


def _numbered(number: int) -> str:
    """Go runs a folder's files in the order of their names."""
    return f"{number:04}"


def _last_seen(log: str) -> Failure:
    return replace(crashes.exit_failure(2, "", "go"), frames=go_log.busy_stack(log))


def _exit_failure(returncode: int, log: str) -> Failure:
    """`log.Fatal` says why it exits; the testing package's own lines do not."""
    own_words = re.sub(r"(?m)^ *(?:--- \w+: .*|=== \w+ .*|FAIL|PASS)$", "", log)
    return named_by_message(crashes.exit_failure(returncode, own_words, "go"))
