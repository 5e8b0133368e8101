"""Stopping a run in good order, and leaving no process behind."""

import math
import os
import select
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from fuzzgate.model.errors import Interrupted
from fuzzgate.system import descendants
from fuzzgate.system.supervisor import stop_signals

REQUESTED_FD, _REQUEST_FD = os.pipe2(os.O_CLOEXEC | os.O_NONBLOCK)
"""Readable once a stop is requested, so that every thread's `poll` wakes at once."""


class Deadline:
    """Cuts off the processes that a thread runs inside `applied`. Any thread may move it."""

    def __init__(self) -> None:
        self._at, self._complaint = math.inf, ""

    def set(self, seconds: float, complaint: str) -> None:
        self._complaint, self._at = complaint, time.monotonic() + seconds

    @property
    def complaint(self) -> str:
        """Empty until it has passed."""
        return self._complaint if time.monotonic() >= self._at else ""

    @contextmanager
    def applied(self) -> Iterator[None]:
        token = _DEADLINE.set(self)
        try:
            yield
        finally:
            _DEADLINE.reset(token)


_DEADLINE: ContextVar[Deadline | None] = ContextVar("deadline", default=None)


def overdue() -> str:
    """The complaint of this thread's deadline, if that has passed."""
    return deadline.complaint if (deadline := _DEADLINE.get()) else ""


def request() -> None:
    with suppress(BlockingIOError):
        os.write(_REQUEST_FD, b"!")


def requested(wait: float = 0) -> bool:
    return bool(select.select([REQUESTED_FD], [], [], wait)[0])


def checkpoint(wait: float = 0) -> None:
    """Raise `Interrupted` if a stop is requested now, or within `wait` seconds."""
    if requested(wait):
        raise Interrupted


@contextmanager
def on_signals() -> Iterator[None]:
    """Turn Ctrl-C, SIGTERM and SIGHUP into a stop request; on the way out, end every descendant."""
    descendants.adopt_orphans()
    # Any thread may receive a signal, while a handler waits for the main thread to wake.
    previous_fd = signal.set_wakeup_fd(_REQUEST_FD, warn_on_full_buffer=False)
    previous = {number: signal.signal(number, lambda *_: None) for number in stop_signals()}
    try:
        yield
    finally:
        descendants.end_all()
        for number, handler in previous.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(previous_fd)
        while requested():
            os.read(REQUESTED_FD, 4096)
