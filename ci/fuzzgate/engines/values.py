"""The values that pass between an engine and its callers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from fuzzgate.engines.incremental.recipe import Recipe
from fuzzgate.model.catalog import Leg
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import Failure


@dataclass(frozen=True)
class Outcome:
    """One input, replayed to its end. No failure means that it provably ran and passed."""

    input: Path
    seconds: float
    failure: Failure | None = None
    log: str = ""
    peak_mb: int | None = None
    alone: bool = True
    """No other input ran before it in the same process."""
    provenance: Mapping[str, object] = field(default_factory=dict)
    """JSON values that say how it failed; kept in the report."""
    gain: int = 0
    """From `gains`: the coverage that it adds to the inputs before it, in the engine's unit."""


@dataclass(frozen=True)
class FailingInput:
    """A failure that the fuzzer reports, not yet believed."""

    data: bytes
    failure: Failure
    log: str
    name: str = ""
    """The engine's name for the input."""
    provenance: Mapping[str, object] = field(default_factory=dict)
    """JSON values that say how the input came about; kept in the report."""
    count: int = 1
    """How many failures it stands for, where the engine skips repeats by itself."""
    timeout: float | None = None
    """For a hang: the limit that it passed, if the engine's own is lower than the job's."""


@dataclass(frozen=True)
class FuzzJob:
    corpus: Path
    """The working corpus: flat, writable and shared. Files may arrive while the job runs."""
    seeds: Path
    """A flat, read-only folder of links to the seeds that pass. May be empty."""
    seconds: int
    seed: int
    timeout: int
    """For one input. It may be lower than the target's: what outlasts it is timed apart."""
    workers: int = 1
    longest_arrival: int = 0
    """The largest file that a producer may add to `corpus`; 0 if no producer runs."""
    words: Sequence[bytes] = ()
    """To use beside the target's dictionary, if the engine takes one."""
    quick_timeout: float | None = None
    """Lower still, for an engine that can keep it once the corpus is loaded."""
    expects_crashes: bool = False
    """The target has crashed before, so it pays to prepare for going on without a restart."""


class Watcher(Protocol):
    def progress(self, executions: int, coverage: int | None) -> None:
        """Totals of this job so far."""

    def failure(self, failing: FailingInput) -> None:
        """Call as soon as a failure is known, so that an interruption cannot lose it."""


@dataclass(frozen=True)
class FuzzResult:
    """A job that ran for its time or ended at a reported failure. Anything else is an error."""

    executions: int
    seconds: float
    command: str
    log: str
    started: bool = True
    """It got past its corpus, and ran inputs of its own making."""
    corpus_executions: int = 0
    """The part of `executions` that only loaded the corpus."""
    coverage: int | None = None
    startup_seconds: float = 0
    hang_seconds: float = 0
    """The part of `seconds` in which it was stuck."""
    counters: Mapping[str, int] = field(default_factory=dict)
    slow_inputs: Mapping[str, float] = field(default_factory=dict)


class SlowStart(ToolError):
    """A job's time ran out as it loaded its corpus."""


@dataclass(frozen=True)
class HarnessFacts:
    """What callers need to know about a built harness."""

    toolchain: str
    """Its engine and compiler, for the report."""
    programs: Sequence[Path] = ()
    """The files that it runs, so that a campaign notices a change in one outside `$OUT`."""
    source: Path | None = None
    """The harness's own source file, if the engine knows it."""
    own_seeds: Sequence[Path] = ()
    """Seeds that are written in the harness's code, as files."""
    seed_places: Mapping[Path, str] = field(default_factory=dict)
    """Where such a seed is written, as `file:line`. Its path, which edits keep, identifies it."""
    lacks_sanitizer: bool = False
    """The toolchain could not give the leg's sanitizer, so that it runs with none."""
    spreads_itself: bool = False
    """One job uses `FuzzJob.workers` cores; otherwise it gets a job for each core."""
    wants_all_cores: bool = False
    """Even the gate should give it the leg's whole share of the cores."""
    runs_a_second_over: bool = False
    """A job ends a second after `FuzzJob.seconds`, as libFuzzer's `-max_total_time` does."""
    shortest_timeout: float = 1
    """The lowest time limit at which `replay` still names a hang."""
    start_seconds: float = 0
    """About how long a process needs before its first input, where that is seconds."""
    minimize_time_factor: int = 1
    """Multiplies the gate's time for minimizing, where a replay takes seconds to start."""

    def job_seconds(self, left: float) -> int:
        """For a job that uses up the time that is `left`. Engines count only whole seconds."""
        # Rounding up would end a steered run later than the bare engine, which runs over already.
        return max(1, int(left + 0.1) if self.runs_a_second_over else round(left))


@dataclass(frozen=True)
class BuildSettings:
    variables: Mapping[str, str] = field(default_factory=dict)
    """What `build` and `check` get, beside `OUT`, `WORK`, `SRC` and `SANITIZER`."""
    identity: object = None
    """Legs share `$OUT` and `$WORK` if this, `build`, `dir`, `env` and sanitizer are equal."""
    recipe: Recipe | None = None
    """How to build a target that has no `build` script."""
    runs_in_out: bool = False
    """The harness starts in `$OUT`, in place of `dir`."""

    def identity_of(self, leg: Leg) -> tuple[object, ...]:
        """Equal for the legs that have one build."""
        target = leg.target
        script = (target.engine, self.recipe or target.build, target.dir, target.env)
        return (*script, leg.sanitizer, self.identity, self.variables)


@dataclass(frozen=True)
class Toolchain:
    programs: Sequence[str] = ()
    """Must be on the PATH."""
    debian_packages: Sequence[str] = ()
    script: str = ""
    """Installs the rest on a GitHub-hosted Ubuntu runner, without root; safe to run twice."""
    caches: Sequence[str] = ()
    """What a runner should keep between runs: paths that cannot make a build stale."""
    version_script: str = "clang --version; cc --version"
    """Prints which compilers build the target, when it is run in the target's `dir`."""
