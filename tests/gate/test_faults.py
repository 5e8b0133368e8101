"""A handful of the faults that the benchmark inflicts by the thousand, at fixed steps."""

import pytest

from support.faults.lane import open_lane
from support.faults.series import Fault, Kind, Series

pytestmark = [pytest.mark.needs("clang", "unshare"), pytest.mark.xdist_group("faults")]

BUILDING = r"Popen.*cat edition"
FUZZING = r"Popen.*-max_total_time"
SAVING = r"os\.rename.*findings/\w+/input"
PUSHING = r"Popen.*'push'"

FAULTS = {
    "smoke": [(Kind.KILL, SAVING), (Kind.FULL_TEMP, FUZZING), (Kind.FULL_PROJECT, FUZZING)],
    "deep": [(Kind.FULL_PROJECT, BUILDING), (Kind.KILL, r"os\.rename.*report\.html")],
    "corpus prune": [(Kind.FULL_TEMP, r"Popen.*-merge="), (Kind.KILL, r"os\.remove.*corpus/t/")],
    "campaign": [(Kind.KILL, FUZZING), (Kind.FULL_PROJECT, FUZZING)],
    "bisect": [(Kind.FULL_TEMP, r"Popen.*'init'"), (Kind.KILL, r"Popen.*'init'")],
    "bot": [
        (Kind.ERROR_AFTER, "issues/create"),
        (Kind.KILL, PUSHING),
        (Kind.ERROR_BEFORE, "pulls/create"),
    ],
}


@pytest.fixture(scope="module")
def endure():
    with open_lane() as lane:
        yield lane


@pytest.mark.parametrize("command", FAULTS)
def test_nothing_is_lost_filed_twice_falsely_passed_or_left_running(endure, command):
    faults = tuple(Fault(*fault) for fault in FAULTS[command])
    outcome = endure(Series(command, seed=1, faults=faults))
    assert not outcome.violation, str(outcome)
    assert outcome.struck == [fault.kind for fault in faults], str(outcome)
