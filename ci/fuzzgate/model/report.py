"""The outcome of a run, as `report.json` stores it."""

from datetime import date, datetime
from enum import StrEnum
from typing import Any, Self

from pydantic import Field

from fuzzgate.model.base import Count, FindingId, InnerPath, Name, Reported
from fuzzgate.model.campaign import CampaignStatus, State
from fuzzgate.model.catalog import Gate, Leg, Quarantine
from fuzzgate.model.change import Change
from fuzzgate.model.coverage import LineCoverage
from fuzzgate.model.failure import Diagnosis
from fuzzgate.model.night import Night
from fuzzgate.model.producer import Contribution
from fuzzgate.model.status import Status, Verdict
from fuzzgate.model.steering import Steered

REPORT_VERSION = 1


class Shrink(StrEnum):
    MINIMAL = "minimal"
    BUDGET_EXHAUSTED = "budget exhausted"
    INCONCLUSIVE = "inconclusive"


class Minimization(Reported):
    result: Shrink
    original_size: Count
    size: Count
    attempts: Count
    seconds: float


class FailureRate(Reported):
    """Of an input that fails only sometimes."""

    failures: int = Field(ge=1, le=10_000)
    tries: int = Field(ge=1, le=10_000)


class SavedWitness(Reported):
    """The input that shows a finding by one route."""

    input: InnerPath | None = Field(None, description="Relative to the report's folder.")
    size: Count = 0
    sha256: str = ""
    route: str = Field("", pattern="^[0-9a-f]{0,12}$", description="A hash of the route.")
    recorded: bool = Field(False, description="The finding's record has this route already.")
    rate: FailureRate | None = None
    decoded: str = Field("", description="The value that the harness makes of the bytes.")


class Occurrence(SavedWitness):
    """A finding on one leg, with the witness that decided its status."""

    leg: Name
    target: Name
    sanitizer: Name
    status: Status
    reason: str = Field("", description="Why it has this status.")
    original: InnerPath | None = Field(None, description="The input before minimizing.")
    log: InnerPath | None = None
    reproduces: bool = Field(False, description="The input alone shows it in a clean process.")
    command: str = Field("", description="The command that shows it again.")
    count: Count = Field(1, description="How often this run met it.")
    seeds: list[InnerPath] = Field([], description="The committed seeds that show it.")
    minimization: Minimization | None = None
    seconds: float | None = Field(None, description="How long the input ran when timed alone.")
    peak_mb: int | None = None
    found_by: str = Field(
        "", description="`seed`, `fuzzer`, `steering`, `registry` or a producer's name."
    )
    source: str = Field("", description="In words: what led to the first input that showed it.")
    found_after: float = Field(0, description="Seconds from the start of the leg's fuzzing.")
    harness: str = Field("", description="Digest of the harness's source.")
    provenance: dict[str, object] = Field({}, description="How the engine came by the input.")
    other_routes: list[SavedWitness] = []

    @property
    def witnesses(self) -> list[SavedWitness]:
        return [self, *self.other_routes]


class Excerpt(Reported):
    """The source around a failing line."""

    file: str
    line: int = Field(description="The failing line.")
    first: int = Field(description="The number of the first of `lines`.")
    lines: list[str]


class Finding(Diagnosis):
    """One bug. `status` and `input` are those of its worst occurrence, which is listed first."""

    id: FindingId
    status: Status
    blocks: bool = False
    targets: list[Name]
    input: InnerPath | None = None
    sources: list[str] = Field([], description="File names of the inputs that showed it.")
    excerpt: Excerpt | None = None
    occurrences: list[Occurrence] = Field(min_length=1)


class RetestResult(StrEnum):
    FAILS = "fails"
    PASSES = "passes"
    UNPROVEN = "unproven"
    """It passes, but the harness or the meaning of the bytes has changed."""
    NOT_RUN = "not run"


class Retest(Reported):
    """An open finding's reproducer, replayed on one leg."""

    id: FindingId
    title: str = ""
    since: date | None = Field(None, description="The day on which it was found.")
    result: RetestResult
    reason: str = ""


class Stage(Reported):
    name: str
    verdict: Verdict
    seconds: float = 0
    detail: str = ""
    log: InnerPath | None = None


class Ignored(Reported):
    match: str
    reason: str
    count: Count


class SlowInput(Reported):
    name: str
    seconds: float


class HangRank(StrEnum):
    REAL = "real"
    """It outlasts the target's `timeout`, and is a finding."""
    SLOW = "slow"
    BORDERLINE = "borderline"


