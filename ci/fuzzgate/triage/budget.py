"""The time that triage may take."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager


class OutOfTime(Exception):
    pass


class Budget:
    """Runs only while it is being spent: triage is spread between fuzzing and waiting."""

    def __init__(self, seconds: float) -> None:
        self.left = seconds

    def spending(self, at_worst: float = 0) -> AbstractContextManager[None]:
        """Raises `OutOfTime` in place of starting work that might not fit."""
        if self.left <= at_worst:
            raise OutOfTime
        return self.counting()

    @contextmanager
    def counting(self) -> Iterator[None]:
        """For work that keeps to a limit of its own."""
        started = time.monotonic()
        try:
            yield
        finally:
            self.left -= time.monotonic() - started
