"""When the engine fuzzes with what, and what is prepared in between."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice

from fuzzgate.change.lines import branch_diff
from fuzzgate.engines.abilities import MeasuresGains
from fuzzgate.model.errors import ToolError
from fuzzgate.model.steering import Steered
from fuzzgate.runs.fuzzing import Fuzzing
from fuzzgate.runs.nights import changed_since
from fuzzgate.runs.phases import Phase
from fuzzgate.runs.steering.focusing import focus_corpus, keep_finds, tracer_of, traces_of
from fuzzgate.runs.steering.inputs import Inputs
from fuzzgate.runs.steering.seeding import try_samples
from fuzzgate.runs.steering.stretch import try_stretches
from fuzzgate.runs.steering.trials import Trials
from fuzzgate.steering import focus
from fuzzgate.steering.lineage import Lineage
from fuzzgate.steering.words import Vocabulary, splices, vocabulary

SHORTEST_BUDGET = 4
"""In fewer seconds, the engine's own starts would leave steering no time."""

# The share of the budget at which the first two phases end, and the share that focus gets:
_UNSTEERED, _WITH_SAMPLES, _FOCUSED = 0.15, 0.5, 0.25
# The share of the budget that each step may take, and the bounds on that in seconds:
_SEEDING, _TRACING, _STRETCHING = 0.08, 0.04, 0.08
_SHORTEST_STEP, _LONGEST_STEP = 1.5, 120

_LONGEST_FIRST_PHASE = 30
_SLOW_START = 0.05
_FOCUS_ROUNDS = 3
_MOST_EDITED = 300
_LONGEST_EDITED = 300


def steered_phases(fuzzing: Fuzzing, budget: int) -> Iterator[Phase]:
    leg, run = fuzzing.leg, fuzzing.leg.run
    has_news = run.base or run.name == "deep" or not fuzzing.corpus.files()
    is_guided = isinstance(leg.harness(), MeasuresGains)
    if leg.target.steer and is_guided and has_news and budget >= SHORTEST_BUDGET:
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
        with self._step():
            self._add_samples(self._trials(_SEEDING))
        words, helped = self._vocabulary.words, partial(self._source, "the fuzzer")
        starts_quickly = self._fuzzing.loading_seconds < max(1, _SLOW_START * self._budget)
        if starts_quickly:
            yield Phase(_WITH_SAMPLES, words, source_of=helped)
        with self._step():
            self._find_closest()
        with self._step():
            self._splice_and_stretch(self._trials(_STRETCHING))
        if self._needs_focus:
            yield from self._focused(_FOCUS_ROUNDS if starts_quickly else 1)
        yield Phase(1, () if starts_quickly else words, source_of=helped)

    @contextmanager
    def _step(self) -> Iterator[None]:
        """Whatever keeps a step from its end, the engine still fuzzes."""
        started = self._fuzzing.spent()
        try:
            yield
        except (ToolError, OSError) as error:
            self._leg.report.notices.append(f"a step of steering was left out: {error}")
        self._tally.seconds = round(self._tally.seconds + self._fuzzing.spent() - started, 2)

    def _trials(self, share: float) -> Trials:
        return Trials(self._fuzzing, min(max(_SHORTEST_STEP, share * self._budget), _LONGEST_STEP))

    def _add_samples(self, trials: Trials) -> None:
        since = changed_since(self._leg)
        if diff := branch_diff(self._leg.builder.root, since) if since else None:
            self._vocabulary = vocabulary(diff, self._leg.run.checkout.sources)
            self._lineage = Lineage(self._vocabulary.words)
        tried = try_samples(self._leg, self._inputs, diff, trials)
        kept = [sample for sample, is_kept in tried if is_kept]
        for sample in kept:
            self._lineage.add(self._inputs.text(sample.text), sample.source)
        self._kept = [sample.text for sample in kept]
        self._closest = [sample.text for sample, _ in tried if sample.is_from_change][:_MOST_EDITED]
        self._tally.samples, self._tally.kept = len(tried), len(kept)
        self._tally.words = len(self._vocabulary.words)

    def _find_closest(self) -> None:
        if tracer := tracer_of(self._fuzzing):
            trials = self._trials(_TRACING)
            inputs = [*self._closest, *self._inputs.some(trials.affordable())]
            traces = traces_of(self._fuzzing, tracer, inputs, trials)
            self._needs_focus = focus.is_rarely_reached(traces, tracer.weights)
            self._closest = focus.closest(traces, tracer.weights) or self._closest

    def _splice_and_stretch(self, trials: Trials) -> None:
        others = [*self._inputs.draw(self._kept, _MOST_EDITED), *self._inputs.some(_MOST_EDITED)]
        ordered = dict.fromkeys([*self._closest[: focus.MAX_INPUTS], *others])
        found = [*filter(None, map(self._inputs.editable, ordered))]
        inputs = [editable for editable in found if len(editable.text) <= _LONGEST_EDITED] or found
        spliced = splices(self._vocabulary.words, inputs[: focus.MAX_INPUTS], self._leg.run.seed)
        candidates = [*islice(spliced, trials.affordable(0.15))] if trials.has_time(0.4) else []
        results = trials.keep(candidates, share=0.4)
        kept = [candidates[number].text for number, is_kept in results.items() if is_kept]
        self._closest += kept[: focus.MAX_INPUTS]
        self._tally.stretched = try_stretches(
            trials, inputs, self._vocabulary.limits, self._leg.run.seed
        )

    def _focused(self, rounds: int) -> Iterator[Phase]:
        """Each round starts from the closest inputs again, before its finds crowd them out."""
        self._tally.focus = len(self._closest)
        start = min(self._fuzzing.spent() / self._budget, 1 - _FOCUSED)
        corpora = [focus_corpus(self._fuzzing, self._closest) for _ in range(rounds)]
        for number, corpus in enumerate(corpora, start=1):
            until = start + _FOCUSED * number / rounds
            yield Phase(until, self._vocabulary.words, corpus, partial(self._source, focus.SOURCE))
        with self._step():
            keep_finds(self._fuzzing, corpora, self._trials(_TRACING))

    def _source(self, who: str, data: bytes) -> str:
        return who + self._lineage.of(self._inputs.text(data))
