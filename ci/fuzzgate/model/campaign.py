"""A campaign: batches of fuzzing that add up to stated minima, as `campaign.json` stores it."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import Field, StringConstraints

from fuzzgate.model.base import FindingId, Name, Reported

CAMPAIGN_VERSION = 1

BatchName = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]{0,99}-\d{4,}$")]
Fingerprint = dict[str, dict[str, str]]
"""For each kind of thing that the evidence rests on: the name and the hash of each."""


class Amounts(Reported):
    seconds: float = Field(description="Of measured fuzzing, without building or waiting.")
    checked: int = Field(description="Inputs that were judged.")
    seeds: int = Field(description="Distinct seeds, one for each batch.")

    def reaches(self, minima: "Amounts") -> bool:
        return all(getattr(self, name) >= least for name, least in minima)


FULL_MINIMA = {"seconds": 1800, "checked": 100_000, "seeds": 20}
"""A campaign with a lower one is diagnostic."""


class State(StrEnum):
    PAUSED = "paused"
    """Also while it runs, since it may be killed at any moment."""
    PASSED = "passed"
    FAILED = "failed"


class BatchState(StrEnum):
    CUT_OFF = "cut off"
    """Every batch, from its start until its result is recorded. It counts for nothing."""
    PASSED = "passed"
    FAILED = "failed"


class Figures(Reported):
    """What the checkpoint and the batch's own report must agree on."""

    name: BatchName
    leg: Name
    seed: int
    state: BatchState = BatchState.CUT_OFF
    seconds: float = 0
    executions: int = 0
    checked: int = 0


class BatchReport(Figures):
    version: int = Field(CAMPAIGN_VERSION, alias="schema", ge=1, le=CAMPAIGN_VERSION)
    campaign: str
    started: datetime
    run_url: str = ""
    workers: int
    counters: dict[str, int] = {}
    findings: list[FindingId] = Field([], description="All that it met, also the known ones.")


class Batch(Figures):
    report_sha256: str = ""
    log_sha256: str = ""
    unjudged: list[FindingId] = Field([], description="Met, and not known to be harmless.")


class CampaignStatus(Reported):
    """Where a campaign stands, as a report tells it."""

    id: str
    state: State
    diagnostic: bool = Field(description="Its minima are below the full ones: it is no evidence.")
    minima: Amounts
    reached: dict[Name, Amounts]
    cut_off: list[BatchName] = Field([], description="Batches that count for nothing.")


class Checkpoint(Reported):
    version: int = Field(CAMPAIGN_VERSION, alias="schema", ge=1, le=CAMPAIGN_VERSION)
    id: str = Field(pattern=r"^[\w-]{1,60}$")
    state: State = State.PAUSED
    diagnostic: bool
    minima: Amounts
    seed: int = Field(description="From which each batch's seed follows.")
    commit: str = ""
    legs: list[Name] = Field(min_length=1)
    left_out: list[Name] = Field([], description="Legs that were in quarantine.")
    batches: list[Batch] = []
    fingerprint: Fingerprint
    seal: str = Field("", description="Hash of all the rest, which shows an edit.")

    def counted(self, leg: str) -> list[Batch]:
        return [b for b in self.batches if b.leg == leg and b.state is BatchState.PASSED]

    def reached(self, leg: str) -> Amounts:
        batches = self.counted(leg)
        return Amounts(
            seconds=round(sum(batch.seconds for batch in batches), 2),
            checked=sum(batch.checked for batch in batches),
            seeds=len({batch.seed for batch in batches}),
        )

    def failure(self) -> str:
        """Why it can never pass, if it cannot."""
        for batch in self.batches:
            if batch.state is BatchState.FAILED:
                return f"batch {batch.name} failed"
            if batch.unjudged:
                return f"batch {batch.name} was cut off after it found {batch.unjudged[0]}"
        return "it has a blocking finding" if self.state is State.FAILED else ""

    def status(self) -> CampaignStatus:
        return CampaignStatus(
            id=self.id,
            state=self.state,
            diagnostic=self.diagnostic,
            minima=self.minima,
            reached={leg: self.reached(leg) for leg in self.legs},
            cut_off=[b.name for b in self.batches if b.state is BatchState.CUT_OFF],
        )
