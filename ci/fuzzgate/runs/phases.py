"""The parts of a leg's fuzzing budget, which differ in the help that the engine gets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fuzzgate.store.corpus import WorkingCorpus


@dataclass(frozen=True)
class Phase:
    until: float = 1
    """The share of the budget that is used when it ends."""
    words: Sequence[bytes] = ()
    focus: WorkingCorpus | None = None
    """Takes the place of the seeds and of the leg's working corpus."""
    source_of: Callable[[bytes], str] = lambda _: ""
    """Says what led to a failing input."""
