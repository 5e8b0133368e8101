"""What a hang costs: which long runs are made, and how long the fuzzer waits. These hangs sleep."""

from dataclasses import dataclass, field
from pathlib import Path

import pytest

from fuzzgate.engines.libfuzzer.hangs import HangWatch
from fuzzgate.engines.values import FuzzJob, FuzzResult
from fuzzgate.model.errors import ToolError
from fuzzgate.system import machine
from fuzzgate.triage.hangs.patience import Patience
from fuzzgate.triage.hangs.shared import Cores
from support.builders import subjects
from support.harnesses import c_target, python_target

HELPERS = """
import faulthandler, os, time

def is_replay():
    return faulthandler.is_enabled()

def is_nth_time(n):
    with open(os.environ["MET"], "a") as met:
        return met.write(".") and met.tell() == n

def wait(seconds, limit):
    "Notes each replay that has run for about half of the limit, and for about all of it."
    side = "base" if "FUZZGATE_TODAY" in os.environ else "head"
    for tenth in range(int(10 * seconds)):
        if is_replay() and tenth in (4 * limit, 8 * limit):
            with open(os.environ["RUNS"], "a") as runs:
                print(side, "half" if tenth == 4 * limit else "whole", file=runs)
        time.sleep(0.1)
"""

# The fuzzer meets it once, and every replay of what it found shows it.
FOUND_ONCE = "if len(data) > 1 and (is_replay() or is_nth_time(1)):\n    wait({seconds}, 10)"


@pytest.fixture
def target(project, tmp_path):
    def write(body, name="t", **keys):
        env = {"RUNS": str(tmp_path / "runs"), "MET": str(tmp_path / f"met-{name}")}
        return python_target(project, body, before=HELPERS, env=env, **{"timeout": 10, **keys})

    return write


@pytest.fixture
def runs(tmp_path):
    return lambda: sorted((tmp_path / "runs").read_text().splitlines())


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_old_hang_that_two_legs_meet_takes_one_run_on_each_commit(project, target, runs, jobs):
    project.catalog({name: target(FOUND_ONCE.format(seconds=99), name) for name in "ab"})
    result = project.smoke("--base", project.commit(), "--jobs", jobs, expect=0)
    assert (result.finding["status"], result.finding["targets"]) == ("preexisting", ["a", "b"])
    assert runs() == ["base half", "head half", "head whole"]
    for leg in result.report["targets"]:
        assert " -timeout=2 " in leg["command"]
        assert leg["fuzz_seconds"] >= 1


def test_a_hang_in_a_loop_that_ends_on_the_base_is_new(project, target, runs):
    project.catalog({"t": target(FOUND_ONCE.format(seconds=1.5))})
    base = project.commit()
    target(FOUND_ONCE.format(seconds=99))
    result = project.smoke("--base", base, expect=1)
    assert result.finding["status"] == "new"
    assert result.finding["occurrences"][0]["seconds"] >= 10
    assert runs() == ["head half", "head whole"]


def test_seeds_in_one_loop_take_one_whole_run(project, target, runs):
    project.catalog({"t": target("if data:\n    wait(99, 10)")})
    for name in "abc":
        project.write(f"corpus/t/{name}", name.encode())
    result = project.run("replay", "--base", project.commit(), expect=0)
    assert (result.finding["status"], len(result.finding["sources"])) == ("preexisting", 3)
    assert (runs().count("head whole"), runs().count("base half")) == (1, 1)


def test_a_slow_input_is_no_finding_and_its_time_is_made_up(project, target):
    body = "if len(data) > 1 and (is_replay() or is_nth_time(1)):\n"
    body += "    wait(2 if is_replay() else 9, 999)"
    # The whole limit would not fit into triage's budget.
    project.catalog({"t": target(body, timeout=600)})
    result = project.smoke(expect=0)
    assert (result.findings, [hang["rank"] for hang in result.leg["hangs"]]) == ([], ["slow"])
    assert result.leg["fuzz_seconds"] >= 1
    assert "found hang" not in result.output


def test_a_slow_input_does_not_hide_an_endless_one_in_its_loop(project, target):
    body = """
        if data in (b"slow", b"endless"):
            wait(2.5 if data == b"slow" and is_replay() else 99, 999)
    """
    project.catalog({"t": target(body)})
    for data in (b"slow", b"endless"):
        project.write(f".fuzzgate/corpus/t/{data.decode()}", data)
    result = project.smoke(expect=1)
    assert result.input_of(result.finding) == b"endless"
    assert [hang["rank"] for hang in result.leg["hangs"]] == ["real", "slow"]


