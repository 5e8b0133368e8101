"""A class run by Jazzer, in a JVM whose memory and files are under our control."""

import os
import re
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from fuzzgate import crashes
from fuzzgate.crashes import jvm_log
from fuzzgate.engines.abilities import Reach
from fuzzgate.engines.jazzer import JazzerTarget, jars
from fuzzgate.engines.jazzer.reach import INSTRUMENTED, JvmReach
from fuzzgate.engines.libfuzzer import fuzzing
from fuzzgate.engines.libfuzzer.artifacts import read_artifact
from fuzzgate.engines.libfuzzer.driver import LibFuzzerHarness
from fuzzgate.engines.libfuzzer.hangs import HangWatch
from fuzzgate.engines.libfuzzer.program import STARTUP_SECONDS
from fuzzgate.engines.values import (
    FailingInput,
    FuzzJob,
    FuzzResult,
    HarnessFacts,
    Outcome,
    Watcher,
)
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import Failure, Stack
from fuzzgate.system import process

OUTSIDE_HEAP_MB = 1024
"""What a JVM may hold beside its heap: classes, compiled code, threads and libFuzzer."""

_JVM_OPTIONS = (
    "-XX:+IgnoreUnrecognizedVMOptions",
    "-XX:-OmitStackTraceInFastThrow",  # Or an exception that is thrown often loses its stack.
    "-XX:+UseParallelGC",
    "-XX:+CriticalJNINatives",
    "-XX:+EnableDynamicAgentLoading",
    "-Djdk.attach.allowAttachSelf=true",
    "-XX:-CreateCoredumpOnCrash",
)
_DISABLE = "--disabled_hooks="
_GUIDANCE = "com.code_intelligence.jazzer.sanitizers.RegexRoadblocks"
"""These hooks find nothing and only guide mutation, yet take half of a start."""

NO_CORPUS = '/no-corpus" does not exist'
_NOISE = re.compile(r"^INFO: (?:Loaded \d+ hooks from|Instrumented) .*\n", re.MULTILINE)
_THREAD_DUMP = re.compile(
    r"^(?:[\d :-]{19}\n)?Full thread dump (?s:.*?)(?:\Z|^JNI global .*\n+(?:Heap\n(?: .*\n)*)?)",
    re.MULTILINE,
)
_NOT_INSTRUMENTED = re.compile(r"Failed to instrument ([\w./$]+)")
_WRITTEN = re.compile(rb"Test unit written to (\S+/crash-[0-9a-f]{40})\n")


