"""Shares a fixed amount out by weight, and decides whose turn it is when not all can have some."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Claim:
    weight: int
    least: int
    most: int


def share_out(total: int, claims: Sequence[Claim]) -> list[int]:
    """Each gets its least, even past `total`. The rest goes by weight, to each up to its most."""
    shares = [claim.least for claim in claims]
    spare, weights = max(0, total - sum(shares)), sum(claim.weight for claim in claims)
    # Those that are full soonest come first, so that what they leave goes to the others.
    for index, claim in sorted(enumerate(claims), key=lambda pair: _room_by_weight(pair[1])):
        more = min(claim.most - claim.least, spare * claim.weight // weights)
        shares[index] += more
        spare, weights = spare - more, weights - claim.weight
    return shares


def _room_by_weight(claim: Claim) -> float:
    return (claim.most - claim.least) / claim.weight


@dataclass(frozen=True)
class Standing:
    """What speaks for fuzzing a leg tonight. The defaults are those of one that never ran."""

    waited: float = math.inf
    """Nights since it last ran: 1 if that was the last."""
    gains: bool = True
    changed: bool = True

    @property
    def weight(self) -> int:
        return 1 + 2 * self.gains + 2 * self.changed

    @property
    def urgency(self) -> float:
        """It grows without bound while a leg waits, so no weight can keep a leg out for ever."""
        return self.waited * self.weight

    @property
    def reason(self) -> str:
        if math.isinf(self.waited):
            return "no earlier night is known"
        facts = {"it still gains coverage": self.gains, "its code changed": self.changed}
        return " and ".join(fact for fact, holds in facts.items() if holds) or "it is its turn"


def longest_wait(targets: int) -> int:
    """The nights within which the queue gives each of so many targets a turn."""
    return targets * Standing().weight


def queue(urgencies: Mapping[str, float], turn: int) -> list[str]:
    """The most urgent first. Equals rotate with `turn`, so none starves if history is lost."""
    names = sorted(urgencies)
    start = turn % len(names)
    return sorted(names[start:] + names[:start], key=lambda name: -urgencies[name])


def admit(
    queued: Sequence[str], fits: Callable[[set[str]], bool], ahead: Sequence[str] = ()
) -> set[str]:
    """Those `ahead`, or else the first in the queue, whatever they cost; then all that fit."""
    admitted = set(ahead or queued[:1])
    for name in queued:
        if name not in admitted and fits(admitted | {name}):
            admitted.add(name)
    return admitted
