"""The stage of a smoke that measures the change. Whatever goes wrong here, the verdict stands."""

import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fuzzgate.engines.builds import engine_of
from fuzzgate.engines.coverage import Measurement, MeasuresCoverage, Meter
from fuzzgate.model.change import NotMeasured
from fuzzgate.model.errors import Interrupted, ToolError
from fuzzgate.model.words import counted
from fuzzgate.runs.fuzzing import Fuzzing
from fuzzgate.runs.leg import LegRun, Step
from fuzzgate.store.corpus import WorkingCorpus
from fuzzgate.system.stop import Deadline

BUILD_SECONDS = 600
"""For the coverage build, from the end of the fuzzing."""

REPLAY_SECONDS = 120


def has_lines_to_measure(leg: LegRun) -> bool:
    change = leg.run.change
    return bool(change and isinstance(engine_of(leg.leg), MeasuresCoverage) and change.has_code())


@contextmanager
def building_meter(fuzzing: Fuzzing, budget: int) -> Iterator[None]:
    """Starts the coverage build beside the fuzzer, if the leg has a core to spare."""
    leg, deadline = fuzzing.leg, Deadline()

    def build() -> None:
        # The stage meets the same error again, and reports it.
        with deadline.applied(), suppress(Exception):
            # Asked here, because a large change takes seconds to read.
            if has_lines_to_measure(leg):
                meter_of(leg)

    if leg.run.cores_each > 1 and leg.run.change:
        thread = threading.Thread(target=build)
        # Not at the leg's end, since other legs may be waiting for the same build.
        leg.run.workspace.at_end(thread.join)
        leg.run.workspace.at_end(lambda: deadline.set(0, "the run has ended"))
        thread.start()
    try:
        yield
    finally:
        _limit_build(deadline)


def _measure_change(leg: LegRun) -> str:
    assert leg.run.change
    try:
        measurement = _measure(leg)
        leg.run.change.add(leg.builder, measurement)
    except Interrupted:
        raise
    except Exception as error:
        if isinstance(error, ToolError):
            reason, leg.log = str(error), error.log
        else:
            reason, leg.log = f"fuzzgate failed with {error!r}", traceback.format_exc()
        log = f"logs/{leg.leg.name}/{MEASURE_CHANGE.name}.log" if leg.log else None
        leg.run.change.give_up(NotMeasured(leg=leg.leg.name, reason=reason, log=log))
        return f"not measured: {reason}"
    return f"{counted(measurement.inputs, 'input')} measured with {measurement.tool}"


def _measure(leg: LegRun) -> Measurement:
    deadline = Deadline()
    with deadline.applied():
        _limit_build(deadline)
        meter = meter_of(leg)
        deadline.set(REPLAY_SECONDS, f"replaying the corpus was cut off after {REPLAY_SECONDS} s")
        corpus = WorkingCorpus(leg.run.checkout, leg.leg.target_name)
        with leg.builder.as_files(meter.first_inputs) as first:
            # These come first, so that no input has to run again if they fail.
            return meter.measure([*first, *leg.passing_seeds, *sorted(corpus.files())])


def meter_of(leg: LegRun) -> Meter:
    engine, key = engine_of(leg.leg), ("meter", leg.leg.name)
    assert isinstance(engine, MeasuresCoverage)
    try:
        return leg.run.workspace.once(key, lambda: engine.meter(leg.builder, leg.target))
    except ToolError as error:
        raise ToolError(f"building for coverage failed: {error}", error.log) from error


def _limit_build(deadline: Deadline) -> None:
    deadline.set(BUILD_SECONDS, f"it was cut off {BUILD_SECONDS} s after the fuzzing ended")


MEASURE_CHANGE = Step("coverage", _measure_change, has_lines_to_measure)
