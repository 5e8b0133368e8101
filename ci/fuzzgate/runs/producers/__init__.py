"""Producers: commands that run beside the fuzzer, and supply inputs that it cannot find."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from fuzzgate.model.errors import ToolError
from fuzzgate.model.producer import Ending
from fuzzgate.runs.fuzzing import Fuzzing
from fuzzgate.runs.leg import LegRun, Step
from fuzzgate.runs.producers.supply import Supply


@contextmanager
def producing(fuzzing: Fuzzing, budget: int) -> Iterator[None]:
    """Run the leg's producers for the length of the block. No fault of theirs leaves it."""
    leg = fuzzing.leg
    supplies = [
        Supply(leg, name, budget)
        for name, producer in leg.run.catalog.settings.producers.items()
        if producer.serves(leg.leg.target_name) and leg.target.takes_seeds
    ]
    fuzzing.longest_arrival = max((supply.largest_seed for supply in supplies), default=0)
    with ThreadPoolExecutor(max(1, len(supplies))) as pool:
        running = [pool.submit(supply.run) for supply in supplies]
        try:
            yield
        finally:
            for supply in supplies:
                supply.wind_up()
    for future in running:
        future.result()
    leg.report.corpus_at_end = len(fuzzing.corpus.files())


def produce_once(name: str) -> Step:
    """With no fuzzer, so here a producer's fault is the run's."""

    def act(leg: LegRun) -> str:
        supply = Supply(leg, name, leg.target.deep_seconds)
        supply.run()
        if supply.tally.ending not in (Ending.FINISHED, Ending.OUT_OF_TIME):
            raise ToolError(f"the producer {name}: {supply.tally.problem}", supply.log)
        return f"{supply.tally.kept:,} added to the working corpus"

    return Step("import", act)
