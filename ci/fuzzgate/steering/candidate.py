"""An input that steering proposes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Candidate:
    text: bytes
    """As the code under test should get it; `fitting.py` makes it an input for the harness."""
    source: str
    """For the report, such as "the literal at tests/test_url.py:12". It quotes no input."""
    is_from_change: bool = False
    is_file: bool = False
    """A whole one, and no piece or literal."""
