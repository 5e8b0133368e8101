"""`python -m support.faults SEED...` repeats these series, and tells what happened in each."""

import sys

from support.faults.lane import open_lane
from support.faults.series import Series

with open_lane() as endure:
    violations = 0
    for seed in sys.argv[1:]:
        outcome = endure(Series.of(int(seed)))
        print(outcome, flush=True)
        violations += bool(outcome.violation)
sys.exit(1 if violations else 0)
