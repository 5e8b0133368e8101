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
_PROBE_SIZES = range(20, 600)
_MOST_FITTINGS = 3
_NEARLY_BEST = 0.75
"""Longer heads and tails reach a little more just by their own content."""
_CHANCE_GAIN = 4
"""Any other length or first byte may add this much."""
_FAR_BETTER = 3


@dataclass
class Fit:
    """What each fitting adds to the coverage of random bytes."""

    gains: Counter[Fitting]
    plain: Fitting

    @property
    def best(self) -> list[Fitting]:
        """The shortest of those that do about as well as any."""
        enough = max(_CHANCE_GAIN, _NEARLY_BEST * max(self.gains.values(), default=0))
        good = [fitting for fitting, gain in self.gains.most_common() if gain > enough]
        shortest = min((sum(fitting.sizes) for fitting in good), default=0)
        return [f for f in good if sum(f.sizes) == shortest][:_MOST_FITTINGS] or [self.plain]

    def complaint(self, seeds: int) -> str:
        """If these were the committed seeds, and they are of no use as they are."""
        if self.plain not in self.gains:
            return ""
        # A seed's text may belong in any of the harness's arguments.
        as_they_are = max(gain for fitting, gain in self.gains.items() if fitting.is_plain)
        best = self.best[0]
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
    count = max(1, min(_MOST_PROBES, trials.affordable(share / 2) // len(options)))
    probes = sorted(samples, key=_unlikeness)[:count]
    found = Fit(_gains(trials, options, probes, share), options[0])
    best = found.best[0]
    if not best.is_plain and not all(best.sizes) and trials.has_time(share):
        with_both = _gains(trials, with_other_end(best, deep), probes, share)
        found.gains.update(with_both)
    return found


def fitted(samples: Sequence[Candidate], best: Sequence[Fitting]) -> Iterator[Candidate]:
    """Each sample with one of the fittings, and then with the others. The change's come first."""
    for is_from_change in (True, False):
        group = [sample for sample in samples if sample.is_from_change is is_from_change]
        for turn in range(len(best)):
            for number, sample in enumerate(group):
                yield _fitted(sample, best[(number + turn) % len(best)])


def _unlikeness(sample: Candidate) -> tuple[bool, bool]:
    """To an input: many literals of tests are only names and messages."""
    return len(sample.text) not in _PROBE_SIZES, not sample.is_file


def _gains(
    trials: Trials, options: Sequence[Fitting], probes: Sequence[Candidate], share: float
) -> Counter[Fitting]:
    chance = random.Random(0)
    noise = [Candidate(options[0](chance.randbytes(len(p.text))), "random bytes") for p in probes]
    # What a head or a tail reaches by itself is no credit to it.
    noise += [Candidate(fitting(b"\n"), "the ends of other inputs") for fitting in options]
    pairs = [(fitting, probe) for fitting in options for probe in probes]
    candidates = [*noise, *(_fitted(probe, fitting) for fitting, probe in pairs)]
    gains = trials.gains(candidates, share=share, baseline=len(noise))
    totals = Counter[Fitting]()
    for number, (fitting, _) in enumerate(pairs, start=len(noise)):
        if number in gains:
            totals[fitting] += gains[number]
    return totals


def _fitted(sample: Candidate, fitting: Fitting) -> Candidate:
    source = sample.source if fitting.is_plain else f"{sample.source}, fitted to the harness"
    return replace(sample, text=fitting(sample.text), source=source)
