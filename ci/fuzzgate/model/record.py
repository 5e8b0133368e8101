"""A finding as the registry keeps it, in `fuzz/findings/ID.yml`."""

from datetime import date
from typing import Literal

from pydantic import Field

from fuzzgate.model.base import FindingId, InnerPath, Name, Written
from fuzzgate.model.failure import Impact, Kind, Location, Signature
from fuzzgate.model.report import FailureRate

RECORD_VERSION = 2

MAX_ROUTES = 32
"""The most witnesses that a finding keeps for one leg."""


class Moment(Written):
    day: date = Field(alias="date")
    commit: str = ""
    run: str = Field("", description="Link to the workflow run.")


class Reproducer(Written):
    """The input that shows a finding on one leg, by one route."""

    target: Name
    sanitizer: Name
    path: InnerPath = Field(description="In quarantine while open; in the corpus once fixed.")
    sha256: str = Field("", description="Of the file, which shows if git has altered it.")
    route: str = Field("", description="A hash of the call sites by which it came to the bug.")
    rate: FailureRate | None = Field(None, description="Given if it fails only sometimes.")
    harness: str = Field("", description="Digest of the harness's source when it was found.")
    decoded: str = Field("", description="The value that the harness made of the bytes.")
    alone: bool = Field(True, description="False if the bug needs earlier inputs as well.")


class Record(Written):
    version: int = Field(RECORD_VERSION, ge=1, le=RECORD_VERSION)
    id: FindingId
    status: Literal["open", "fixed"]
    title: str
    kind: Kind
    impact: Impact = Field(alias="class")
    targets: list[Name]
    found: Moment
    fixed: Moment | None = Field(None, description="Its last fix, also if the bug has returned.")
    issue: str | None = Field(None, description="The issue that tracks it: a number or a link.")
    reason: str | None = Field(None, description="Why it is accepted for now.")
    until: date | None = Field(None, description="After this day it no longer counts as known.")
    reproducers: list[Reproducer]
    seeds: list[InnerPath] = Field([], description="Committed seeds that are expected to fail.")
    location: Location | None = None
    signature: Signature

    def excuses_on(self, day: date) -> bool:
        return self.status == "open" and (self.until is None or day <= self.until)
