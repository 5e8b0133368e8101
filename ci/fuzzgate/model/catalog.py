"""The catalog's keys, declared once for validation, defaults, the schema and the manual."""

import re
from collections.abc import Iterable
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
    since: date | None = Field(None, description="The first day of the quarantine.")
    until: date | None = Field(None, description="The last day of the quarantine.")
    issue: Text | None = Field(None, description="The issue that tracks it: a number or a link.")

    def holds_on(self, day: date) -> bool:
        return self.until is None or day <= self.until


class IgnoreRule(Written):
    match: Regex = Field(
        description="A regular expression for a failure's title, message or stack."
    )
    reason: Text = Field(description="Why this is not a bug.")


class Target(Written):
    """The keys of every target. Each engine adds its own in a subclass."""

    known_sanitizers: ClassVar[tuple[str, ...]] = ("none",)
    """The first is the default."""
    path_keys: ClassVar[tuple[str, ...]] = ("dir", "dict", "corpus")
    """Keys whose value must exist before anything is built, unless it lies in `$OUT`."""
    malloc_sanitizers: ClassVar[tuple[str, ...]] = ()
    """Those with which the engine applies `malloc_limit_mb`."""
    unread_keys: ClassVar[tuple[str, ...]] = ()
    """Other keys of every target, for which the engine has no use."""

    engine: str = Field(description="The engine that fuzzes this target.")
    build: Text | None = Field(None, description="Shell script that builds the harness.")
    check: Text | None = Field(
        None,
        description="Shell script that replaces the test that the harness compiles or imports.",
    )
    setup: Text | None = Field(
        None, description="Shell script that installs packages on GitHub's runners."
    )
    dir: Text = Field(".", description="The folder in which scripts and the harness run.")
    env: Environment = Field({}, description="Variables for the build and the harness.")
    args: Texts = Field([], description="Extra flags for the engine.")
    dictionary: Text | None = Field(
        None, alias="dict", description="A file of keywords that the engine inserts into inputs."
    )
    corpus: Text | None = Field(
        None,
        description="The folder of seeds. By default the engine's usual one, or `corpus/TARGET`.",
    )
    seeds: Texts = Field(
        [], description="Globs of more seed files. A `*_seed_corpus.zip` is unpacked."
    )
    max_len: Limit | None = Field(None, description="Longest input to generate, in bytes.")
    steer: bool = Field(
        True, description="Whether to [help the engine](steering.md) with your tests and the diff."
    )
    sanitizers: Texts = Field(
        [], description="The target is built and run once with each of these."
    )
    ignore: list[IgnoreRule] = Field(
        [], description="Failures that are not bugs. The report only counts them."
    )
    quarantine: Quarantine | None = Field(
        None, description="Build the target, but [do not fuzz it](quarantine.md) for now."
    )
    smoke_seconds: Limit = Field(60, description="How long the gate fuzzes.")
    deep_seconds: Limit = Field(3600, description="How long the nightly fuzzes.")
    triage_seconds: Limit = Field(
        300, description="How long each leg may take to [triage](triage.md) its failures."
    )
    timeout: Limit = Field(
        60, description="An input that runs for more seconds than this is a [hang](hangs.md)."
    )
    rss_limit_mb: Limit = Field(4096, description="Most memory that the target may hold.")
    malloc_limit_mb: Limit = Field(
        2048,
        description="Largest single allocation. It needs a sanitizer such as `address`, and has "
        "no effect with the engines `go`, `jazzer`, `command` and `property`.",
    )
    shards: PositiveInt = Field(
        1, le=256, description="How many nightly jobs fuzz each leg at once."
    )

    @property
    def takes_seeds(self) -> bool:
        """False if the target makes all its inputs itself."""
        return True

    @property
    def longest_input(self) -> int | None:
        """The user's limit, by `max_len` or by the engine's own flag."""
        return self.max_len

    def quarantine_on(self, day: date) -> Quarantine | None:
        return self.quarantine if self.quarantine and self.quarantine.holds_on(day) else None

    def ineffective_keys(self) -> list[str]:
        """A sentence on each key that the catalog gives, and that none of the legs applies."""
        fields = type(self).model_fields
        given = {fields[name].alias or name for name in self.model_fields_set}
        notices = [
            f"`{key}` has no effect with the engine {self.engine}."
            for key in self.unread_keys
            if key in given
        ]
        sanitizers = self.sanitizers or self.known_sanitizers[:1]
        if "malloc_limit_mb" in given and not set(sanitizers) & set(self.malloc_sanitizers):
            case = f"with the engine {self.engine}"
            if self.malloc_sanitizers:
                case = f"without a sanitizer such as `{self.malloc_sanitizers[0]}`"
            notices.append(
                f"`malloc_limit_mb` has no effect {case}. Limit memory with `rss_limit_mb`."
            )
        return notices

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


