"""Hangs and memory use are judged with a margin, so that another runner gives the same verdict."""

from fuzzgate.engines.values import Outcome
from fuzzgate.model.catalog import Target
from fuzzgate.model.failure import Kind, Signature
from fuzzgate.model.report import HangRank

WELL_PAST = 1.5
"""A minimized reproducer takes this many times the limit."""

WELL_UNDER = 0.5
"""An input that once broke a limit passes only under this share of it."""

SLOW_SECONDS = 1.5
"""Well past the one second after which fuzzers commonly report a hang."""


def hang_rank(outcome: Outcome) -> HangRank:
    """For a reported hang, run alone under the target's whole limit."""
    if outcome.failure:
        return HangRank.REAL
    return HangRank.SLOW if outcome.seconds >= SLOW_SECONDS else HangRank.BORDERLINE


def timeout_to_pass(bug: Signature, target: Target) -> float:
    return target.timeout * (WELL_UNDER if bug.kind is Kind.HANG else 1)


def is_too_close(bug: Signature, outcome: Outcome, target: Target) -> bool:
    """For an input that showed `bug` elsewhere, and ran to its end here."""
    return bug.kind is Kind.OOM and (outcome.peak_mb or 0) >= target.rss_limit_mb * WELL_UNDER
