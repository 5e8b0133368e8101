"""1,000 kills, full disks and API errors. `tests/support/faults` has the method and the checks."""

import sys
from collections import Counter

from bench.table import Table
from support.faults.lane import open_lane
from support.faults.series import COMMANDS, FAULTS_IN_A_SERIES, Kind, Outcome, Series
from support.project import Project

FAULTS = 1000


def measure(project: Project, table: Table) -> None:
    outcomes = _endured(range(FAULTS // FAULTS_IN_A_SERIES))
    struck = Counter((o.series.command, kind) for o in outcomes for kind in o.struck)
    table.row("Faults that struck", [struck.total()], at_least=FAULTS)
    table.row("Of those, faults that ended their run", [sum(o.ended for o in outcomes)])
    table.row("Violations", [sum(bool(o.violation) for o in outcomes)], at_most=0)
    rows = [["Faults that struck", *Kind], ["---", *["--:"] * len(Kind)]]
    rows += [[f"`{name}`", *(str(struck[name, kind] or "") for kind in Kind)] for name in COMMANDS]
    table.appendices.append("\n".join(f"| {' | '.join(row)} |" for row in rows))


def _endured(seeds: range) -> list[Outcome]:
    """One at a time: machines have gone down while several ran, and the cause is not known."""
    outcomes = []
    with open_lane() as endure:
        for seed in seeds:
            outcomes.append(outcome := endure(Series.of(seed)))
            if outcome.violation:
                again = f"To repeat it: cd tests; python -m support.faults {seed}"
                print(f"{outcome}\n{again}\n", file=sys.stderr)
            print(f"series {len(outcomes)} of {len(seeds)} has ended", file=sys.stderr)
    return outcomes
