"""One run of fuzzgate, struck at a chosen moment."""

import os
import re
import select
import signal
import socket
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import DEVNULL, Popen

import psutil

from fuzzgate.system import descendants

GRACE_SECONDS = 5
"""For the processes of a run that has ended."""

_LONGEST_SECONDS = 300
_TRACED = [sys.executable, "-P", Path(__file__).with_name("traced.py")]


@dataclass
class Run:
    code: int | None = None
    output: str = ""
    seconds: float = 0
    steps: list[str] = field(default_factory=list)
    """The last has been announced, but may not have happened."""
    struck_at: str = ""
    leftovers: list[str] = field(default_factory=list)

    def has_taken(self, pattern):
        return any(re.search(pattern, step) for step in self.steps)


@dataclass(frozen=True)
class Moment:
    """Whichever comes first."""

    seconds: float = _LONGEST_SECONDS
    step: int = 0
    pattern: str = "(?!)"

    def has_come(self, run):
        is_due = run.seconds >= self.seconds or 0 < self.step <= len(run.steps)
        return is_due or any(re.search(self.pattern, step) for step in run.steps[-1:])


NEVER = Moment()


def _kill_command(process):
    """As the kernel does when memory runs out. Before the command is forked, it is the caller."""
    below = [
        command
        for supervisor in descendants.children_of(process.pid)
        for command in descendants.children_of(supervisor)
    ]
    with suppress(ProcessLookupError):
        os.kill([*below, process.pid][0], signal.SIGKILL)


KILLS = {
    "the command": _kill_command,
    "the caller's process": Popen.kill,
    "the process group": lambda process: os.killpg(process.pid, signal.SIGKILL),
}
KILLED = (-signal.SIGKILL, 128 + signal.SIGKILL)


def run_traced(root, arguments, env, moment=NEVER, strike=None):
    """`strike` is given the process. After a kill, no further step is allowed."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    # Not a pipe, which a process that is left over would keep open.
    with ours, theirs, tempfile.TemporaryFile() as log:
        process = Popen(
            [*_TRACED, *map(str, [theirs.fileno(), *arguments])],
            cwd=root,
            env=os.environ | env,
            stdin=DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        )
        run, started, ended = Run(), time.monotonic(), os.pidfd_open(process.pid)
        while run.seconds < _LONGEST_SECONDS:
            until = _LONGEST_SECONDS if run.struck_at else moment.seconds
            ready = select.select([ours, ended], [], [], max(0, until - run.seconds))[0]
            run.seconds = time.monotonic() - started
            if ended in ready:
                break
            if ready:
                run.steps.append(ours.recv(1 << 14).decode())
            if not run.struck_at and moment.has_come(run):
                last = "".join(run.steps[-1:])[:200]
                run.struck_at = f"{run.seconds:.2f} s, {'before' if ready else 'after'} {last}"
                strike(process)
            if ready and not (run.struck_at and strike in KILLS.values()):
                ours.send(b".")
        os.close(ended)
        process.kill()
        run.code = process.wait()
        # While the socket is open, or the last step would be let go.
        run.leftovers = end_leftovers()
        log.seek(0)
        run.output = log.read().decode(errors="replace")
    return run


def end_leftovers():
    """Names those of our descendants that outlive the grace. We must be their subreaper."""
    deadline = time.monotonic() + GRACE_SECONDS
    while (alive := _has_children()) and time.monotonic() < deadline:
        time.sleep(0.01)
    names = []
    for pid in descendants.ours() if alive else ():
        with suppress(psutil.Error):
            names.append(" ".join(psutil.Process(pid).cmdline()))
    descendants.end_all()
    return names


def _has_children():
    """The kernel says whether there is any, so that none can slip through a listing."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True
