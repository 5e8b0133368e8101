"""What every engine provides. `abilities.py` has what only some do."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Generic, TypeVar

from fuzzgate.engines.values import (
    BuildSettings,
    FuzzJob,
    FuzzResult,
    HarnessFacts,
    Outcome,
    Toolchain,
    Watcher,
)
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.catalog import Leg, Target

T = TypeVar("T", bound=Target)


class Harness(ABC):
    """A built leg. Several threads may use it at once. Without proof, it raises `ToolError`."""

    facts: HarnessFacts
    notices: Sequence[str] = ()
    """What the report should say about it. May grow as it runs."""

    def note(self, notice: str) -> None:
        """Adds it to `notices`, once."""
        self.notices = [*dict.fromkeys([*self.notices, notice])]

    @abstractmethod
    def replay(self, inputs: Sequence[Path], timeout: float) -> Iterator[Outcome]:
        """One outcome for each input, whole and in order. Lazy: callers often stop early."""

    @abstractmethod
    def fuzz(self, job: FuzzJob, watcher: Watcher) -> FuzzResult:
        """Fuzz until the time is up. It may return at a failure: the caller starts it again."""


class Engine(ABC, Generic[T]):
    """Stateless."""

    @abstractmethod
    def build(self, builder: Builder, target: T) -> Harness:
        """Call through `harness_of`, which runs the `build` script first, and only once."""

    def build_settings(self, leg: Leg, target: T) -> BuildSettings:
        return BuildSettings()

    def toolchain(self, target: T) -> Toolchain:
        return Toolchain()
