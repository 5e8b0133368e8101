"""Runs one input under pdb. libFuzzer stays out of it, since it would take Ctrl-C for itself."""

from __future__ import annotations

import json
import os
import pdb
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from .guard import chain_of
from .threads import ThreadErrors

_PLAN = json.loads(Path(os.environ["FUZZGATE_DEBUG"]).read_bytes())
_OWN_FILES = set(_PLAN["own_files"])


class _Debugger(pdb.Pdb):
    def canonic(self, filename: str) -> str:
        """The user's own file, in place of a copy that was built or installed."""
        path = super().canonic(filename)
        for copy, own in _PLAN["copies"].items():
            if path.startswith(f"{copy}/") and (original := own + path[len(copy) :]) in _OWN_FILES:
                return str(original)
        return path

    def preloop(self) -> None:
        Path(_PLAN["stopped_file"]).touch()
        super().preloop()

    def do_quit(self, arg: str) -> NoReturn:
        """pdb's own raises an exception in the code under test, which would look like its bug."""
        _leave()

    do_q = do_exit = do_EOF = do_quit

    def places(self, error: BaseException) -> list[list[Any]]:
        """Innermost first."""
        stack = traceback.walk_tb(error.__traceback__)
        return [[self.canonic(frame.f_code.co_filename), line] for frame, line in stack][::-1]


def take_over_pdb() -> Callable[..., None]:
    """Gives what `pdb.set_trace` now is."""

    def set_trace(*_: object, **__: object) -> None:
        _Debugger().set_trace(sys._getframe(1))

    pdb.set_trace = set_trace
    return set_trace


def run(test_one_input: Callable[[bytes], object], file: str) -> NoReturn:
    threads, data = ThreadErrors(), Path(file).read_bytes()
    Path(_PLAN["running_file"]).write_text(str(os.getpid()))
    try:
        test_one_input(data)
    except BaseException as raised:
        error: BaseException | None = threads.take() or raised
    else:
        error = threads.take()
    sys.settrace(None)
    if error is None:
        print("fuzzgate: the input has passed. To stop earlier, put `breakpoint()` in your code.")
    else:
        _examine(error)
    _leave()


def _examine(error: BaseException) -> None:
    debugger, wanted = _Debugger(), _PLAN["location"]
    # The frames of an exception that was wrapped in another are only in its own traceback.
    error = next((link for link in chain_of(error) if wanted in debugger.places(link)), error)
    places = debugger.places(error)
    own = [number for number, place in enumerate(places) if place[0] in _OWN_FILES]
    if steps := min(own, key=lambda number: places[number] != wanted, default=0):
        debugger.cmdqueue.append(f"up {steps}")
    print("".join(traceback.format_exception_only(type(error), error)), end="")
    debugger.reset()
    debugger.interaction(None, error.__traceback__)


def _leave() -> NoReturn:
    """Without waiting for the harness's threads."""
    sys.stdout.flush()
    os._exit(0)
