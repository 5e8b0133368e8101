"""The table that turns evidence into a status. It runs nothing."""

from dataclasses import dataclass
from enum import Enum, auto

from fuzzgate.model.status import Status


class Registered(Enum):
    """What the registry says of a bug."""

    NO = auto()
    """Also once its record has expired."""
    OPEN = auto()
    FIXED = auto()


class Blame(Enum):
    """What one witness shows."""

    NEW = auto()
    """The base does not fail in this way, or could not be asked."""
    NEW_CODE = auto()
    """The base lacks the target, and the code that fails or that the harness needs."""
    NO_BASE = auto()
    OLD = auto()
    FLAKY = auto()
    """It did not fail again, or too seldom to compare."""


@dataclass(frozen=True)
class Evidence:
    registered: Registered
    seeds: frozenset[Blame] = frozenset()
    """Of the committed seeds that fail, and that no open record names."""
    routes: frozenset[Blame] = frozenset()
    """Of the witnesses for routes that no open record has."""


def status_of(evidence: Evidence) -> Status:
    """The first row that applies."""
    seeds, routes, registered = evidence.seeds, evidence.routes, evidence.registered
    is_open = registered is Registered.OPEN
    unexcused = {Blame.NEW, Blame.NEW_CODE} & (seeds | routes) or (
        Blame.NO_BASE in routes and not is_open
    )
    rows = (
        (seeds & {Blame.NEW, Blame.NO_BASE}, Status.REGRESSION),
        (unexcused and registered is Registered.FIXED, Status.REGRESSION),
        (unexcused, Status.NEW),
        (Blame.OLD in seeds, Status.PREEXISTING),
        (is_open, Status.KNOWN),
        (Blame.OLD in routes, Status.PREEXISTING),
    )
    return next((status for applies, status in rows if applies), Status.FLAKY)
