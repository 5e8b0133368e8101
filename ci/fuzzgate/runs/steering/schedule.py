"""When the engine fuzzes with what, and what is prepared in between."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

from fuzzgate.change.lines import branch_diff
from fuzzgate.engines.abilities import MeasuresGains
from fuzzgate.model.errors import ToolError
from fuzzgate.model.steering import Steered
from fuzzgate.runs.fuzzing import Fuzzing
from fuzzgate.runs.nights import changed_since
from fuzzgate.runs.phases import Phase
from fuzzgate.runs.steering.edits import MOST_EDITED, to_edit, try_splices, try_truncations
from fuzzgate.runs.steering.focusing import focus_corpus, keep_finds, tracer_of, traces_of
from fuzzgate.runs.steering.inputs import Inputs
from fuzzgate.runs.steering.seeding import samples_for
from fuzzgate.runs.steering.stretch import try_stretches
from fuzzgate.runs.steering.trials import Trials
from fuzzgate.steering import focus
from fuzzgate.steering.lineage import Lineage
from fuzzgate.steering.words import Vocabulary, vocabulary

SHORTEST_BUDGET = 4
"""In fewer seconds, the engine's own starts would leave steering no time. A JVM needs more."""

# The share of the budget at which the first two phases end:
_UNSTEERED, _WITH_SAMPLES = 0.15, 0.55
# The share of the budget that each step may take, and the bounds on that in seconds:
_READING, _FITTING, _SEEDING, _TRACING = 0.05, 0.03, 0.1, 0.04
_TRUNCATING, _SPLICING, _STRETCHING = 0.02, 0.02, 0.06
_SHORTEST_STEP, _LONGEST_STEP = 1.5, 120

_MOST_PREPARING = 0.5
"""Of the budget. A slow start makes each step overrun, and the engine must keep its time."""

_LONGEST_FIRST_PHASE = 30
_SLOW_START = 0.05
_FOCUS_ROUNDS = 3
_LEAST_FOCUS = 0.1


def steered_phases(fuzzing: Fuzzing, budget: int) -> Iterator[Phase]:
    leg, run = fuzzing.leg, fuzzing.leg.run
    # Asked once, because the target's first leg fills the corpus that its other legs share.
    is_cold = run.workspace.once(("cold", leg.leg.target_name), lambda: not fuzzing.corpus.files())
    has_news = run.base or run.name == "deep" or is_cold
    is_guided = isinstance(leg.harness(), MeasuresGains)
    has_time = budget >= SHORTEST_BUDGET * (1 + leg.harness().facts.start_seconds)
    if leg.target.steer and is_guided and has_news and has_time:
        return _Steering(fuzzing, budget).phases()
    return iter([Phase()])


