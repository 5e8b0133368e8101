"""Replaying many inputs in each process, where a failure ends the process."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from fuzzgate.engines.values import Outcome

LARGEST_BATCH = 1000


def in_batches(
    inputs: Sequence[Path], run: Callable[[Sequence[Path]], Sequence[Outcome]]
) -> Iterator[Outcome]:
    """`run` gives the outcomes of a batch's first inputs, and at least one."""
    done, batch = 0, LARGEST_BATCH
    while done < len(inputs):
        outcomes = run(inputs[done : done + batch])
        yield from outcomes
        done += len(outcomes)
        # Where most inputs fail, preparing a long batch for each would be quadratic.
        batch = min(LARGEST_BATCH, 4 * len(outcomes))
