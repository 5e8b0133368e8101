"""Runs `python -m fuzzgate` in a fork of a process that has already imported it.

Start-up takes half a second, which is most of what a typical test's command costs. The fork gets
its own folder, variables and output, and runs `__main__`.
"""

import atexit
import gc
import io
import itertools
import json
import os
import re
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
from functools import cache
from importlib import import_module

# The interpreter and the loader read these as they start, which for a fork is long past.
_READ_AT_START = re.compile(r"PYTHON.*|LD_.*|LC_.*|LANG|TZ")
_servers = []
_turns = itertools.count()
_exit_codes = []


def start():
    """Call it before any test has made this process adopt orphans."""
    # Two take turns, so that one command and the next hash strings differently, as new ones do.
    _servers.extend(Server() for _ in range(2))


def server_for(env):
    """None if only a new interpreter would obey these variables."""
    fitting = [server for server in _servers if server.started_with == _read_at_start(env)]
    return fitting[next(_turns) % len(fitting)] if fitting else None


def _read_at_start(env):
    return {name: value for name, value in env.items() if _READ_AT_START.fullmatch(name)}


class Server:
    """It loads fuzzgate when it is first asked, and ends when we do."""

    def __init__(self):
        self.started_with = _read_at_start(os.environ)
        self._door, theirs = socket.socketpair()
        # Pipes, as a command gets: Python chooses how to treat its streams as it starts.
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [sys.executable, "-P", __file__]
        with theirs, subprocess.Popen(command, stdin=theirs, **pipes) as starter:
            assert starter.wait() == 0, starter.stderr.read()

    def run(self, arguments, cwd, env):
        """If this is interrupted, the command is killed."""
        sys.audit("os.fork")  # For the unit tier.
        ours, theirs = socket.socketpair()
        (out, their_out), (err, their_err) = os.pipe(), os.pipe()
        with ours, io.FileIO(out) as out, io.FileIO(err) as err:
            with theirs, io.FileIO(their_out, "w"), io.FileIO(their_err, "w"):
                socket.send_fds(self._door, [b"."], [theirs.fileno(), their_out, their_err])
            ours.sendall(json.dumps([arguments, cwd, env], default=os.fspath).encode() + b"\n")
            stdout, stderr = _read_to_end(out, err)
            code = ours.recv(16)
        assert code, f"the fork server has gone\n{stderr}"
        return subprocess.CompletedProcess(arguments, int(code), stdout, stderr)


def _read_to_end(*pipes):
    read, unfinished = dict.fromkeys(pipes, b""), [*pipes]
    while unfinished:
        for pipe in select.select(unfinished, [], [])[0]:
            read[pipe] += (chunk := pipe.read(1 << 16))
            if not chunk:
                unfinished.remove(pipe)
    return [io.TextIOWrapper(io.BytesIO(data)).read() for data in read.values()]


def _serve():
    """Returns only in a fork that is to run a command, with its arguments, folder and variables."""
    # A command that a test runs in its own process ends all of that process's descendants.
    if os.fork():
        os._exit(0)
    door, nothing = socket.socket(fileno=os.dup(0)), os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while given := socket.recv_fds(door, 1, 3)[1]:
        with socket.socket(fileno=given[0]) as caller:
            for stream in (1, 2):
                os.dup2(given[stream], stream)
                os.close(given[stream])
            _load()
            if not os.fork():
                door.close()
                os.close(nothing)
                return _fork_and_report(caller)
        for stream in (1, 2):
            os.dup2(nothing, stream)
    os._exit(0)


def _fork_and_report(caller):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with caller.makefile() as lines:
        request = json.loads(lines.readline())
    if not (command := os.fork()):
        return request
    try:
        os.closerange(1, 3)
        if caller in select.select([caller, os.pidfd_open(command)], [], [])[0]:
            os.kill(command, signal.SIGKILL)
        caller.sendall(b"%d" % os.waitstatus_to_exitcode(os.waitpid(command, 0)[1]))
    finally:
        os._exit(0)


@cache
def _load():
    """Only work whose result is the same for every command."""
    gc.disable()
    for module, _ in import_module("fuzzgate.cli").COMMANDS.values():
        import_module(f"fuzzgate.cli.{module}")
    for engine in import_module("fuzzgate.engines").ENGINES.values():
        import_module(f"fuzzgate.engines.{engine}.engine")
    import_module("fuzzgate.reports.html")._compiled()
    base = import_module("fuzzgate.model.base")
    models = [base.Written, base.Reported]
    for model in models:
        model.model_rebuild()
        models += model.__subclasses__()
    gc.freeze()
    gc.enable()


def _run(arguments, cwd, env):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.path.insert(0, cwd)
    sys.argv[1:] = arguments
    tempfile.tempdir = None
    # The import made this pipe, and a request to stop must not reach another command.
    stop = import_module("fuzzgate.system.stop")
    fresh = os.pipe2(os.O_NONBLOCK)
    for own, shared in zip(fresh, (stop.REQUESTED_FD, stop._REQUEST_FD), strict=True):
        os.dup2(own, shared, inheritable=False)
        os.close(own)
    try:
        runpy.run_module("fuzzgate", run_name="__main__", alter_sys=True)
    except SystemExit as end:
        _exit_codes.append(end.code)
        raise


def _exit_early():
    """After the threads and all other handlers. To free the modules, a fork copies their pages."""
    for code in _exit_codes:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)


if __name__ == "__main__":
    atexit.register(_exit_early)
    _run(*_serve())
