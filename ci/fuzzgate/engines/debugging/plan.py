"""Tells the script inside a debugger which code is the user's, and where the failure is."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from fuzzgate.engines.abilities import DebugCase
from fuzzgate.system.files import write_atomic

VARIABLE = "FUZZGATE_DEBUG"


def plan_variable(case: DebugCase, entry: str = "") -> dict[str, str]:
    """Writes the plan, and gives the variable by which the script finds it.

    `entry` is the function in which a native program takes the input.
    """
    checkout, place = case.builder.checkout, case.diagnosis and case.diagnosis.location
    plan = {
        "own_files": [str(checkout.root / name) for name in checkout.sources.files],
        "copies": copied_folders(case),
        "location": [str(checkout.root / place.file), place.line] if place else None,
        "entry": entry,
        "running_file": str(case.running_file),
        "stopped_file": str(case.stopped_file),
    }
    write_atomic(file := case.folder / "plan.json", json.dumps(plan))
    return {VARIABLE: str(file)}


def copied_folders(case: DebugCase) -> dict[str, str]:
    """For each folder that the program was built or installed from, the user's own."""
    built = case.builder.isolated
    return {**(built.copied_folders if built else {}), **dict(_shown_by_stack(case))}


def _shown_by_stack(case: DebugCase) -> Iterator[tuple[str, str]]:
    """pip makes copies of its own, and a prebuilt program names another machine's paths."""
    checkout, failure = case.builder.checkout, case.outcome.failure
    for frame in failure.frames if failure else ():
        source = checkout.sources.find(frame.file) if os.path.isabs(frame.file) else None  # noqa: PTH117
        if source and source.path:
            copy, own = Path(frame.file), checkout.root / source.path
            while copy.name == own.name and own != checkout.root:
                copy, own = copy.parent, own.parent
            if copy != own:
                yield str(copy), str(own)
