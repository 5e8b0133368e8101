"""One row of the benchmark."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from support.project import FUZZGATE, Project, Result


@dataclass(frozen=True)
class Case:
    size: int
    what: str
    arrange: Callable[[Project, int], list[str]]
    """Fills an empty repository to a size, and gives the arguments to time."""
    did_all: Callable[[Result, int], bool]
    """A command that gave up early would seem to scale well."""
    program: Sequence[str] = field(default_factory=lambda: FUZZGATE)
    exit_code: int = 0
