"""Line coverage as an engine measures it, and what the engines' measurements share."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from fuzzgate.engines.abilities import Line
from fuzzgate.engines.build_log import BUILD_TIMEOUT_SECONDS
from fuzzgate.engines.builds import builder_of
from fuzzgate.engines.protocol import Harness
from fuzzgate.engines.workspace import Builder, Workspace
from fuzzgate.model.catalog import Target
from fuzzgate.model.errors import ToolError
from fuzzgate.system import process


@dataclass(frozen=True)
class Function:
    name: str
    first: int
    last: int
    hits: int


@dataclass
class FileCoverage:
    hits: Counter[int] = field(default_factory=Counter)
    """For each line that holds code, also if it never ran."""
    functions: list[Function] = field(default_factory=list)


@dataclass
class Measurement:
    tool: str
    inputs: int = 0
    failing: int = 0
    files: dict[str, FileCoverage] = field(default_factory=lambda: defaultdict(FileCoverage))
    """By absolute path."""
    harness_files: Sequence[Path] = ()
    """Those that the tool leaves out, although calls begin there."""


class Meter(ABC):
    """A target that is built for line coverage, with the ecosystem's own tool to read it."""

    first_inputs: Sequence[bytes] = (b"", b"\n")
    """What the engine starts from, but does not keep in its corpus."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.timeout = builder.leg.target.timeout

    @abstractmethod
    def measure(self, inputs: Sequence[Path]) -> Measurement:
        """An input that fails may leave no coverage."""

    def lines_run(self, inputs: Sequence[Path]) -> set[Line]:
        files = own_files(self.measure(inputs), self.builder.workspace)
        return {(name, line) for name, file in files.items() for line in +file.hits}


@runtime_checkable
class MeasuresCoverage(Protocol):
    def meter(self, builder: Builder, target: Any) -> Meter:
        """Does all the building, which may happen while the leg still fuzzes."""


def measurement_of(tool: str, inputs: Sized, passing: Sized) -> Measurement:
    if not len(passing):
        raise ToolError(
            "every input fails, so there is nothing to measure. Add a seed that passes."
        )
    return Measurement(tool, len(passing), len(inputs) - len(passing))


def profile(harness: Harness, inputs: Sequence[Path], timeout: float) -> list[Path]:
    """Replay each input until it fails or its process ends well. Gives those that pass.

    A process that fails may write no profile, which loses the inputs that it ran before.
    """
    passing: list[Path] = []
    while inputs:
        lost: list[Path] = []
        in_process: list[Path] = []
        for outcome in harness.replay(inputs, timeout):
            if outcome.alone:
                passing, in_process = passing + in_process, []
            if outcome.failure:
                lost, in_process = lost + in_process, []
            else:
                in_process.append(outcome.input)
        passing, inputs = passing + in_process, lost
    return passing


def variant(builder: Builder, target: Target, **keys: object) -> Builder:
    """The builder of a second build of the leg, with no sanitizer and with these keys.

    `target` is the catalog's: a built leg has keys of its own, and would share with no other.
    """
    target = target.model_copy(update={"sanitizers": ["none"], **keys})
    leg = replace(builder.leg, name=f"{builder.leg.name}+coverage", sanitizer="none", target=target)
    return builder_of(builder.workspace, leg)


def output_of(
    builder: Builder,
    argv: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: Path | None = None,
) -> str:
    """A tool's whole standard output, which may be far longer than a log."""
    with builder.scratch() as scratch:
        output = scratch / "output"
        command = process.Command(
            argv, cwd or builder.cwd, env or builder.environment(), stdin, output
        )
        done = process.run(command, timeout=BUILD_TIMEOUT_SECONDS)
        if not done.succeeded:
            raise ToolError(f"{Path(argv[0]).name} {done.ending}. Its log says why.", done.log)
        return output.read_text(errors="replace")


def own_files(measurement: Measurement, workspace: Workspace) -> dict[str, FileCoverage]:
    """By their path in the repository, also where a build or an install has copied them."""
    files: dict[str, FileCoverage] = {}
    for name, measured in measurement.files.items():
        if measured.hits and (own := _own_path(name, workspace)):
            file = files.setdefault(own, FileCoverage())
            file.hits.update(measured.hits)
            file.functions = _joined([*file.functions, *measured.functions])
    if not files:
        raise ToolError(
            f"{measurement.tool} saw none of the repository's files. "
            "Check that the harness is built from the sources here."
        )
    return dict(sorted(files.items()))


def _own_path(name: str, workspace: Workspace) -> str | None:
    sources = workspace.checkout.sources
    if not Path(name).is_file() or not (compiled := sources.find(name)):
        return None
    # A build may edit its copy, as with `sed -i`. That does no harm if no line has moved.
    original = sources.find(workspace.as_checked_out(name))
    return original.path if original and len(original.lines) == len(compiled.lines) else None


def _joined(functions: list[Function]) -> list[Function]:
    """A template is one function, however often it is instantiated."""
    by_place: dict[tuple[int, int], Function] = {}
    for function in functions:
        same = by_place.get(place := (function.first, -function.last))
        by_place[place] = replace(same, hits=same.hits + function.hits) if same else function
    return [by_place[place] for place in sorted(by_place)]