class _Steering:
    def __init__(self, fuzzing: Fuzzing, budget: int) -> None:
        self._fuzzing, self._leg, self._budget = fuzzing, fuzzing.leg, budget
        self._tally = self._leg.report.steering = Steered()
        self._inputs = Inputs(fuzzing)
        self._vocabulary = Vocabulary()
        self._lineage = Lineage(())
        self._kept: list[bytes] = []
        self._closest: list[bytes] = []
        """To the change. Until they are traced, these are the samples that it adds."""
        self._needs_focus = False

    def phases(self) -> Iterator[Phase]:
        # This is the bare engine's own run. It also shows which inputs get past the harness.
        yield Phase(min(_UNSTEERED, _LONGEST_FIRST_PHASE / self._budget))
        self._prepare(self._add_samples)
        words, helped = self._vocabulary.words, partial(self._source, "the fuzzer")
        starts_quickly = self._fuzzing.loading_seconds < max(1, _SLOW_START * self._budget)
        if starts_quickly:
            yield Phase(_WITH_SAMPLES, words, source_of=helped)
        self._prepare(self._find_closest)
        self._prepare(self._try_edits)
        if self._needs_focus:
            yield from self._focused(_FOCUS_ROUNDS, 1) if starts_quickly else self._focused(1, 0.7)
        if not (self._needs_focus and starts_quickly):
            yield Phase(1, () if starts_quickly else words, source_of=helped)

    def _prepare(self, step: Callable[[], None]) -> None:
        if self._tally.seconds < _MOST_PREPARING * self._budget:
            self._attempt(step)

    def _attempt(self, step: Callable[[], None]) -> None:
        """Whatever keeps a step from its end, the engine still fuzzes."""
        started = self._fuzzing.spent()
        try:
            step()
        except Exception as error:
            is_expected = isinstance(error, ToolError | OSError)
            reason = str(error) if is_expected else f"fuzzgate failed with {error!r}"
            self._leg.report.notices.append(f"a step of steering was left out: {reason}")
        self._tally.seconds = round(self._tally.seconds + self._fuzzing.spent() - started, 2)

    def _trials(self, share: float) -> Trials:
        return Trials(self._fuzzing, min(max(_SHORTEST_STEP, share * self._budget), _LONGEST_STEP))

    def _add_samples(self) -> None:
        since = changed_since(self._leg)
        if diff := branch_diff(self._leg.builder.root, since) if since else None:
            self._vocabulary = vocabulary(diff, self._leg.run.checkout.sources)
            self._lineage = Lineage(self._vocabulary.words)
        reading, fitting = self._trials(_READING), partial(self._trials, _FITTING)
        samples = samples_for(self._leg, self._inputs, diff, reading, fitting)
        trials = self._trials(_SEEDING)
        candidates = [*islice(samples, trials.affordable())]
        results = trials.keep(candidates, trials.corpus())
        tried = [(candidates[number], is_kept) for number, is_kept in results.items()]
        kept = [sample for sample, is_kept in tried if is_kept]
        for sample in kept:
            self._lineage.add(self._inputs.text(sample.text), sample.source)
        self._kept = [sample.text for sample in kept]
        self._closest = [sample.text for sample, _ in tried if sample.is_from_change][:MOST_EDITED]
        self._tally.samples, self._tally.kept = len(tried), len(kept)
        self._tally.words = len(self._vocabulary.words)

    def _find_closest(self) -> None:
        if tracer := tracer_of(self._fuzzing):
            trials = self._trials(_TRACING)
            inputs = [*self._closest, *self._inputs.some(trials.affordable())]
            traces = traces_of(self._fuzzing, tracer, inputs, trials)
            self._needs_focus = focus.is_rarely_reached(traces, tracer.weights)
            self._closest = focus.closest(traces, tracer.weights) or self._closest

    def _try_edits(self) -> None:
        words, limits, seed = self._vocabulary.words, self._vocabulary.limits, self._leg.run.seed
        near, others = to_edit(self._inputs, self._closest, self._kept)
        inputs = [*near, *others]
        try_truncations(self._trials(_TRUNCATING), near)
        for data in try_splices(self._trials(_SPLICING), inputs[: focus.MAX_INPUTS], words, seed):
            self._fuzzing.corpus.add(data)
            self._closest.append(data)
        trials = self._trials(_STRETCHING)
        self._tally.stretched = try_stretches(trials, inputs, len(near), limits, seed)

    def _focused(self, rounds: int, end: float) -> Iterator[Phase]:
        """Each round starts from the closest inputs again, before its finds crowd them out."""
        self._tally.focus = len(self._closest)
        start = min(self._fuzzing.spent() / self._budget, end - _LEAST_FOCUS)
        corpora = [focus_corpus(self._fuzzing, self._closest) for _ in range(rounds)]
        for number, corpus in enumerate(corpora, start=1):
            until = end - (end - start) * (rounds - number) / rounds
            yield Phase(until, self._vocabulary.words, corpus, partial(self._source, focus.SOURCE))
        self._attempt(partial(keep_finds, self._fuzzing, corpora, self._trials(_TRACING)))

    def _source(self, who: str, data: bytes) -> str:
        return who + self._lineage.of(self._inputs.text(data))
