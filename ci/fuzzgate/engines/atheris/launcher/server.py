"""Forks the imported harness on request. `fuzzgate.system.forked` is the other side."""

from __future__ import annotations

import json
import os
import platform
import signal
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path, PurePath

import atheris

_OF_EACH_PROCESS = ("PWD", "TMPDIR", "FUZZGATE_SCRATCH")


def serve() -> list[str]:
    """Returns only in a fork, with the arguments for its libFuzzer."""
    fd, ready = os.environ.pop("FUZZGATE_SERVE").split(" ", 1)
    requests = socket.socket(fileno=int(fd))
    forks = threading.active_count() == 1 and not _has_children() and not _holds_own_files()
    Path(ready).write_text(json.dumps({"forks": forks, **_facts()}))
    sys.stdout.flush()
    sys.stderr.flush()
    if not forks:
        os._exit(0)
    if server := os.fork():
        os.setpgid(server, server)
        os._exit(0)
    _write_to(os.open(os.devnull, os.O_WRONLY))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while fds := socket.recv_fds(requests, 16, 2)[1]:
        if os.fork() == 0:
            requests.close()
            return _fork_and_report(*fds)
        for received in fds:
            os.close(received)
    os._exit(0)


def _fork_and_report(channel_fd: int, output_fd: int) -> list[str]:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with socket.socket(fileno=channel_fd) as channel, channel.makefile("rb") as lines:
        request = json.loads(lines.readline())
        if child := os.fork():
            with suppress(OSError):
                os.close(output_fd)
                with suppress(OSError):
                    os.setpgid(child, child)
                channel.sendall(b"%d\n" % child)
                os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
                channel.sendall(b"\n")
                channel.recv(1)
                _, status, usage = os.wait4(child, 0)
                channel.sendall(b"%d %d\n" % (os.waitstatus_to_exitcode(status), usage.ru_maxrss))
            os._exit(0)
    os.setpgid(0, 0)
    _write_to(output_fd)
    if Path.cwd() == Path(os.environ["PWD"]):
        os.chdir(request["env"]["PWD"])
    os.environ.update({name: request["env"][name] for name in _OF_EACH_PROCESS})
    if "tempfile" in sys.modules:
        sys.modules["tempfile"].__dict__["tempdir"] = None
    return list(request["arguments"])


def _write_to(fd: int) -> None:
    os.dup2(fd, 1)
    os.dup2(fd, 2)
    os.close(fd)


def _has_children() -> bool:
    """Like threads, a harness's helper processes would be missing in a fork."""
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def _holds_own_files() -> bool:
    """Whether importing made or named a scratch file, which all forks would then share."""
    cwd, tmp = os.environ["PWD"], os.environ["TMPDIR"]
    # The working folder comes with no modification time.
    if Path(cwd).stat().st_mtime or any(Path(tmp).iterdir()) or Path(cwd) in Path.cwd().parents:
        return True
    modules = (module for name, module in list(sys.modules.items()) if name != "tempfile")
    return any(
        # Not `isinstance`, which makes a lazy proxy load its object.
        issubclass(type(value), (str, PurePath)) and str(value).startswith((cwd, tmp))
        for module in modules
        for name, value in list(getattr(module, "__dict__", {}).items())
        if not str(name).startswith("__")
    )


def _facts() -> dict[str, object]:
    installed = next(Path(atheris.__file__).parents[1].glob("atheris-*.dist-info"), None)
    engine = installed.stem.replace("atheris-", "Atheris ") if installed else "Atheris"
    modules = [
        getattr(module, "__dict__", {}).get("__file__")
        for name, module in list(sys.modules.items())
        if not name.startswith("_fuzzgate_launcher")
    ]
    return {
        "toolchain": f"{engine}, Python {platform.python_version()}",
        "modules": [file for file in modules if isinstance(file, str)],
    }
