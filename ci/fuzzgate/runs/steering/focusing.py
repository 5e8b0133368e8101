"""Finds the inputs that reach the changed code, and fuzzes from those alone."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from fuzzgate.engines.abilities import Line, Trace, TracesLines
from fuzzgate.runs.fuzzing import Fuzzing
from fuzzgate.runs.measuring import has_lines_to_measure, meter_of
from fuzzgate.runs.steering.inputs import contents
from fuzzgate.runs.steering.trials import Trials
from fuzzgate.steering import focus
from fuzzgate.steering.candidate import Candidate
from fuzzgate.store.corpus import WorkingCorpus


@dataclass(frozen=True)
class Tracer:
    weights: Mapping[Line, float]
    trace: Callable[[Sequence[Path]], Iterator[Trace]]


def tracer_of(fuzzing: Fuzzing) -> Tracer | None:
    """None if no function has changed."""
    leg, harness = fuzzing.leg, fuzzing.leg.harness()
    if not (leg.run.change and has_lines_to_measure(leg)):
        return None
    if not (weights := focus.closeness(leg.run.change.changed())):
        return None
    if isinstance(harness, TracesLines):
        return Tracer(weights, partial(harness.trace, lines=weights.keys()))
    # The change's coverage needs this build anyway.
    with fuzzing.off_the_clock():
        meter = meter_of(leg)
    return Tracer(weights, partial(focus.trace_by_halves, meter.lines_run, weights=weights))


def traces_of(
    fuzzing: Fuzzing, tracer: Tracer, inputs: Sequence[bytes], trials: Trials
) -> dict[bytes, Set[Line]]:
    distinct = [*filter(None, dict.fromkeys(inputs))]
    with fuzzing.leg.builder.as_files(distinct) as files:
        input_of = dict(zip(files, distinct, strict=True))
        return {input_of[file]: lines for file, lines in trials.in_time(tracer.trace(files))}


def focus_corpus(fuzzing: Fuzzing, inputs: Sequence[bytes]) -> WorkingCorpus:
    """It lasts as long as the leg, since triage may repeat a job."""
    leg = fuzzing.leg
    folder = leg.builder.cleanup.enter_context(leg.builder.scratch()) / "corpus"
    corpus = WorkingCorpus(leg.run.checkout, leg.leg.target_name, folder)
    for data in inputs:
        corpus.add(data)
    return corpus


def keep_finds(fuzzing: Fuzzing, corpora: Sequence[WorkingCorpus], trials: Trials) -> None:
    """Moves what is new to the working corpus, and whatever there is no time to compare."""
    found = {data for corpus in corpora for data in contents(corpus.files())}
    finds = sorted(found, key=lambda data: (len(data), data))
    known = trials.corpus()
    candidates = [Candidate(data, focus.SOURCE) for data in finds]
    compared: Mapping[int, bool] = {}
    try:
        compared = trials.keep(candidates, known) if known else {}
    finally:
        for data in finds[max(compared, default=-1) + 1 :]:
            fuzzing.corpus.add(data)
