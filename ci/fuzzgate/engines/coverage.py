"""Line coverage as an engine measures it, and what the engines' measurements share."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from fuzzgate.engines.build_log import BUILD_TIMEOUT_SECONDS
from fuzzgate.engines.builds import builder_of
from fuzzgate.engines.protocol import Harness
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import Sources
from fuzzgate.system import process

InputsOf = Callable[[Builder], Sequence[Path]]
"""The inputs to measure. Some may be made by the build, so it takes the builder that is built."""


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

    def passing(self, harness: Harness, inputs: Sequence[Path], timeout: float) -> list[Path]:
        """The inputs that can be measured. The others are counted as failing."""
        passing = [o.input for o in harness.replay(inputs, timeout) if not o.failure]
        if not passing:
            raise ToolError(
                "every input fails, so there is nothing to measure. Add a seed that passes."
            )
        self.inputs = len(passing)
        self.failing += len(inputs) - len(passing)
        return passing

    def profile(
        self, harness: Harness, inputs: Sequence[Path], timeout: float, profiles: Path
    ) -> None:
        """Replay until `profiles` is the work of passing inputs alone.

        A process that fails writes no profile, which loses the inputs before the failing one too.
        """
        while True:
            shutil.rmtree(profiles, ignore_errors=True)
            profiles.mkdir()
            passing = self.passing(harness, inputs, timeout)
            if len(passing) == len(inputs):
                return
            inputs = passing


@runtime_checkable
class MeasuresCoverage(Protocol):
    def coverage(self, builder: "Builder", target: Any, inputs_of: "InputsOf") -> "Measurement":
        """Line coverage, by the ecosystem's own tool."""


def variant(builder: Builder, **keys: object) -> Builder:
    """The builder of a second build of the leg, with no sanitizer and with these keys."""
    target = builder.leg.target.model_copy(update={"sanitizers": ["none"], **keys})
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


def own_files(measurement: Measurement, sources: Sources) -> dict[str, FileCoverage]:
    """By their path in the repository, also where a build or an install has copied them."""
    files: dict[str, FileCoverage] = {}
    for name, measured in measurement.files.items():
        source = sources.find(name) if measured.hits and Path(name).is_file() else None
        if source and source.path:
            file = files.setdefault(source.path, FileCoverage())
            file.hits.update(measured.hits)
            file.functions = _joined([*file.functions, *measured.functions])
    if not files:
        raise ToolError(
            f"{measurement.tool} saw none of the repository's files. "
            "Check that the harness is built from the sources here."
        )
    return dict(sorted(files.items()))


def _joined(functions: list[Function]) -> list[Function]:
    """A template is one function, however often it is instantiated."""
    by_place: dict[tuple[int, int], Function] = {}
    for function in functions:
        same = by_place.get(place := (function.first, -function.last))
        by_place[place] = replace(same, hits=same.hits + function.hits) if same else function
    return [by_place[place] for place in sorted(by_place)]