def legs_to_replay(legs: Iterable[Leg], target: str, sanitizer: str) -> list[Leg]:
    """The leg that met an input, or all of its target's if the catalog no longer has that one."""
    of_target = [leg for leg in legs if leg.target_name == target]
    return [leg for leg in of_target if leg.sanitizer == sanitizer] or of_target


class Gate(Written):
    block: Listed[Status] = Field(
        [Status.NEW, Status.REGRESSION], description="The statuses that turn the gate red."
    )
    min_changed_lines: float | None = Field(
        None,
        ge=0,
        le=100,
        description="The gate fails if under this percentage of the changed lines ran.",
    )
    targets: Literal["all", "affected"] = Field(
        "all", description="`affected` [skips the legs](affected.md) that a change cannot reach."
    )
    comment: bool = Field(
        False, description="Keep one comment on each pull request. Run `init` after setting it."
    )


class Nightly(Written):
    minutes: PositiveInt | None = Field(
        None, le=100_000, description="Billed minutes for a whole night, shared out among the legs."
    )
    bisect_minutes: int = Field(
        20, ge=0, le=120, description="Minutes to [bisect](bisect.md) new bugs, beyond `minutes`."
    )


def _given_if_private(recipient: str | None, info: ValidationInfo) -> str | None:
    if recipient is None and info.data.get("disclosure") == "private":
        raise ValueError("is required with `disclosure: private`. `fuzzgate keygen` makes a key")
    return recipient


class Settings(Written):
    """The catalog's top-level keys, apart from `defaults` and `targets`."""

    version: int = Field(CATALOG_VERSION, ge=1, le=CATALOG_VERSION, description="Format version.")
    gate: Gate = Field(default_factory=Gate, description="What blocks a change.")
    nightly: Nightly = Field(
        default_factory=Nightly, description="What the nightly may [cost](cost.md)."
    )
    storage_mb: Limit | None = Field(
        None,
        description="If fuzzgate's artifacts take more than this, the nightly deletes the oldest.",
    )
    exclude: Texts = Field([], description="Harnesses that need no target, as names or path globs.")
    bot: BotSettings = Field(
        default_factory=BotSettings, description="Settings of [the bot](bot.md) that files issues."
    )
    disclosure: Literal["public", "private"] = Field(
        "public", description="`private` [encrypts each bug](disclosure.md) until it is fixed."
    )
    encrypt_to: Annotated[Recipient | None, AfterValidator(_given_if_private)] = Field(
        None, validate_default=True, description="For `private`: the maintainers' public age key."
    )
    producers: dict[ProducerName, Producer] = Field(
        {}, description="Programs that [write inputs](producers.md) for the nightly."
    )


@dataclass(frozen=True)
class Catalog:
    settings: Settings
    targets: dict[str, Target]

    @property
    def legs(self) -> list[Leg]:
        return [leg for name, target in self.targets.items() for leg in Leg.all_of(name, target)]
