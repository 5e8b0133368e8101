"""The values that pass between triage's steps."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from fuzzgate.engines.protocol import Harness
from fuzzgate.model.failure import Diagnosis, Failure, Kind
from fuzzgate.model.report import FailureRate, Minimization
from fuzzgate.model.status import Status

SEED = "seed"
FUZZER = "fuzzer"
REGISTRY = "registry"
STEERING = "steering"
CANDIDATE = "candidate"
GIVEN = "triage"
"""By the user, to `fuzzgate triage`."""

Wanted = Callable[[bytes, Failure], bool]
"""Whether an input's failure is the one that is looked for."""


@dataclass(frozen=True)
class Rerun:
    """Repeats what led to a failure that no single input shows."""

    seconds: float
    """At worst."""
    shows: Callable[[Harness, Wanted], bool]


@dataclass(frozen=True)
class Provenance:
    """Where a failing input came from."""

    name: str
    found_by: str
    found_after: float = 0
    seed_path: str | None = None
    """Set for a committed seed."""
    seed_place: str | None = None
    """The file and line of a seed that is written in a harness's code."""
    details: Mapping[str, object] = field(default_factory=dict)
    rerun: Rerun | None = None
    count: int = 1
    """How many failures it stands for."""
    source: str = ""
    """What led to it, if the run was steered."""


@dataclass(frozen=True)
class Witness:
    """An input that failed, and how."""

    data: bytes
    failure: Failure
    diagnosis: Diagnosis
    log: str
    provenance: Provenance
    peak_mb: int | None = None
    reproduces: bool = True
    """It has failed alone, in a clean process."""
    intermittent: bool = False
    """It has been seen to pass as well."""
    rate: FailureRate | None = None
    stopped_after: float = math.inf
    """For a hang: the limit that stopped it, if that was lower than the target's own."""
    timed_seconds: float | None = None
    """For a hang: how long it ran when timed alone."""
    alike: tuple[bytes, ...] = ()
    """The first few inputs that were reported by its route."""
    original: bytes | None = None
    """What `data` was before minimizing."""
    minimization: Minimization | None = None
    decoded: str = ""

    @property
    def is_hang(self) -> bool:
        return self.failure.kind is Kind.HANG


@dataclass(frozen=True)
class Bug:
    """The failures of one leg that the matcher takes for one bug."""

    witnesses: tuple[Witness, ...]
    """One for each route. The first is the one to show."""
    first: Provenance
    """Of the input that showed it first."""
    count: int = 1
    sources: tuple[str, ...] = ()
    """Names of the inputs that showed it."""
    seeds: tuple[Witness, ...] = ()
    """The committed seeds among them."""
    has_more_routes: bool = False
    """It showed by more routes than a finding keeps."""
    status: Status = Status.UNTRIAGED
    reason: str = "the run ended before it was judged"

    @property
    def witness(self) -> Witness:
        return self.witnesses[0]

    @property
    def diagnosis(self) -> Diagnosis:
        return self.witness.diagnosis
