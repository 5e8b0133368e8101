"""What to inflict, and what came of it."""

from dataclasses import dataclass, field
from enum import StrEnum

COMMANDS = ("smoke", "deep", "corpus prune", "campaign", "bisect", "bot")
FAULTS_IN_A_SERIES = 10


class Kind(StrEnum):
    KILL = "SIGKILL"
    FULL_TEMP = "full temporary folder"
    FULL_PROJECT = "full project folder"
    ERROR_BEFORE = "API error before the server acts"
    ERROR_AFTER = "API error after the server acts"


@dataclass(frozen=True)
class Fault:
    kind: Kind
    at: str = ""
    """A pattern for the step that it precedes, or the API's operation. If empty, chance decides."""


@dataclass(frozen=True)
class Series:
    command: str
    seed: int
    faults: tuple[Fault, ...] = ()
    """If there are none, they are drawn until `FAULTS_IN_A_SERIES` have struck."""

    @classmethod
    def of(cls, seed):
        return cls(COMMANDS[seed % len(COMMANDS)], seed)


@dataclass
class Outcome:
    series: Series
    struck: list[Kind] = field(default_factory=list)
    """Not the faults that came after their run had ended."""
    ended: int = 0
    """Runs that their fault ended. The others had no need of the disk, or tried a call again."""
    story: list[str] = field(default_factory=list)
    violation: str = ""
    """The first, which ends the series."""

    def __str__(self):
        heading = f"Seed {self.series.seed}, {self.series.command}: {self.violation or 'it held'}"
        return "\n  ".join([heading, *self.story])
