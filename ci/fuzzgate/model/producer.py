"""The catalog's `producers` key, and what the report says of each producer."""

from enum import StrEnum
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from fuzzgate.model.base import (
    Count,
    FindingId,
    InnerPath,
    Limit,
    Listed,
    Name,
    Reported,
    Text,
    Written,
)

DEFAULT_SEED_BYTES = 16 * 1024

_OTHER_FINDERS = ("seed", "fuzzer", "registry", "candidate", "triage")


def _is_free(name: str) -> str:
    if name in _OTHER_FINDERS:
        raise ValueError("is a name that reports give to another source of inputs. Rename it")
    return name


def _keyed(value: object) -> object:
    return {"file": value} if isinstance(value, str) else value


ProducerName = Annotated[Name, AfterValidator(_is_free)]


class Grammar(Written):
    file: Text = Field(description="A grammar in Lark's EBNF.")
    start: Text = Field("start", description="The rule to generate.")
    count: Limit = Field(2000, description="How many inputs to try to generate.")


class Agent(Written):
    model: Text = Field(description="The model's name or alias.")
    budget_usd: float = Field(
        gt=0, allow_inf_nan=False, description="Most to spend, for each leg and shard of a run."
    )
    hint: Text | None = Field(None, description="What to concentrate on; added to the prompt.")
    program: Text = Field("claude", description="The Claude Code executable.")


class Producer(Written):
    command: Text | None = Field(None, description="Shell script that writes inputs.")
    grammar: Annotated[Grammar | None, BeforeValidator(_keyed)] = Field(
        None, description="In place of `command`: generate inputs from a grammar."
    )
    agent: Agent | None = Field(None, description="In place of `command`: ask a coding agent.")
    targets: Listed[Name] = Field([], description="The targets that it serves; by default, all.")
    seconds: Limit | None = Field(None, description="Its time budget; by default, the fuzzer's.")
    max_bytes: Limit | None = Field(
        None, description="Largest seed to keep: the target's `max_len`, else 16 KiB."
    )
    max_files: Limit = Field(
        10_000, description="It is killed if it puts more files than this in one folder."
    )
    rss_limit_mb: Limit = Field(8192, description="Most memory that its processes may hold.")
    sample: int = Field(300, ge=0, description="Most files in `FUZZ_SAMPLE`.")
    reduce: bool | None = Field(
        None, description="Keep only inputs that reach new code. On by default for a grammar."
    )

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if sum(source is not None for source in (self.command, self.grammar, self.agent)) != 1:
            raise ValueError("needs exactly one of `command`, `grammar` and `agent`")
        return self

    def serves(self, target_name: str) -> bool:
        return not self.targets or target_name in self.targets

    def largest_seed(self, max_len: int | None) -> int:
        """The fuzzer would cut a seed that is longer than its target's `max_len`."""
        return min(filter(None, (self.max_bytes, max_len)), default=DEFAULT_SEED_BYTES)

    @property
    def reduces(self) -> bool:
        return self.grammar is not None if self.reduce is None else self.reduce


class Ending(StrEnum):
    FINISHED = "finished"
    OUT_OF_TIME = "out of time"
    FAILED = "failed"
    FLOODED = "flooded"
    SKIPPED = "skipped"


class Contribution(Reported):
    """What one producer did for one leg. Each offered file is in one of the later counts."""

    name: Name
    ending: Ending = Ending.OUT_OF_TIME
    problem: str = Field("", description="Why it did not simply finish.")
    seconds: float = 0
    candidates: Count = Field(0, description="Files offered in `FUZZ_CANDIDATES`.")
    seeds: Count = Field(0, description="Files offered in `FUZZ_SEEDS`.")
    kept: Count = Field(0, description="Added to the working corpus.")
    failing: Count = Field(0, description="Handed to triage.")
    duplicates: Count = 0
    redundant: Count = Field(0, description="Left out because they added no coverage.")
    too_large: Count = 0
    unread: Count = Field(0, description="Half-written, not a plain file, or left at the end.")
    findings: list[FindingId] = Field([], description="Those that it was the first to show.")
    log: InnerPath | None = None
