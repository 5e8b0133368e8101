"""What fuzzgate needs to know about a language's runtime."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from fuzzgate.crashes.failure_types import STACK_OVERFLOW
from fuzzgate.model.failure import Failure, Frame
from fuzzgate.syntax import Function, Language

Reader = Callable[[str], Failure | None]
"""Reads one format of report. Takes linear time and never raises, whatever the log holds."""


@dataclass(frozen=True, slots=True, eq=False)
class Runtime:
    readers: tuple[Reader, ...]
    """The first that finds a failure decides. Each names the runtime of the frames it read."""
    language: Language
    """For a file whose name does not say."""
    is_internal: Callable[[Frame], bool]
    """Is this frame, from outside the repository, the engine's or the standard library's?"""
    dependency: Callable[[Frame], str]
    """The package that a frame's path lies in, or an empty string."""
    raises: re.Pattern[str]
    """Matches the start of a statement that always fails."""
    asserts: re.Pattern[str]
    """Matches the start of a statement that fails unless its first argument holds."""
    function_name: Callable[[str], str] = str
    """Strips what the compiler adds to a function's name."""
    entry: re.Pattern[str] | None = None
    """The name of a harness's entry function. If any name will do, it is the outermost frame."""
    stack_overflows: tuple[str, ...] = (STACK_OVERFLOW,)
    """The failure types that mean unbounded recursion."""
    declared_name: Callable[[Function], str] | None = None
    """Names a function by its header, where traces spell one function in several ways."""
    anonymous: re.Pattern[str] | None = None
    """Finds a symbol that may leave out the function around it, so that the source must name it."""
    separator: str = "."
    titles_dependency: bool = False
    """A title says in which dependency it fails."""
