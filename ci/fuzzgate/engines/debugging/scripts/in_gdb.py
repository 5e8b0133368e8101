"""Whenever the program fails or is interrupted, selects the innermost frame of the user's code."""

import itertools
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gdb

PLAN = json.loads(Path(os.environ["FUZZGATE_DEBUG"]).read_bytes())
OWN_FILES = set(PLAN["own_files"])
DEEPEST = 500


def place_of(frame: Any) -> list[Any]:
    found = frame.find_sal()
    return [os.path.normpath(found.symtab.fullname()) if found.symtab else "", found.line]


def stack() -> Iterator[Any]:
    frame = gdb.newest_frame()
    while frame:
        yield frame
        frame = frame.older()


def select_own_frame(event: Any) -> None:
    Path(PLAN["stopped_file"]).touch()
    is_step = not isinstance(event, (gdb.SignalEvent, gdb.BreakpointEvent))
    is_own_breakpoint = isinstance(event, gdb.BreakpointEvent) and is_own(gdb.newest_frame())
    if is_step or is_own_breakpoint:
        return
    stopped = gdb.selected_thread()
    candidates = []
    for thread in dict.fromkeys([stopped, *gdb.selected_inferior().threads()]):
        thread.switch()
        candidates += [
            (place_of(frame) != PLAN["location"], thread, frame)
            for frame in filter(is_own, itertools.islice(stack(), DEEPEST))
        ]
    if not candidates:
        stopped.switch()
        print("fuzzgate: no code of this repository that has debug information is running here.")
        return
    _, thread, frame = min(candidates, key=lambda candidate: candidate[0])
    thread.switch()
    frame.select()
    print("\nfuzzgate: your code is here:")
    gdb.execute("frame")


def is_own(frame: Any) -> bool:
    return place_of(frame)[0] in OWN_FILES


class Entry(gdb.Breakpoint):  # type: ignore[misc]
    def stop(self) -> bool:
        Path(PLAN["running_file"]).write_text(str(gdb.selected_inferior().pid))
        return False


Entry(PLAN["entry"], internal=True)
gdb.events.stop.connect(select_own_frame)
