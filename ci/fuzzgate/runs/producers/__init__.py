"""Producers: commands that run beside the fuzzer, and supply inputs that it cannot find."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from fuzzgate.model.errors import ToolError
from fuzzgate.model.producer import Ending
from fuzzgate.runs.fuzzing import Fuzzing
from fuzzgate.runs.leg import LegRun, Step
from fuzzgate.runs.producers.run import ProducerRun


@contextmanager
def producing(fuzzing: Fuzzing, budget: int) -> Iterator[None]:
    """Run the leg's producers for the length of the block. No fault of theirs leaves it."""
    leg = fuzzing.leg
    producers = [
        ProducerRun(leg, name, budget)
        for name, entry in leg.run.catalog.settings.producers.items()
        if entry.serves(leg.leg.target_name) and leg.target.takes_seeds
    ]
    fuzzing.longest_arrival = max((producer.largest_seed for producer in producers), default=0)
    with ThreadPoolExecutor(max(1, len(producers))) as pool:
        running = [pool.submit(producer.run) for producer in producers]
        try:
            yield
        finally:
            for producer in producers:
                producer.finish()
    for future in running:
        future.result()
    leg.report.corpus_at_end = len(fuzzing.corpus.files())


def produce_once(name: str) -> Step:
    """With no fuzzer, so here a producer's fault is the run's."""

    def act(leg: LegRun) -> str:
        producer = ProducerRun(leg, name, leg.target.deep_seconds)
        producer.run()
        if producer.tally.ending not in (Ending.FINISHED, Ending.OUT_OF_TIME):
            raise ToolError(f"the producer {name}: {producer.tally.problem}", producer.log)
        return f"{producer.tally.kept:,} added to the working corpus"

    return Step("import", act)