class JazzerHarness(LibFuzzerHarness):
    runtime = "jvm"

    def __init__(
        self,
        builder: Builder,
        target: JazzerTarget,
        ours: Sequence[Path],
        classpath: Sequence[Path],
    ) -> None:
        """`ours` goes ahead of the target's own class path."""
        class_name = target.class_name
        # Jazzer reads each of its flags from a variable too, and some of them hide findings.
        env = builder.environment()
        env = {k: v for k, v in env.items() if not k.startswith("JAZZER_")} | {
            name: env[name] for name in builder.leg.target.env
        }
        java = Path(env.get("JAVA_HOME", ""), "bin/java")
        super().__init__(builder, [java if java.is_absolute() and java.exists() else "java"], env)
        self.rss_limit_mb = self.target.rss_limit_mb + OUTSIDE_HEAP_MB
        self._ours, self.classpath = ours, classpath
        self._class_name = class_name
        self._instrumented: set[str] = set()
        # Flags outrank what `env`, a system property or a jar's manifest may say.
        self._jazzer_flags = [f"--target_class={class_name}", "--hooks=true", "--ignore="]
        self._jazzer_flags += [f"--target_method={target.method}"] if target.method else []
        self._jazzer_flags += [flag for flag in self.flags if flag.startswith("--")]
        self.flags = [flag for flag in self.flags if not flag.startswith("--")]
        with builder.scratch() as scratch:
            done, seeds = self._load(class_name, scratch)
        self.require_started(done)
        java_version = re.search(r'version "([^"\n]+)"', done.log)
        version = jars.version_in([*ours, *classpath], jars.JAZZER.artifact)
        files = (file for entry in classpath for file in (entry, *entry.rglob("*.class")))
        self.facts = HarnessFacts(
            f"Jazzer {version}" + (f", Java {java_version[1]}" if java_version else ""),
            programs=[*filter(Path.is_file, files)],
            source=builder.root / target.harness if target.harness else None,
            own_seeds=seeds,
            start_seconds=4,
            minimize_time_factor=5,
        )

    def _load(self, class_name: str, scratch: Path) -> tuple[process.Finished, list[Path]]:
        """The signature check: Jazzer finds the class and its method, and takes our flags.

        Also gives the seeds that the harness brings with it.
        """
        done = self._start_only(scratch)
        if NO_CORPUS not in done.log:
            raise ToolError(
                f"Jazzer {done.ending} as it loaded {class_name}. It needs that class on the "
                "`classpath`, with a `public static void fuzzerTestOneInput` method. "
                "For a @FuzzTest, name it in `method`.",
                done.log,
            )
        return done, []

    def _start_only(self, scratch: Path) -> process.Finished:
        """libFuzzer gets control once the target is ready, and exits at a missing corpus."""
        arguments = ["--hooks=false", *self.flags, f"{scratch}/no-corpus"]
        command = self.replay_command(arguments, scratch, jvm=["-showversion"])
        return process.run(command, timeout=STARTUP_SECONDS)

    def _jvm(self, scratch: Path, options: Sequence[str] = ()) -> list[str | Path]:
        """Whatever the JVM and Jazzer write goes into `scratch`."""
        classpath = [*self._ours, *self.classpath]
        return [
            *self.argv,
            *_JVM_OPTIONS,
            *options,
            f"-Xmx{self.target.rss_limit_mb}m",
            f"-Djava.io.tmpdir={scratch}",
            f"-Djazzer.internal.basedir={scratch}",
            f"-XX:ErrorFile={scratch}/fatal.log",
            f"-XX:ReplayDataFile={scratch}/compiler.log",
            "-cp",
            os.pathsep.join(map(str, classpath)),
            "com.code_intelligence.jazzer.Jazzer",
            *self._jazzer_flags,
            f"--reproducer_path={scratch}",
        ]

    def command(self, arguments: Sequence[str | Path], scratch: Path) -> process.Command:
        """For fuzzing. A JVM takes seconds to start, so it stays up past exceptions."""
        # With no limit on runs, whatever a @FuzzTest's `maxExecutions` says.
        argv = [*self._jvm(scratch), "--keep_going=0", "-runs=-1", *arguments, *self.own_args]
        return replace(super().command([], scratch), argv=argv)

    def replay_command(
        self, arguments: Sequence[str | Path], scratch: Path, jvm: Sequence[str] = ()
    ) -> process.Command:
        # The optimizing compiler would double the cost of a start. `_DumpWatch` keeps the time.
        program = self._jvm(scratch, ["-XX:TieredStopAtLevel=1", *jvm])
        disabled = [flag for flag in self._jazzer_flags if flag.startswith(_DISABLE)] or [_DISABLE]
        unguided = f"{disabled[-1]}:{_GUIDANCE}".replace("=:", "=")
        # Far past any limit of ours: it only ends a stuck JVM whose fuzzgate was killed.
        backstop = f"-timeout={2 * (self.target.timeout + STARTUP_SECONDS)}"
        argv = [*program, unguided, "--keep_going=1", *arguments, backstop, *self.own_args]
        return replace(super().command([], scratch), argv=argv)

    def plain_commands(self, file: Path, outcome: Outcome) -> Sequence[process.Command]:
        """With the target's own time limit, since no watch of ours will be there."""
        (command,) = super().plain_commands(file, outcome)
        limits = [n for n, word in enumerate(command.argv) if str(word).startswith("-timeout=")]
        return [replace(command, argv=[w for n, w in enumerate(command.argv) if n != limits[1]])]

    def merge_program(self, scratch: Path) -> Sequence[str | Path]:
        return self._jvm(scratch)

    def gains(
        self, inputs: Sequence[Path], timeout: float, baseline: int | None = None
    ) -> Iterator[Outcome]:
        """Jazzer ignores exceptions while it lists coverage, so the inputs are replayed first."""
        passing = []
        for outcome in self.replay(inputs, timeout):
            if outcome.failure:
                yield outcome
            else:
                passing.append(outcome.input)
        yield from super().gains(passing, timeout, baseline)

    def reach(self) -> Reach:
        classes = self._class_name, self.classpath, self._instrumented
        return JvmReach(self, self.replay_command, *classes)

    def hang_watch(self, timeout: float) -> HangWatch:
        return _DumpWatch(timeout)

    def legible(self, log: str) -> str:
        def main_thread(dump: re.Match[str]) -> str:
            is_last = dump.start() <= last < dump.end()
            return "".join(re.findall(r'(?m)^"main" .*\n(?:[ \t].*\n)*', dump[0])) * is_last

        last = log.rfind('\n"main" ')
        return _NOISE.sub("", _THREAD_DUMP.sub(main_thread, log))

    def require_started(self, done: process.Finished) -> None:
        super().require_started(done)
        self._instrumented.update(INSTRUMENTED.findall(done.log))
        if failed := _NOT_INSTRUMENTED.search(done.log):
            self.notices = [
                f"Jazzer could not instrument {failed[1]}, so that class gives no coverage. "
                "If it was compiled for a very new Java, compile it with an older `--release`."
            ]

    def fuzz(self, job: FuzzJob, watcher: Watcher) -> FuzzResult:
        with self.builder.scratch() as scratch, ThreadPoolExecutor(1) as pool:
            findings = _Findings(scratch / "artifacts", watcher, pool)
            result = fuzzing.fuzz(self, scratch, job, watcher, on_lines=findings.read)
            for passed_on in findings.passed_on:
                passed_on.result()
        return replace(
            result,
            # A JVM's start is not fuzzing, but a job that it cuts short must use up the budget.
            seconds=max(result.seconds - result.startup_seconds, min(result.seconds, job.seconds)),
            # What fails on the empty input may well fail on all, and then nothing was fuzzed.
            started=result.started and not findings.fails_on_nothing,
        )


