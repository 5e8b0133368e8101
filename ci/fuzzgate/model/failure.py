"""A failure as a log reports it, and the signature that says which bug it is."""

import hashlib
import json
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from pydantic import Field

from fuzzgate.model.base import Reported


class Kind(StrEnum):
    CRASH = "crash"
    HANG = "hang"
    OOM = "oom"
    LEAK = "leak"
    MISMATCH = "mismatch"


class Impact(StrEnum):
    """A finding's class, most severe first."""

    MEMORY_SAFETY = "memory safety"
    DENIAL_OF_SERVICE = "denial of service"
    OTHER = "other"


# Failure types that are measured by fuzzgate as well as read from logs.
TIMEOUT = "timeout"
RSS_LIMIT = "rss limit exceeded"


@dataclass(frozen=True, slots=True)
class Frame:
    """One line of a stack trace, as the log spells it."""

    function: str
    file: str = ""
    line: int = 0
    module: str = ""
    column: int = 0
    """Given only where two such calls on one line would be two bugs."""
    call_column: int = 0
    """Tells two routes apart, but never two bugs."""


Stack = tuple[Frame, ...]
"""Innermost frame first."""


@dataclass(frozen=True, slots=True)
class Failure:
    kind: Kind
    type: str
    """Free of input-dependent text: `heap-buffer-overflow`, `KeyError`, `timeout`."""
    message: str = ""
    frames: Stack = ()
    runtime: str = "native"
    """Selects the rules that tell a runtime's own frames from the program's."""
    cause: "Failure | None" = None
    samples: tuple[Stack, ...] = ()
    """For a hang: where else the stuck thread was seen."""
    identity: str = ""
    """What tells this failure from others when its stack cannot, such as an assertion's text."""
    readable: bool = True
    """False when the process failed but its log does not say how."""
    context: "Failure | None" = None
    """What was being handled when this was raised. Unlike a cause, it may be incidental."""
    rival: Stack = ()
    """For a data race: the other access."""
    unsteady: bool = False
    """The failure is that one input gave different results, so it is flaky by its nature."""


@dataclass(frozen=True, slots=True)
class SourceFile:
    path: str | None
    """Relative to the repository's root; None for a file of a dependency or the runtime."""
    lines: Sequence[str]


class Sources(Hashable, Protocol):
    def find(self, file: str) -> SourceFile | None:
        """The file that a frame names, if it can be read."""


class Site(Reported):
    """A place in the code, in terms that survive edits around it."""

    function: str
    text: str = Field("", description="The source line, with white space folded.")


class Signature(Reported):
    """Equal signatures are one bug. Holds no address, path, line number or input."""

    kind: Kind
    type: str
    sites: list[Site] = Field([], description="Innermost first.")
    detail: str = Field("", description="What else tells this bug from others.")

    @property
    def id(self) -> str:
        # Users store ids, so this recipe never changes.
        sites = [[site.function, site.text] for site in self.sites]
        recipe = json.dumps([self.kind, self.type, sites, self.detail])
        return hashlib.sha256(recipe.encode()).hexdigest()[:12]


class Location(Reported):
    """A frame as a reader needs it."""

    function: str = ""
    file: str = Field("", description="Relative to the repository's root if `own` is true.")
    line: int = 0
    text: str = Field("", description="The source line.")
    own: bool = Field(False, description="The file belongs to the repository.")

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file or self.function


class Diagnosis(Reported):
    """A failure, read against the source."""

    title: str
    kind: Kind
    impact: Impact = Field(alias="class")
    signature: Signature
    message: str = ""
    location: Location | None = Field(None, description="The line to look at first.")
    stack: list[Location] = Field([], description="Innermost first, without the engine's frames.")
    dependency: str = Field("", description="The dependency in which it fails, if it does.")
    route: list[Location] = Field(
        [], description="The repository's call sites that lead to `location`, innermost first."
    )
    earlier_ids: list[str] = Field([], description="What earlier releases called it, if not this.")

    @property
    def route_id(self) -> str:
        """Survives edits that leave these calls alone."""
        recipe = json.dumps([[call.function, call.text] for call in self.route])
        return hashlib.sha256(recipe.encode()).hexdigest()[:12]
