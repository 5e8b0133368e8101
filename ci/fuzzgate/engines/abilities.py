"""What only some engines and harnesses can do. Callers ask with `isinstance`."""

from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from fuzzgate.engines.values import Outcome
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.failure import Diagnosis, Kind
from fuzzgate.system import process

Line = tuple[str, int]
"""A file, as a path from the repository's root, and a line in it."""
Trace = tuple[Path, Set[Line]]
"""An input, and the lines that it runs."""


@dataclass(frozen=True)
class Parts:
    """An input as byte strings that may each shrink freely, and the way back to a valid file."""

    values: Sequence[bytes]
    assemble: Callable[[Sequence[bytes]], bytes] = b"".join


@dataclass(frozen=True)
class Sources:
    """The files that an engine's own tools put into a program, or copies of them."""

    files: Sequence[Path] = ()
    suffixes: Sequence[str] = ()
    """If code in other languages may get in unseen: the kinds of file that are all listed."""


@dataclass(frozen=True)
class DebugCase:
    """An input, as it has just run on one build."""

    builder: Builder
    outcome: Outcome
    diagnosis: Diagnosis | None
    """None if it passes."""
    commands: Sequence[process.Command]
    """Replay it without fuzzgate. There are several only if a target compares their results."""
    folder: Path
    """Holds the files that those commands name, and outlives the run."""

    @property
    def kind(self) -> Kind | None:
        return self.diagnosis.kind if self.diagnosis else None

    @property
    def running_file(self) -> Path:
        """A debugger writes the program's process id there, as the program takes the input."""
        return self.folder / "running"

    @property
    def stopped_file(self) -> Path:
        """A debugger makes it when it first gives the user its prompt."""
        return self.folder / "stopped"


@dataclass(frozen=True)
class DebugSession:
    """A debugger to start on the user's terminal."""

    command: process.Command
    advice: str
    """The first things to type."""


@dataclass(frozen=True)
class DebugStep:
    """One thing that the user does to start a debugger."""

    advice: str
    command: process.Command


class Reach(Protocol):
    """A target's code, as paths from the repository's root. Lazy: callers often stop early.

    Where the program cannot tell, a method raises `ToolError`.
    """

    def harness_file(self) -> str | None:
        """The one that holds the entry point; None in a program without debug information."""

    def linked(self) -> Iterator[str]:
        """Those with code that the target links or imports. A file may come more than once."""

    def executed(self, inputs: Sequence[Path]) -> Iterator[str]:
        """Those whose code these passing inputs run."""


# Of a harness:


@runtime_checkable
class Prunes(Protocol):
    def prune(self, corpus: Path, kept: Path) -> None:
        """Copy a subset with the same coverage into the empty folder `kept`."""


@runtime_checkable
class MeasuresGains(Protocol):
    def gains(
        self, inputs: Sequence[Path], timeout: float, baseline: int | None = None
    ) -> Iterator[Outcome]:
        """Like `replay`, but with each `gain`, in any order, and with no proof of a pass.

        Given `baseline`, an engine that can do so compares each input with only that many first.
        """


@runtime_checkable
class TracesLines(Protocol):
    def trace(self, inputs: Sequence[Path], lines: Set[Line]) -> Iterator[Trace]:
        """Which of these lines each passing input runs, with no second build. Lazy."""


@runtime_checkable
class ReplaysInForks(Protocol):
    def prepare_forks(self) -> None:
        """Does ahead of time what the first fork would wait for. It runs none of the target."""

    def replay_in_forks(self, inputs: Sequence[Path], timeout: float) -> Iterator[Outcome]:
        """Like `replay`, for a long search: cheaper, but a fork's outcome is no proof."""


@runtime_checkable
class DecodesInputs(Protocol):
    def decode(self, file: Path) -> str:
        """The value that the harness makes of an input, where that is more than its bytes."""


@runtime_checkable
class SplitsInputs(Protocol):
    def parts(self, data: bytes) -> Parts:
        """For inputs whose bytes cannot all be cut freely."""


@runtime_checkable
class EncodesSeeds(Protocol):
    def as_seed(self, data: bytes) -> bytes:
        """An input that `replay` accepts, in the form that the engine's own tools accept."""


@runtime_checkable
class SharesSourceFile(Protocol):
    def own_code(self, source: str) -> str:
        """The part of the harness's source file that decides what an input means."""


@runtime_checkable
class TellsReach(Protocol):
    def reach(self) -> Reach:
        """What the built program says of its own code."""


@runtime_checkable
class ReplaysPlainly(Protocol):
    def plain_commands(self, file: Path, outcome: Outcome) -> Sequence[process.Command]:
        """What a person would run to see this outcome. Further files may go beside `file`."""


# Of an engine:


@runtime_checkable
class Debugs(Protocol):
    def unoptimized(self, builder: Builder, target: Any) -> Builder:
        """A build with readable variables, which may be this one. `ToolError` says why not."""

    def debugger(self, case: DebugCase, wanted: str | None) -> DebugSession | Sequence[DebugStep]:
        """The debugger to start, or how the user starts one. `wanted` names a native one."""


@runtime_checkable
class PreparesBuild(Protocol):
    def prepare(self, builder: Builder) -> None:
        """Before a `build` or `check` script: provide the files that its variables name."""


@runtime_checkable
class ChecksWithoutLinking(Protocol):
    def check(self, builder: Builder, target: Any) -> None:
        """A signature check that costs less than building the harness."""


@runtime_checkable
class LocatesCode(Protocol):
    def code_path(self, builder: Builder, target: Any) -> Path:
        """The program or folder that the target names. On the base, it must be the base's."""


@runtime_checkable
class ListsSources(Protocol):
    def sources(self, builder: Builder, target: Any, harness: Any) -> Sources:
        """Beside those that a `build` script reads. Raises `ToolError` if some may be missing."""


@runtime_checkable
class Advises(Protocol):
    def advice(self, target: Any) -> Sequence[str]:
        """What `doctor` should explain about this machine."""


@runtime_checkable
class ReadsOwnOutput(Protocol):
    def failing_inputs(self, folder: Path) -> Sequence[Path]:
        """If `folder` is the output of the engine's own tools: the inputs in it to triage."""

    def calls_it_a_hang(self, file: Path) -> bool:
        """Whether the engine's own tools saved this input for being slow."""
