"""Runs a property program once, and accepts no pass without its counters."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from fuzzgate.engines import blackbox
from fuzzgate.engines.plain.command_line import CommandLine, fill, require_base_lines
from fuzzgate.engines.property import PropertyTarget
from fuzzgate.engines.property.batch import SeededBatch
from fuzzgate.engines.property.result import VARIABLE, ResultFiles
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import Failure, Kind
from fuzzgate.system import process

_FAILED = "property failure"
_ADVICE = "See the file protocol in docs/engines/property.md."


@dataclass(frozen=True)
class Trials:
    command: str
    done: process.Finished
    result: ResultFiles
    failure: Failure | None
    provenance: Mapping[str, object]

    @property
    def log(self) -> str:
        return f"$ {self.command}\n{self.done.log.rstrip()}\n[it {self.done.ending}]\n"


class Program:
    def __init__(self, builder: Builder, target: PropertyTarget) -> None:
        self._builder = builder
        self._memory_mb = target.rss_limit_mb
        self._env = blackbox.environment(builder)
        self._generate = CommandLine.of(builder, target.generate, self._env)
        self._replay = CommandLine.of(builder, target.replay, self._env) if target.replay else None
        self.lines = [self._generate, *filter(None, [self._replay])]
        self.replays = self._replay is not None
        require_base_lines(builder, self.lines)

    def generate(self, seed: int, rounds: int, timeout: float) -> Trials:
        trials = self._run(self._generate, {"seed": seed, "rounds": rounds}, rounds, None, timeout)
        counters = trials.result.counters
        if not trials.failure and counters and not counters.checked:
            raise ToolError(
                f"all {rounds} trials of seed {seed} were skipped, so nothing was checked. "
                "Loosen the property's conditions, or raise `rounds`.",
                trials.log,
            )
        return trials

    def replay(self, data: bytes, timeout: float) -> Trials:
        if self._replay is None:
            raise ToolError("a raw input needs a `replay` command. Add one to the target.")
        return self._run(self._replay, {}, 1, data, timeout)

    def plain_command(self, file: Path) -> process.Command:
        if batch := SeededBatch.from_input(file.read_bytes()):
            return self._command(self._generate, {"seed": batch.seed, "rounds": batch.rounds}, file)
        assert self._replay
        return self._command(self._replay, {}, file)

    def _command(self, line: CommandLine, values: Mapping[str, int], file: Path) -> process.Command:
        """Whatever it writes goes beside `file`."""
        (folder := file.with_name("result")).mkdir(exist_ok=True)
        env = self._env | {VARIABLE: str(folder), "TMPDIR": str(file.parent)}
        return process.Command(line.argv(input=file, **values), self._builder.cwd, env)

    def _run(
        self,
        line: CommandLine,
        values: Mapping[str, int],
        count: int,
        data: bytes | None,
        timeout: float,
    ) -> Trials:
        with self._builder.scratch() as scratch:
            (file := scratch / "input").write_bytes(data or b"")
            command = self._command(line, values, file)
            folder = Path(command.env[VARIABLE])
            done = process.run(command, timeout=timeout, memory_mb=self._memory_mb)
            result = ResultFiles.read(folder, count)
            reported = any(folder.iterdir())
        if not reported:
            line.require_started(done.returncode, done.log)
        log = blackbox.legible(self._builder, done.log).replace(str(file), "{input}")
        done = replace(done, log=log)
        failure = self._failure(done, result, data or result.input or b"", timeout)
        shown = fill([line.written], values)[0]
        provenance = blackbox.ending(fill(line.words, values), done)
        trials = Trials(shown, done, result, failure, provenance)
        if not failure and result.problem:
            raise ToolError(f"`{shown}` proves nothing: {result.problem}. {_ADVICE}", trials.log)
        return trials

    def _failure(
        self, done: process.Finished, result: ResultFiles, data: bytes, timeout: float
    ) -> Failure | None:
        if failure := blackbox.limit_failure(done, timeout, self._memory_mb):
            return failure
        if not done.returncode and not result.claims_failure:
            return None
        report = blackbox.known_report(done.log)
        if result.identity:
            stated = report or Failure(Kind.CRASH, _FAILED, result.identity)
            return replace(stated, identity=result.identity, readable=True)
        if report or not result.claims_failure:
            return report or blackbox.bare_failure(done.returncode, done.log, data)
        return Failure(Kind.CRASH, _FAILED, "a trial failed, and the program gave no identity")
