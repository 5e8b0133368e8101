"""Lends the user's terminal to a program, as a shell does."""

import os
import signal
import subprocess
import sys
import termios
from collections.abc import Callable

from fuzzgate.model.errors import UsageError
from fuzzgate.system import process, stop

_TERMINAL = "/dev/tty"
"""Not standard input, which may have brought the input."""


def require_terminal() -> None:
    try:
        os.close(os.open(_TERMINAL, os.O_RDWR))
        if sys.stdout.isatty():
            return
    except OSError:
        pass
    raise UsageError(
        "--debug needs a terminal. Run it in one, with no pipe after it; in a container, "
        "give `docker run` the option -it."
    )


def run(command: process.Command, on_tick: Callable[[], None]) -> None:
    """Its process group is the terminal's, so Ctrl-C reaches neither us nor whoever started us."""
    with open(_TERMINAL, "r+b", buffering=0) as terminal:  # noqa: PTH123
        fd, modes = terminal.fileno(), termios.tcgetattr(terminal)
        child = subprocess.Popen(
            command.argv, cwd=command.cwd, env=command.env, stdin=terminal, process_group=0
        )
        try:
            _hand_over(fd, child.pid)
            while child.poll() is None:
                if _is_suspended(child.pid):
                    # Ctrl-Z: the user's shell waits for us, so we must stop too.
                    _hand_over(fd, os.getpgrp())
                    os.killpg(0, signal.SIGTSTP)
                    _hand_over(fd, child.pid)
                on_tick()
                stop.checkpoint(wait=2 * process.TICK_SECONDS)
        finally:
            child.kill()
            child.wait()
            _hand_over(fd, os.getpgrp())
            termios.tcsetattr(fd, termios.TCSADRAIN, modes)


def _is_suspended(pid: int) -> bool:
    event = os.waitid(os.P_PID, pid, os.WSTOPPED | os.WEXITED | os.WNOHANG | os.WNOWAIT)
    return event is not None and event.si_code == os.CLD_STOPPED


def _hand_over(terminal: int, group: int) -> None:
    # Asking from the background would stop us.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
    os.tcsetpgrp(terminal, group)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    process.kill_group(group, signal.SIGCONT)
