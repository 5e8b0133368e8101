"""Finds the heads and tails with which samples get past the harness."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from fuzzgate.engines.abilities import Parts
from fuzzgate.model.words import counted
from fuzzgate.runs.steering.trials import Trials
from fuzzgate.steering.candidate import Candidate
from fuzzgate.steering.fitting import Fitting, fittings, with_other_end

_MOST_PROBES = 8
_PROBE_SIZES = range(12, 2000)
_MOST_FITTINGS = 3
_LEAST_SHARE = 0.25
"""Of the best fitting's gain, for another to be used too."""
_CHANCE_GAIN = 4
"""Any other length or first byte may add this much."""
_FAR_BETTER = 3


@dataclass
class Fit:
    """What each fitting adds to the coverage of random bytes, and of the simpler fittings."""

    gains: Counter[Fitting]
    plain: Fitting

    @property
    def best(self) -> list[Fitting]:
        ranked = self.gains.most_common(_MOST_FITTINGS)
        good = [f for f, gain in ranked if gain > max(_CHANCE_GAIN, _LEAST_SHARE * ranked[0][1])]
        return good or [self.plain]

    def complaint(self, seeds: int) -> str:
        """If these were the committed seeds, and they are of no use as they are."""
        if self.plain not in self.gains:
            return ""
        as_they_are, best = self.gains[self.plain], self.best[0]
        if not best.is_plain and self.gains[best] > _FAR_BETTER * as_they_are:
            places = zip(best.sizes, ("in front", "at the end"), strict=True)
            added = " and ".join(
                f"{counted(size, 'byte')} {where}" for size, where in places if size
            )
            return (
                f"its seeds ({seeds:,}) reach next to nothing, but get much further with {added}. "
                "Add to them what the harness takes from there, such as flags or a length."
            )
        if not as_they_are:
            return (
                f"its seeds ({seeds:,}) reach nothing that random bytes do not. Check that they "
                "have the form that the harness expects."
            )
        return ""


def fit(trials: Trials, samples: Sequence[Candidate], deep: Sequence[Parts], share: float) -> Fit:
    """Tries the heads and tails of the `deep` inputs on a few of the samples."""
    options = fittings(deep)
    if not trials.has_time(share):
        return Fit(Counter(), options[0])
    count = max(1, min(_MOST_PROBES, trials.affordable(share) // len(options)))
    probes = sorted(samples, key=lambda sample: len(sample.text) not in _PROBE_SIZES)[:count]
    found = Fit(_gains(trials, options, probes, share), options[0])
    best = found.best[0]
    if not best.is_plain and not all(best.sizes) and trials.has_time(share):
        with_both = _gains(trials, [best, *with_other_end(best, deep)], probes, share)
        with_both.pop(best, None)
        found.gains.update(with_both)
    return found


def fitted(samples: Sequence[Candidate], best: Sequence[Fitting]) -> Iterator[Candidate]:
    """Each sample with one of the fittings, and then with the others. The change's come first."""
    for group in ([s for s in samples if s.is_from_change], samples):
        for turn in range(len(best)):
            for number, sample in enumerate(group):
                if group is not samples or not sample.is_from_change:
                    yield _fitted(sample, best[(number + turn) % len(best)])


def _gains(
    trials: Trials, options: Sequence[Fitting], probes: Sequence[Candidate], share: float
) -> Counter[Fitting]:
    chance = random.Random(0)
    noise = [Candidate(options[0](chance.randbytes(len(p.text))), "random bytes") for p in probes]
    pairs = [(fitting, probe) for fitting in options for probe in probes]
    gains = trials.gains(
        [*noise, *(_fitted(probe, fitting) for fitting, probe in pairs)], (), share
    )
    totals = Counter[Fitting]()
    for number, (fitting, _) in enumerate(pairs, start=len(noise)):
        if number in gains:
            totals[fitting] += gains[number]
    return totals


def _fitted(sample: Candidate, fitting: Fitting) -> Candidate:
    source = sample.source if fitting.is_plain else f"{sample.source}, fitted to the harness"
    return replace(sample, text=fitting(sample.text), source=source)
