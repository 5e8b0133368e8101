"""What the legs of one run share, so that a hang is proven once and slows no fuzzer."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from fuzzgate.system import stop

_POLL_SECONDS = 0.05


class Loops:
    """By `bug_key`. Once one input has proven a loop, it is enough for others to be stuck in it."""

    def __init__(self) -> None:
        self.proven: set[str] = set()
        """An input has run in it for the whole limit."""
        self.old: set[str] = set()
        """The base hangs in it too."""
        self.new: set[str] = set()
        """The base does not have the input that proved it."""
        self._locks: dict[str, threading.Lock] = {}

    def turn(self, loop: str) -> threading.Lock:
        """Held while an input that is stuck in it is timed."""
        return self._locks.setdefault(loop, threading.Lock())


class Cores:
    """An input is timed only on a core that no leg is using."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._held: dict[str, int] = {}
        self._waits: Counter[str] = Counter()
        self._timing = 0
        self._lock = threading.Lock()

    @property
    def spare(self) -> int:
        """Those that the legs leave, whether or not an input is being timed on them."""
        held = (cores for leg, cores in self._held.copy().items() if not self._waits[leg])
        return self._count - sum(held)

    @contextmanager
    def held_by(self, leg: str, cores: int) -> Iterator[None]:
        """Never waits: the scheduler has given them to the leg."""
        before, self._held[leg] = self._held.get(leg, 0), cores
        try:
            yield
        finally:
            self._held[leg] = before

    @contextmanager
    def lent_by(self, leg: str) -> Iterator[None]:
        """While the leg waits for an input to be timed."""
        with self._lock:
            self._waits[leg] += 1
        try:
            yield
        finally:
            with self._lock:
                self._waits[leg] -= 1

    @contextmanager
    def one_spare(self) -> Iterator[None]:
        while not self._take():
            stop.checkpoint(_POLL_SECONDS)
        try:
            yield
        finally:
            with self._lock:
                self._timing -= 1

    def _take(self) -> bool:
        with self._lock:
            is_free = self._timing < self.spare
            self._timing += is_free
            return is_free