@pytest.mark.parametrize(
    ("target", "before", "body"),
    [
        (python_target, "import time", "while data[1:]:\n    time.sleep(0.01)"),
        pytest.param(
            c_target, "", "while (size > 1) usleep(1000);", marks=pytest.mark.needs("clang")
        ),
    ],
)
def test_the_quick_limit_stops_a_fuzzer_long_before_its_own_timer(project, target, before, body):
    entry = target(project, body, before=before)
    program = {"binary": "$OUT/t"} if target is c_target else {}
    with subjects(project, engine=entry["engine"]) as subject:
        result, watcher = subject(**entry, **program).fuzz(b"a", seconds=60, quick_timeout=0.05)
    (found,) = watcher.failing_inputs
    assert (found.failure.kind, found.timeout, len(found.data) > 1) == ("hang", 0.05, True)
    assert result.hang_seconds >= 0.05


@dataclass
class SeenHangs:
    """What `Patience` asks of `Hangs`."""

    seconds_of: dict = field(default_factory=dict)
    false_alarms: list = field(default_factory=list)
    is_met: bool = False
    can_time_meanwhile: bool = True
    waits: int = 0

    def has_met_one(self):
        return self.is_met

    def has_one_on_record(self):
        return False

    def wait(self):
        self.waits += 1


JOB = FuzzJob(Path(), Path(), seconds=30, seed=1, timeout=60)


def lose(patience, seconds, started=True):
    patience.limit(JOB)
    stuck = FuzzResult(9, seconds, "", "", started=started, hang_seconds=seconds)
    return patience.review(stuck).hang_seconds


@pytest.mark.parametrize(
    ("seen", "is_gate", "lost", "limits"),
    [
        (SeenHangs(), True, 0, (2, None)),
        (SeenHangs(), False, 0, (60, None)),
        (SeenHangs({"seed": 4}), True, 0, (12, None)),
        (SeenHangs(is_met=True), False, 0, (2, 0.05)),
        (
            SeenHangs(false_alarms=[(0.1, 0.01), (0.2, 0.3), (0.4, 9)], is_met=True),
            True,
            0,
            (2, 0.2),
        ),
        (SeenHangs(false_alarms=[(2, 0.01)]), True, 0, (60, None)),
        (SeenHangs(false_alarms=[(2, 9)] * 3), True, 10, (2, None)),
        (SeenHangs(false_alarms=[(2, 9)] * 9), True, 2, (2, None)),
        (SeenHangs(false_alarms=[(2, 3), *[(2, 50)] * 3]), True, 10, (9, None)),
    ],
)
def test_how_long_the_fuzzer_waits_for_one_input(seen, is_gate, lost, limits):
    patience = Patience(seen, 60, 30, is_gate=is_gate)
    lose(patience, lost)
    job = patience.limit(JOB)
    assert (job.timeout, job.quick_timeout) == limits


def test_a_target_that_is_slow_to_set_itself_up_gets_the_time():
    patience = Patience(seen := SeenHangs(), 60, 30, is_gate=True)
    lose(patience, 2, started=False)
    seen.seconds_of["first"] = 5
    lose(patience, 2, started=False)
    assert (seen.waits, patience.limit(JOB).timeout) == (1, 15)


def test_only_a_hang_that_stands_keeps_a_leg_from_passing():
    patience = Patience(seen := SeenHangs(), 60, 30, is_gate=True)
    assert (lose(patience, 75), patience.makes_up(5, lambda: False), seen.waits) == (75, True, 0)
    assert not patience.makes_up(5, lambda: True)
    assert (lose(patience, 9), patience.makes_up(5, lambda: False), seen.waits) == (9, True, 1)
    assert lose(patience, 9) == 0
    seen.is_met = True
    with pytest.raises(ToolError, match="hangs took 84 s"):
        patience.makes_up(5, lambda: False)


def test_with_no_spare_core_a_suspect_is_timed_before_its_time_is_made_up():
    patience = Patience(seen := SeenHangs(can_time_meanwhile=False), 60, 30, is_gate=True)
    lose(patience, 10)
    assert (patience.makes_up(19, lambda: False), seen.waits) == (True, 0)
    assert (patience.makes_up(20, lambda: False), seen.waits) == (True, 1)


def test_a_leg_lends_its_cores_while_it_waits():
    cores = Cores(2)
    with cores.held_by("a", 1), cores.held_by("b", 1):
        assert cores.spare == 0
        with cores.lent_by("a"), cores.one_spare():
            assert cores.spare == 1
    assert cores.spare == 2


@pytest.mark.parametrize(
    ("threads", "stopped_at"),
    [
        ([(1, 0)], 61),
        ([(0, 0)], 61),
        ([(0.75, 0.25)], 81),
        ([(0, 1)], 91),
        ([(0.25, 0.75)] * 4, 61),
    ],
)
def test_time_spent_waiting_for_a_core_is_not_the_inputs(monkeypatch, threads, stopped_at):
    watch, second = HangWatch(60), 0
    shares = dict(enumerate(threads))
    monkeypatch.setattr(machine, "signal_main_thread", lambda *_: None)
    while not watch.stopped:
        second += 1
        times = {n: machine.ThreadTimes(a * second, b * second) for n, (a, b) in shares.items()}
        monkeypatch.setattr(machine, "thread_times", lambda _, times=times: times)
        watch.tick(0, second)
    assert second == pytest.approx(stopped_at, abs=1)
