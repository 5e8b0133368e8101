"""Measures how long some work stood still: by SIGSTOP, Ctrl-Z or a frozen container."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field

import psutil

from fuzzgate.system.descendants import family_of

_SAMPLE_SECONDS = 0.25
_OVERSLEPT_SECONDS = 1.25
"""Between two samples, this long means that we were stopped ourselves."""

_IDLE_SHARE = 0.1
"""Of one core. A program that uses more is at work, though it keeps a stopped child."""


@dataclass(frozen=True)
class _Sample:
    at: float = field(default_factory=time.monotonic)
    cpu_seconds: dict[int, float] = field(default_factory=dict)
    is_held: bool = False
    """One process is stopped and none is running. AFL++'s child stops itself after each input."""


class PauseMeter:
    """Watches the processes that are started inside `applied`, and their descendants."""

    def __init__(self) -> None:
        self.roots: set[int] = set()
        self._last = _Sample()
        self.total = 0.0
        """Seconds of all pauses, up to the last sample."""
        self._lock = threading.Lock()

    @contextmanager
    def applied(self) -> Iterator[None]:
        ended = threading.Event()
        self._last = _Sample()
        sampler = threading.Thread(target=self._sample_until, args=[ended])
        sampler.start()
        token = _METER.set(self)
        try:
            yield
        finally:
            _METER.reset(token)
            ended.set()
            sampler.join()

    def seconds(self) -> float:
        """`total`, up to this moment."""
        with self._lock:
            before, self._last = self._last, _sample_of(*self.roots)
            self.total += _paused_between(before, self._last)
            return self.total

    def _sample_until(self, ended: threading.Event) -> None:
        while not ended.wait(_SAMPLE_SECONDS):
            self.seconds()


_METER: ContextVar[PauseMeter | None] = ContextVar("pause meter", default=None)


def watch(pid: int) -> None:
    if meter := _METER.get():
        meter.roots.add(pid)


def forget(pid: int) -> None:
    if meter := _METER.get():
        meter.roots.discard(pid)


def thread_pool(threads: int) -> ThreadPoolExecutor:
    """Whose processes count for this thread's meter."""
    return ThreadPoolExecutor(threads, initializer=_METER.set, initargs=(_METER.get(),))


def _sample_of(*roots: int) -> _Sample:
    cpu_seconds, states = {}, set()
    for pid in family_of(*roots):
        with suppress(psutil.Error), (process := psutil.Process(pid)).oneshot():
            cpu_seconds[pid] = sum(process.cpu_times()[:4])
            states.add(process.status())
    is_held = psutil.STATUS_STOPPED in states and psutil.STATUS_RUNNING not in states
    return _Sample(cpu_seconds=cpu_seconds, is_held=is_held)


def _paused_between(before: _Sample, now: _Sample) -> float:
    passed = now.at - before.at
    worked = sum(cpu - before.cpu_seconds.get(pid, 0) for pid, cpu in now.cpu_seconds.items())
    was_held = before.is_held and now.is_held and worked < _IDLE_SHARE * passed
    return min(passed, max(0, passed - worked)) if was_held or passed > _OVERSLEPT_SECONDS else 0
