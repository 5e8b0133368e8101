"""Finds and ends the processes below ours, without looking at any other on the machine."""

import ctypes
import os
import signal
import time
from contextlib import suppress
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36
_DYING_SECONDS = 3
_POLL_SECONDS = 0.005


def adopt_orphans() -> None:
    """A process that leaves its group or outlives its parent then stays our descendant."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def can_list() -> bool:
    """False on a kernel that was built without CONFIG_PROC_CHILDREN."""
    return Path("/proc/thread-self/children").exists()


def children_of(pid: int) -> list[int]:
    children: list[int] = []
    with suppress(OSError):  # It has ended.
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                children += map(int, (thread / "children").read_bytes().split())
    return children


def family_of(*roots: int) -> list[int]:
    """The processes and their descendants. Parents come before their children."""
    family = list(roots)
    for member in family:
        family += children_of(member)
    # An orphan that changes parents as we look is met twice.
    return list(dict.fromkeys(family))


def ours() -> list[int]:
    return family_of(*children_of(os.getpid()))


def end_all(*, grace: float = 0) -> None:
    """With `grace`, they get SIGTERM and that many seconds first, to free what they hold."""
    if grace:
        _signal_all(signal.SIGTERM)
        _signal_all(signal.SIGCONT)
    kill_at = time.monotonic() + grace
    # The time limit is for a process that we may not signal, or that waits on a dead disk.
    while _reap() and time.monotonic() < kill_at + _DYING_SECONDS:
        if time.monotonic() >= kill_at:
            _signal_all(signal.SIGKILL)
        time.sleep(_POLL_SECONDS)


def _signal_all(number: int) -> None:
    for pid in ours():
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def _reap() -> bool:
    """Collects the children that have ended, and says whether any is left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True
