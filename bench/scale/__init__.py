"""Time and memory at ten times the usual size, against the usual size. Each runs once."""

import os
import shutil

from bench.measuring import watched
from bench.scale import changes, inputs
from bench.scale.case import Case
from bench.table import Table
from support.project import Project

CASES = [*inputs.CASES, *changes.CASES]


def measure(project: Project, table: Table) -> None:
    for case in CASES:
        usual_seconds, _ = _measured(project, case, case.size // 10)
        seconds, peak = _measured(project, case, case.size)
        what = f"{case.size:,} {case.what}"
        growth = seconds / usual_seconds
        table.row(f"{what}: time, against a tenth of that ({seconds:.1f} s)", [growth], at_most=11)
        table.row(f"{what}: fuzzgate's own memory, MB", [peak])


def _measured(outer: Project, case: Case, size: int) -> tuple[float, float]:
    project = Project(outer.root.with_name("sized"))
    arguments = case.arrange(project, size)
    # A file is many times as quick to delete until it is on the disk, where a real one is.
    os.sync()
    seconds, peak, result = watched(
        project, *arguments, expect=case.exit_code, program=case.program
    )
    assert case.did_all(result, size), result.output
    shutil.rmtree(project.root)
    return seconds, peak
