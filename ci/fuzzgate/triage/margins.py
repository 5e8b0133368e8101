"""Time and memory are judged with a margin, so that another runner gives the same verdict."""

from fuzzgate.engines.values import Outcome
from fuzzgate.model.catalog import Target
from fuzzgate.model.failure import Kind

WELL_PAST = 1.5
"""A minimized reproducer takes this many times the limit."""

WELL_UNDER = 0.5
"""An input that once broke a limit passes only under this share of it."""


def is_measured(kind: Kind) -> bool:
    """Whether such a failure is a limit's doing, and so may be the machine's."""
    return kind in (Kind.HANG, Kind.OOM)


def timeout_to_pass(kind: Kind, target: Target) -> float:
    return target.timeout * (WELL_UNDER if kind is Kind.HANG else 1)


def is_too_close(kind: Kind, outcome: Outcome, target: Target) -> bool:
    """For an input that showed such a failure elsewhere, and ran to its end here."""
    return kind is Kind.OOM and (outcome.peak_mb or 0) >= target.rss_limit_mb * WELL_UNDER
