"""`traced.py FD ARGUMENT...` is fuzzgate, but it announces each step on a socket, and then waits.

A step opens the catalog, writes, renames or removes a file, starts a program or sends a request.
"""

import os
import runpy
import sys
import time
from contextlib import suppress

_STEPS = {"os.mkdir", "os.rename", "os.remove", "subprocess.Popen", "http.client.send"}


def _announce(event, arguments):
    if event == "open":
        path, _, flags = arguments
        is_step = flags & (os.O_WRONLY | os.O_RDWR) or str(path).endswith("fuzz/targets.yml")
    else:
        is_step = event in _STEPS
    is_supervisor = os.getsid(0) != _session
    if (
        is_step
        and not is_supervisor
        and "__pycache__" not in (step := f"{event} {arguments[:2]}"[:2000])
    ):
        with suppress(OSError):
            os.write(_socket, step.encode())
            os.read(_socket, 1)


_socket, _session = int(sys.argv.pop(1)), os.getsid(0)
os.set_inheritable(_socket, False)
sys.addaudithook(_announce)
if sys.argv[1] == "bot":
    # Or most moments would fall into its pauses between writes.
    time.sleep = lambda _: None
runpy.run_module("fuzzgate", run_name="__main__", alter_sys=True)
