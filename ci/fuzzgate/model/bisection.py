"""What a search for the commit that added a finding has shown."""

from enum import StrEnum
from typing import Annotated

from pydantic import Field, StringConstraints

from fuzzgate.model.base import Count, FindingId, Reported

BISECTION_VERSION = 1
MOST_LISTED = 10

Commit = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{40,64}$")]


class Conclusion(StrEnum):
    COMMIT = "commit"
    UNCOMMITTED = "uncommitted"
    """Only the work tree has the bug."""
    RANGE = "range"
    OLDER = "older"
    """Every commit that could be tested has the bug."""
    UNTESTABLE = "untestable"
    """Nothing but the start could be tested."""
    SHALLOW = "shallow"
    OUT_OF_TIME = "out of time"

    @property
    def is_answer(self) -> bool:
        return self not in (self.UNTESTABLE, self.SHALLOW, self.OUT_OF_TIME)


class Bisection(Reported):
    version: int = Field(BISECTION_VERSION, ge=1, le=BISECTION_VERSION)
    finding: FindingId
    conclusion: Conclusion
    suspects: list[Commit] = Field(
        max_length=MOST_LISTED, description="The newest that may have added the bug, newest first."
    )
    count: Count = Field(description="Of all the commits that may have added it.")
    builds: Count
