"""Gathers the samples for a leg, and fits them to its harness."""

from collections.abc import Callable, Iterator
from itertools import chain

from fuzzgate.runs.leg import LegRun
from fuzzgate.runs.steering.fit import fit, fitted
from fuzzgate.runs.steering.inputs import Inputs
from fuzzgate.runs.steering.trials import Trials
from fuzzgate.runs.steps import seed_name
from fuzzgate.steering import samples
from fuzzgate.steering.candidate import Candidate
from fuzzgate.steering.fitting import with_heads_of
from fuzzgate.store.corpus import seeds_of
from fuzzgate.system import git
from fuzzgate.system.diff import Diff

_MOST_SEEDS = 200


def samples_for(
    leg: LegRun,
    inputs: Inputs,
    diff: Diff | None,
    reading: Trials,
    fitting: Callable[[], Trials],
) -> Iterator[Candidate]:
    """As inputs for the harness, the most promising first."""
    if not (deep := inputs.deep()):
        return iter(())
    seeds = [*_seeds(leg, inputs)]
    pieces = [piece for seed in seeds for piece in samples.split(seed)]
    texts = samples.mixed(_harvest(leg, diff, reading), inputs.draw(pieces, samples.MAX_SAMPLES))
    if like_seeds := with_heads_of([seed.text for seed in seeds], deep[0]):
        return fitted(texts, like_seeds)
    trials = fitting()
    for_texts = fit(trials, texts, deep, share=0.6).best if texts else []
    if not seeds:
        return fitted(texts, for_texts)
    of_seeds = fit(trials, seeds, deep, share=1)
    leg.report.notices += filter(None, [of_seeds.complaint(len(leg.passing_seeds))])
    for_seeds = [fitting for fitting in of_seeds.best if not fitting.is_plain]
    return chain(fitted(seeds, for_seeds), fitted(texts, for_texts))


def _seeds(leg: LegRun, inputs: Inputs) -> Iterator[Candidate]:
    places, room = leg.harness().facts.seed_places, samples.MAX_BYTES
    for file in inputs.draw(sorted(leg.passing_seeds), _MOST_SEEDS):
        is_short = file.stat().st_size <= min(samples.MAX_FILE_BYTES, room)
        if is_short and (text := inputs.text(file.read_bytes())):
            room -= len(text)
            yield Candidate(text, f"the seed {places.get(file) or seed_name(leg, file)}")


def _harvest(leg: LegRun, diff: Diff | None, reading: Trials) -> list[Candidate]:
    checkout, harness = leg.run.checkout, leg.harness().facts.source
    if git.problem(checkout.root) or not git.ask(checkout.root, "rev-parse", "--git-dir"):
        return []
    near = [*(diff.old_names if diff else ()), *([checkout.relative(harness)] if harness else [])]
    seeds = {*map(checkout.relative, seeds_of(leg.builder))}
    return samples.harvest(
        checkout.root,
        diff,
        near=near,
        but=seeds,
        seed=leg.run.seed,
        has_time=lambda: reading.seconds_left > 0,
    )
