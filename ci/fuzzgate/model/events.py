"""What a run tells its listeners while it goes. Events arrive from several threads."""

from collections.abc import Callable
from dataclasses import dataclass

from fuzzgate.model.report import Finding, LegReport, Stage


@dataclass(frozen=True)
class StageStarted:
    leg: str
    stage: str
    budget: float | None = None


@dataclass(frozen=True)
class StageEnded:
    leg: str
    stage: Stage
    log: str = ""


@dataclass(frozen=True)
class BuildOutput:
    """Sent also while a build is silent."""

    leg: str
    text: str
    seconds: float


@dataclass(frozen=True)
class Progressed:
    leg: str
    seconds_left: float
    executions: int
    per_second: float
    coverage: int | None


@dataclass(frozen=True)
class EvidenceFound:
    """Files to keep, by their path in the report. Sent at once, so that a kill loses none."""

    leg: str
    finding: Finding
    files: dict[str, bytes]


@dataclass(frozen=True)
class FileMade:
    """A file for the report's folder that is neither a log nor evidence."""

    name: str
    content: str


@dataclass(frozen=True)
class LegEnded:
    report: LegReport


Event = StageStarted | StageEnded | BuildOutput | Progressed | EvidenceFound | FileMade | LegEnded
Emit = Callable[[Event], None]