class _Findings:
    """Those that Jazzer reports and goes past. Its exit code of 0 says nothing of them."""

    def __init__(self, artifacts: Path, watcher: Watcher, pool: ThreadPoolExecutor) -> None:
        self._artifacts = artifacts
        self._watcher = watcher
        self._pool = pool
        self._report: process.CappedLog | None = None
        self.passed_on: list[Future[None]] = []
        self.fails_on_nothing = False

    def read(self, lines: bytes) -> None:
        for line in lines.splitlines(keepends=True):
            if line.startswith(jvm_log.FINDING.encode()):
                self._report = process.CappedLog()
            if self._report:
                self._report.add(line)
                if written := _WRITTEN.search(line):
                    self._take(Path(os.fsdecode(written[1])).name, str(self._report))

    def _take(self, name: str, log: str) -> None:
        self._report, file = None, self._artifacts / name
        if file.is_file():
            failure = crashes.parse(log, "jvm") or crashes.exit_failure(1, log, "jvm")
            failing = FailingInput(read_artifact(file), failure, log, name)
            file.unlink()
            self.fails_on_nothing |= not failing.data
            # Verifying takes seconds, in which a full pipe would stall the fuzzer into a timeout.
            self.passed_on.append(self._pool.submit(self._watcher.failure, failing))


class _DumpWatch(HangWatch):
    """Samples the main thread by thread dumps, and stops the input once it has enough."""

    stop_signal = signal.SIGKILL
    _ENOUGH = 6

    def __init__(self, timeout: float) -> None:
        super().__init__(timeout)
        self._dump = b""
        self._is_asking = False
        self._samples: list[Stack] = []
        self._loading_until = 0.0
        self._running_for = 0.0

    def tick(self, pid: int, running_for: float) -> None:
        self._running_for = running_for
        counted = running_for - self._loading_until
        if len(self._samples) < self._ENOUGH and self.timeout < counted < self.timeout + 10:
            self.observe(pid)
        else:
            super().tick(pid, counted)

    def observe(self, pid: int) -> None:
        if not self._is_asking:
            self._is_asking = True
            process.send_signal(pid, signal.SIGQUIT)

    def read(self, lines: bytes) -> None:
        if b"Running: " in lines:
            self._samples, self._loading_until = [], 0
        if not self._is_asking:
            return
        self._dump += lines
        if b"\nJNI global ref" in self._dump:
            stacks = jvm_log.main_stacks(self._dump.decode(errors="replace"))
            self._dump, self._is_asking = b"", False
            for stack in stacks:
                self._note(stack)

    def _note(self, stack: Stack) -> None:
        if any(frame.function.startswith("sun.instrument.") for frame in stack):
            # Instrumenting a class on its first use is not the input's time.
            self._samples, self._loading_until = [], min(self._running_for, STARTUP_SECONDS)
        else:
            self._samples.append(stack)

    def hang(self, last_words: Failure) -> Failure:
        frames = self._samples[-1] if self._samples else last_words.frames
        hang = super().hang(last_words)
        return replace(hang, frames=frames, samples=tuple(self._samples), runtime="jvm")
