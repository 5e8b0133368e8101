"""Ends all that a command has started, also when the command is killed.

A killed process can clean up nothing, and only an ancestor can find its daemons. So the command
runs two forks down:

    the caller's process    waits, and passes signals on
      the supervisor        adopts orphans; its own session keeps it from a kill of the group
        the command         stays in the caller's group, and so keeps the terminal

Whichever of the three is killed, another is left to end the rest.
"""

import ctypes
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

from fuzzgate.system import descendants, temporary

_PR_SET_PDEATHSIG, _PR_SET_NAME = 1, 15
_SI_KERNEL = 0x80
_GRACE_SECONDS = 1
"""For AFL++ to free its shared memory, git its locks, and make its half-written files."""

_spares_descendants = False


def spare_descendants() -> None:
    """Lets what the command has started outlive it, unless it is killed."""
    global _spares_descendants
    _spares_descendants = True


def supervised(command: Callable[[], int]) -> int:
    """The command's exit code, or 128 and the number of the signal that killed it."""
    if sys.platform != "linux":
        return command()  # It can only say that it needs Linux.
    # A fork would write them out once more.
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    # If whoever started us ignores SIGCHLD, we would never hear of a child's end.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _awaited())
    caller = os.getpid()
    try:
        if supervisor := os.fork():
            return _exit_code(_wait_for(supervisor))
        descendants.adopt_orphans()
        temporary.choose_prefix()
        if working := os.fork():
            os._exit(_supervise(working, caller))
        _on_parents_death(signal.SIGTERM)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    sys.exit(_leaving_no_process(command))


def _leaving_no_process(command: Callable[[], int]) -> int:
    """By itself, since the supervisor may have been killed."""
    descendants.adopt_orphans()
    for number in stop_signals():
        signal.signal(number, signal.default_int_handler)
    try:
        return command()
    finally:
        # Or a signal now would end it with a traceback, in place of its exit code.
        signal.pthread_sigmask(signal.SIG_BLOCK, stop_signals())
        if not _spares_descendants:
            descendants.end_all(grace=_GRACE_SECONDS)


def _wait_for(supervisor: int) -> int:
    while True:
        _pass_on_next_signal(supervisor)
        ended, status = os.waitpid(supervisor, os.WNOHANG)
        if ended:
            return status


def _supervise(working: int, caller: int) -> int:
    os.setsid()
    # `killall fuzzgate` must not take this one too.
    ctypes.CDLL(None).prctl(_PR_SET_NAME, b"run-supervisor", 0, 0, 0)
    _on_parents_death(signal.SIGCHLD)
    while (status := _reap_until(working)) is None:
        if os.getppid() != caller:
            os.kill(working, signal.SIGKILL)
        _pass_on_next_signal(working)
    if os.WIFSIGNALED(status):
        descendants.end_all(grace=_GRACE_SECONDS)
        temporary.remove_all()
    return _exit_code(status)


def _reap_until(working: int) -> int | None:
    """Collects the orphans that have ended. Gives the command's status, once it has one."""
    while True:
        ended, status = os.waitpid(-1, os.WNOHANG)
        if ended in (0, working):
            return status if ended else None


def stop_signals() -> list[int]:
    """Those that ask a command to stop. Under `nohup`, SIGHUP is not one of them."""
    hangup = [] if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN else [signal.SIGHUP]
    return [signal.SIGINT, signal.SIGTERM, *hangup]


def _awaited() -> set[int]:
    """No constant: Windows lacks two of them, and imports this file to be told to use Linux."""
    return {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGCHLD}


def _pass_on_next_signal(child: int) -> None:
    got = signal.sigwaitinfo(_awaited())
    # The terminal sends Ctrl-C to the whole group, and so the command has it already.
    is_typed = (got.si_signo, got.si_code) == (signal.SIGINT, _SI_KERNEL)
    if got.si_signo != signal.SIGCHLD and not is_typed:
        with suppress(ProcessLookupError):
            os.kill(child, got.si_signo)


def _on_parents_death(number: int) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(number), 0, 0, 0)


def _exit_code(status: int) -> int:
    return 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
