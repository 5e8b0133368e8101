"""Which calls name a crash, a leak or an allocation."""

from dataclasses import dataclass, field

from fuzzgate.crashes.calls import Call, Owner, own, program
from fuzzgate.crashes.helpers import failing_statement, through_helpers
from fuzzgate.crashes.sites import Place, line_place
from fuzzgate.model.failure import Failure

_STRIPPED_FRAMES = 2
_HANDLER_FRAMES = 16


@dataclass(frozen=True)
class Naming:
    places: list[Place] = field(default_factory=list)
    function: str = ""
    """For the title."""
    call: Call | None = None
    """The line to look at first."""


def name_crash(calls: list[Call], failure: Failure) -> Naming:
    """The failing line, the callers of its helpers, and the nearest of the user's own lines."""
    candidates = program(calls)
    if not candidates:
        return Naming()
    if "+0x" in candidates[0].name and not any(call.owner is Owner.REPOSITORY for call in calls):
        return _name_stripped(calls)
    chain = through_helpers(candidates, failure)
    culprit = chain[-1]
    nearest = next(iter(own(candidates[len(chain) - 1 :])), culprit)
    # A dependency's frame with no symbol has only an address to offer.
    chain = [call for call in chain if "+0x" not in call.name]
    if nearest is not culprit:
        chain += through_helpers(candidates[candidates.index(nearest) :], failure)
        nearest = chain[-1]
    places = [
        line_place(call, deliberate=call is not chain[0] or always_fails(call, failure))
        for call in chain
    ]
    return Naming(places, (culprit if culprit in chain else nearest).name, nearest)


def always_fails(call: Call, failure: Failure) -> bool:
    """Is the call's line a `raise` or an `abort()`, and no check or accident?"""
    found = failing_statement(call, failure)
    return bool(found and not found[1])


def _name_stripped(calls: list[Call]) -> Naming:
    """Without symbols, offsets are all there is. They hold for this build only."""
    # The engine's handlers have no symbols either, but they end at a library's frame.
    # Only `_start` follows the library's frames at the other end.
    borders = [
        index
        for index, call in enumerate(calls[:_HANDLER_FRAMES])
        if call.owner is Owner.RUNTIME and len(program(calls[index:])) > 1
    ]
    chain = program(calls[max(borders, default=0) :])[:_STRIPPED_FRAMES]
    return Naming([line_place(call) for call in chain], chain[0].name, chain[0])
