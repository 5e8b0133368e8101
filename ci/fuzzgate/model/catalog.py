"""The catalog's keys, declared once for validation, defaults, the schema and the manual."""

import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import (
    AfterValidator,
    Field,
    PositiveInt,
    StringConstraints,
    ValidationInfo,
)

from fuzzgate.model.base import Limit as Limit
from fuzzgate.model.base import Listed, Written
from fuzzgate.model.base import Text as Text
from fuzzgate.model.bot import BotSettings, Recipient
from fuzzgate.model.producer import Producer, ProducerName
from fuzzgate.model.status import Status

CATALOG_VERSION = 1
LIMIT_KEYS = ("timeout", "rss_limit_mb", "malloc_limit_mb", "max_len")
EXPIRY_WARNING_DAYS = 14


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"is not a regular expression: {error}") from error
    return pattern


Texts = Listed[Text]
Regex = Annotated[Text, AfterValidator(_compiles)]
Variable = Annotated[str, StringConstraints(pattern=r"^[^=\x00]+$")]
Environment = dict[Variable, Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]]


class Quarantine(Written):
    reason: Text = Field(description="Why the target is not fuzzed.")
    exit: Text = Field(description="What has to happen for it to be fuzzed again.")
    since: date | None = Field(None, description="Its first day, from which reports tell its age.")
    until: date | None = Field(None, description="The last day of the quarantine.")
    issue: Text | None = Field(None, description="The issue that tracks it: a number or a link.")

    def holds_on(self, day: date) -> bool:
        return self.until is None or day <= self.until


class IgnoreRule(Written):
    match: Regex = Field(description="Searched for in a failure's title, message and stack.")
    reason: Text = Field(description="Why this is not a bug.")


class Target(Written):
    """The keys of every target. Each engine adds its own in a subclass."""

    known_sanitizers: ClassVar[tuple[str, ...]] = ("none",)
    """The first is the default."""
    path_keys: ClassVar[tuple[str, ...]] = ("dir", "dict", "corpus")
    """Keys whose value must exist before anything is built, unless it lies in `$OUT`."""

    engine: str = Field(description="The engine that fuzzes this target.")
    build: Text | None = Field(None, description="Shell script that builds the harness.")
    check: Text | None = Field(
        None, description="Shell script for the signature check, in place of the engine's own."
    )
    setup: Text | None = Field(None, description="Shell script that installs toolchains in CI.")
    dir: Text = Field(".", description="The folder in which scripts and the harness run.")
    env: Environment = Field({}, description="Variables for the build and the harness.")
    args: Texts = Field([], description="Extra flags for the engine.")
    dictionary: Text | None = Field(None, alias="dict", description="A dictionary file.")
    corpus: Text | None = Field(
        None, description="Folder of committed seeds: the engine's own, else `corpus/TARGET`."
    )
    seeds: Texts = Field([], description="Globs of more seeds; `*_seed_corpus.zip` is unpacked.")
    max_len: Limit | None = Field(None, description="Longest input to generate, in bytes.")
    steer: bool = Field(True, description="`false` gives the engine only your seeds and `dict`.")
    sanitizers: Texts = Field([], description="Each is one build and one leg of the matrix.")
    ignore: list[IgnoreRule] = Field([], description="Known non-bugs, counted in the report.")
    quarantine: Quarantine | None = Field(None, description="Check the target, but do not fuzz it.")
    smoke_seconds: Limit = Field(60, description="How long the gate fuzzes.")
    deep_seconds: Limit = Field(3600, description="How long the nightly fuzzes.")
    triage_seconds: Limit = Field(300, description="Budget for judging and minimizing failures.")
    timeout: Limit = Field(60, description="Seconds for one input, after which it is a hang.")
    rss_limit_mb: Limit = Field(4096, description="Most memory that the target may hold.")
    malloc_limit_mb: Limit = Field(2048, description="Largest single allocation.")
    shards: PositiveInt = Field(1, le=256, description="Nightly jobs for each leg.")

    @property
    def takes_seeds(self) -> bool:
        """False if the target makes all its inputs itself."""
        return True

    @property
    def longest_input(self) -> int | None:
        """The user's limit, by `max_len` or by the engine's own flag."""
        return self.max_len

    def native_corpus(self, name: str, root: Path) -> Path | None:
        """Where the engine's own tools look for the seeds of the target `name`."""
        return None


@dataclass(frozen=True)
class Leg:
    """One build of one target: the unit of the matrix."""

    name: str
    target_name: str
    sanitizer: str
    target: Target

    @classmethod
    def all_of(cls, name: str, target: Target) -> list["Leg"]:
        sanitizers = list(dict.fromkeys(target.sanitizers)) or [target.known_sanitizers[0]]
        if len(sanitizers) == 1:
            return [cls(name, name, sanitizers[0], target)]
        return [cls(f"{name}-{sanitizer}", name, sanitizer, target) for sanitizer in sanitizers]


class Gate(Written):
    block: Listed[Status] = Field(
        [Status.NEW, Status.REGRESSION], description="The statuses that turn the gate red."
    )
    min_changed_lines: float | None = Field(
        None, ge=0, le=100, description="A percentage. If less of a change runs, the gate exits 3."
    )
    targets: Literal["all", "affected"] = Field(
        "all", description="With `affected`, a leg that a change cannot reach is not run."
    )
    comment: bool = Field(
        False, description="Keep one comment on each pull request. Run `init` after setting it."
    )


class Nightly(Written):
    minutes: PositiveInt | None = Field(
        None, le=100_000, description="Billed minutes for a whole night, shared out among the legs."
    )
    bisect_minutes: int | None = Field(
        None,
        ge=0,
        le=120,
        description="To [bisect](bisect.md) new findings. Unset: 20, or 0 with `minutes`.",
    )

    @property
    def bisect_seconds(self) -> int:
        """A night that has a budget spends nothing beyond it, unless it is told to."""
        if self.bisect_minutes is None:
            return 0 if self.minutes else 20 * 60
        return self.bisect_minutes * 60


def _given_if_private(recipient: str | None, info: ValidationInfo) -> str | None:
    if recipient is None and info.data.get("disclosure") == "private":
        raise ValueError("is required with `disclosure: private`. `fuzzgate keygen` makes a key")
    return recipient


class Settings(Written):
    """The catalog's top-level keys, apart from `defaults` and `targets`."""

    version: int = Field(CATALOG_VERSION, ge=1, le=CATALOG_VERSION, description="Format version.")
    gate: Gate = Field(default_factory=Gate, description="What blocks a change.")
    nightly: Nightly = Field(default_factory=Nightly, description="The [budget](cost.md).")
    storage_mb: Limit | None = Field(
        None, description="Past this, the nightly deletes fuzzgate's oldest artifacts."
    )
    exclude: Texts = Field([], description="Harnesses left out on purpose: names or path globs.")
    bot: BotSettings = Field(default_factory=BotSettings, description="The findings bot.")
    disclosure: Literal["public", "private"] = Field(
        "public", description="Whether unfixed findings may be published."
    )
    encrypt_to: Annotated[Recipient | None, AfterValidator(_given_if_private)] = Field(
        None, validate_default=True, description="For `private`: the maintainers' public age key."
    )
    producers: dict[ProducerName, Producer] = Field(
        {}, description="Commands that supply inputs during `deep`."
    )


@dataclass(frozen=True)
class Catalog:
    settings: Settings
    targets: dict[str, Target]

    @property
    def legs(self) -> list[Leg]:
        return [leg for name, target in self.targets.items() for leg in Leg.all_of(name, target)]
