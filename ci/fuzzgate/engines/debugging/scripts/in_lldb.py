"""Whenever the program fails or is interrupted, selects the innermost frame of the user's code."""

import itertools
import json
import os
from pathlib import Path
from typing import Any

import lldb

PLAN = json.loads(Path(os.environ["FUZZGATE_DEBUG"]).read_bytes())
OWN_FILES = set(PLAN["own_files"])
DEEPEST = 500


def place_of(frame: Any) -> list[Any]:
    entry = frame.GetLineEntry()
    return [os.path.normpath(entry.GetFileSpec().fullpath or ""), entry.GetLine()]


def is_own(frame: Any) -> bool:
    return place_of(frame)[0] in OWN_FILES


class SelectOwnFrame:
    def __init__(self, target: Any, arguments: Any, session: Any) -> None:
        pass

    def handle_stop(self, context: Any, output: Any) -> bool:
        Path(PLAN["stopped_file"]).touch()
        stopped = context.GetThread()
        reason = stopped.GetStopReason()
        is_own_breakpoint = reason == lldb.eStopReasonBreakpoint and is_own(stopped.frame[0])
        if reason == lldb.eStopReasonPlanComplete or is_own_breakpoint:
            return True
        candidates = [
            frame
            for thread in (stopped, *context.GetProcess())
            for frame in filter(is_own, itertools.islice(thread, DEEPEST))
        ]
        if candidates:
            frame = min(candidates, key=lambda frame: place_of(frame) != PLAN["location"])
            context.GetProcess().SetSelectedThread(frame.GetThread())
            frame.GetThread().SetSelectedFrame(frame.GetFrameID())
            output.Print(f"\nfuzzgate: your code is here:\n{frame}\n")
        return True


def note_entry(frame: Any, location: Any, session: Any) -> bool:
    Path(PLAN["running_file"]).write_text(str(frame.GetThread().GetProcess().GetProcessID()))
    return False


def __lldb_init_module(debugger: Any, _: Any) -> None:
    entry = debugger.GetSelectedTarget().BreakpointCreateByName(PLAN["entry"])
    entry.SetScriptCallbackFunction(f"{__name__}.note_entry")
    debugger.HandleCommand(f"target stop-hook add -P {__name__}.SelectOwnFrame")