class TimedHang(SlowInput):
    rank: HangRank


class CoveragePoint(Reported):
    seconds: float
    coverage: Count


class LegReport(Reported):
    name: Name = Field(description="The leg: the target, with its sanitizer if it has several.")
    target: Name
    engine: str = ""
    sanitizer: str = ""
    verdict: Verdict = Verdict.ERROR
    error: str = Field("", description="Why the leg could not be shown to pass.")
    infrastructure: bool = Field(
        False, description="The error is a lost job, a failed install, or a build no change broke."
    )
    stages: list[Stage] = []
    replayed: Count = 0
    executions: Count = 0
    fuzz_seconds: float = 0
    restarts: Count = 0
    restart_seconds: float = Field(0, description="The part of `fuzz_seconds` spent on restarts.")
    hang_seconds: float = Field(0, description="Time lost in hangs; not part of `fuzz_seconds`.")
    coverage: Count | None = Field(None, description="Edges reached, as the engine counts them.")
    timeline: list[CoveragePoint] = []
    lines: LineCoverage | None = Field(None, description="Measured by `fuzzgate coverage`.")
    steering: Steered | None = None
    producers: list[Contribution] = []
    night_before: Night | None = Field(None, description="The `deep` run before this one.")
    counters: dict[str, int] = Field({}, description="What else the engine counted.")
    corpus_at_start: Count = Field(0, description="Files in the working corpus before fuzzing.")
    corpus_at_end: Count = 0
    seed: int | None = None
    command: str = Field("", description="The engine's command line.")
    toolchain: str = ""
    corpus: str = Field("", description="The folder of committed seeds.")
    findings: list[FindingId] = []
    retests: list[Retest] = []
    ignored: list[Ignored] = []
    slowest: list[SlowInput] = []
    hangs: list[TimedHang] = Field([], description="Reported hangs, timed alone; longest first.")
    quarantine: Quarantine | None = None
    liftable: bool = Field(False, description="The nightly found nothing against the quarantine.")
    notices: list[str] = []

    @classmethod
    def of(cls, leg: Leg, **fields: Any) -> Self:
        engine, sanitizer = leg.target.engine, leg.sanitizer
        return cls(
            name=leg.name, target=leg.target_name, engine=engine, sanitizer=sanitizer, **fields
        )

    @property
    def per_second(self) -> float:
        return self.executions / self.fuzz_seconds if self.fuzz_seconds else 0


class Base(Reported):
    ref: str
    commit: str = ""
    problem: str = Field("", description="Why the base could not be asked.")
    added: list[str] = Field([], description="Records, rules and quarantines that it lacks.")


class Selection(Reported):
    """Whether a change can reach a leg, under `gate.targets: affected`."""

    leg: Name
    runs: bool
    reason: str


class Origin(Reported):
    """The checkout and the workflow run that a report comes from."""

    commit: str = ""
    branch: str = ""
    repository: str = ""
    event: str = ""
    run_url: str = ""


class Report(Reported):
    version: int = Field(REPORT_VERSION, alias="schema", ge=1, le=REPORT_VERSION)
    verdict: Verdict
    run: str = Field(description="The command that made it, such as `smoke`.")
    fuzzgate: str = ""
    started: datetime
    seconds: float = 0
    interrupted: bool = False
    origin: Origin = Field(default_factory=Origin)
    base: Base | None = None
    change: Change | None = Field(None, description="How much of the change ran, given a base.")
    selection: list[Selection] = []
    errors: list[str] = Field([], description="What went wrong outside any one leg.")
    notices: list[str] = []
    campaign: CampaignStatus | None = None
    sealed: list[InnerPath] = Field([], description="If private: the whole report, encrypted.")
    targets: list[LegReport]
    findings: list[Finding] = []

    def held_to(self, gate: Gate) -> "Report":
        """For the report of a whole gate, which alone knows all that ran of the change."""
        problem = self.change.shortfall(gate.min_changed_lines) if self.change else ""
        if not problem or problem in self.errors:
            return self
        verdict = Verdict.overall([self.verdict, Verdict.ERROR])
        return self.model_copy(update={"verdict": verdict, "errors": [*self.errors, problem]})

    @property
    def is_paused(self) -> bool:
        """A campaign with nothing wrong, but that its time ran out or it was stopped."""
        can_resume = self.campaign is not None and self.campaign.state is State.PAUSED
        return can_resume and (self.interrupted or not any(leg.error for leg in self.targets))
