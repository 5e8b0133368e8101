"""What one `deep` run leaves for the next, beside the working corpus."""

from pydantic import AwareDatetime, Field

from fuzzgate.model.base import Count, FindingId, Name, Reported

NIGHT_VERSION = 1


class Night(Reported):
    """One leg in one run."""

    version: int = Field(NIGHT_VERSION, ge=1, le=NIGHT_VERSION)
    leg: Name
    run: str = Field(description="The same for all the shards of a run.")
    started: AwareDatetime
    commit: str = Field("", pattern="^[0-9a-f]*$", description="The one that was fuzzed.")
    coverage: Count | None = None
    corpus: Count = Field(0, description="Files in the working corpus at the end.")
    per_second: float = Field(0, description="Executions in each second of fuzzing.")
    findings: list[FindingId] = []
