"""`nightly.minutes`, over many nights that take exactly as long as the plan expects."""

import json
import math
import random
from collections import Counter
from datetime import UTC, datetime

import pytest

from fuzzgate.github.budget import Budget, whole_night
from fuzzgate.github.matrix import corpus_matrix
from fuzzgate.model.history import History
from fuzzgate.model.report import LegReport, Report, Stage
from fuzzgate.model.shares import Claim, Standing, share_out
from fuzzgate.store.catalog import parse_catalog


class Nights:
    """`build` is the same for all the targets if they `share` it."""

    def __init__(self, names, minutes, *, share=False, build=50, **keys):
        entries = {n: {"build": "make" if share else f"make {n}", **keys} for n in names}
        top = {"defaults": {"engine": "libfuzzer"}, "targets": entries}
        self.catalog, self.minutes, self.build = parse_catalog(json.dumps(top)), minutes, build
        self.whole = whole_night(self.catalog.legs, minutes, share_builds=True)
        self.history, self.turn = History(), 0
        self.coverage, self.code = Counter(), Counter()
        self.gaining, self.changing, self.bugs = set(), set(), {}

    def plan(self, expiring=()):
        standings = {leg: self.history.standing(leg, code) for leg, code in self._codes().items()}
        return Budget(self.minutes, self.whole, self.history, standings).plan(self.turn, expiring)

    def run(self):
        """Gives each target's seconds."""
        self.turn += 1
        self.code.update(self.changing)
        self.last = self.plan()
        seconds = Counter()
        for job in self.last.jobs:
            seconds.update({leg.target_name: job.shares[leg.name] for leg in job.legs})
        self.coverage.update(self.gaining & seconds.keys())
        legs = [self._report(leg) for leg in self.catalog.legs if leg.target_name in seconds]
        report = Report(verdict="pass", run="deep", started=datetime.now(UTC), targets=legs)
        self.history = self.history.after(report, self._codes(), self.catalog.targets)
        return seconds

    def _codes(self):
        return {leg.name: str(self.code[leg.target_name]) for leg in self.catalog.legs}

    def _report(self, leg):
        stages = {"check": self.build, "replay": 5, "fuzz": 9999}
        return LegReport(
            name=leg.name,
            target=leg.target_name,
            coverage=100 + self.coverage[leg.target_name],
            stages=[Stage(name=name, verdict="pass", seconds=s) for name, s in stages.items()],
            findings=self.bugs.get(leg.target_name, []),
        )


def names(count):
    return [f"t{number}" for number in range(count)]


def test_what_one_claim_cannot_use_goes_to_the_others_by_weight():
    claims = [Claim(5, 1, 3), Claim(3, 1, 1000), Claim(1, 1, 1000)]
    assert share_out(105, claims) == [3, 76, 26]


def test_shares_keep_their_bounds_and_waste_nothing():
    rng = random.Random(1)
    for _ in range(500):
        leasts = [rng.randrange(50) for _ in range(rng.randint(1, 8))]
        claims = [Claim(rng.randint(1, 5), least, least + rng.randrange(200)) for least in leasts]
        total = rng.randrange(900)
        shares = share_out(total, claims)
        assert all(c.least <= share <= c.most for c, share in zip(claims, shares, strict=True))
        usable = max(sum(leasts), min(total, sum(claim.most for claim in claims)))
        assert sum(shares) == usable


@pytest.mark.parametrize("minutes", [25, 40, 100, 700])
@pytest.mark.parametrize("keys", [{}, {"shards": 3}, {"sanitizers": ["address", "undefined"]}])
def test_the_bill_has_every_job_rounded_up_and_stays_in_the_budget(minutes, keys):
    nights = Nights(names(4), minutes, build=70, **keys)
    for _ in range(6):
        nights.run()
    jobs = nights.plan().jobs
    fuzzing = sum(math.ceil((60 + 70 + 5 + sum(job.shares.values())) / 60) for job in jobs)
    groups = corpus_matrix(jobs, jobs)["include"]
    corpora = sum(math.ceil((60 + 75 * len(group["legs"].split())) / 60) for group in groups)
    assert 4 + fuzzing + corpora == nights.plan().minutes <= minutes
    assert all(300 <= seconds <= 3600 for job in jobs for seconds in job.shares.values())


@pytest.mark.parametrize("share", [False, True], ids=["own builds", "one build"])
def test_gaining_and_changed_targets_get_more_time(share):
    nights = Nights(["both", "gains", "changed", "settled"], 100, share=share)
    nights.gaining, nights.changing = {"both", "gains"}, {"both", "changed"}
    *_, seconds = (nights.run() for _ in range(5))
    assert seconds["both"] > max(seconds["gains"], seconds["changed"])
    assert min(seconds["gains"], seconds["changed"]) > seconds["settled"] >= 300
    assert nights.last.minutes == 100
    assert nights.last.allotment.reasons["both"] == "it still gains coverage and its code changed"


@pytest.mark.parametrize("share", [False, True], ids=["own builds", "one build"])
@pytest.mark.parametrize("minutes", [1, 15, 40])
def test_favoured_targets_run_more_often_and_starve_no_other(minutes, share):
    nights = Nights(names(12), minutes, share=share)
    nights.gaining = nights.changing = set(names(6))
    ran = [set(nights.run()) for _ in range(200)]
    assert all(len(night) < 12 for night in ran)
    assert set().union(*ran[:12]) == set(names(12))
    turns = Counter(name for night in ran for name in night)
    assert turns["t0"] > 2 * turns["t11"]
    for start in range(140):
        assert set().union(*ran[start : start + 5 * 12]) == set(names(12))


def test_the_targets_take_turns_even_if_every_night_loses_its_history():
    nights, ran = Nights(names(7), 15), set()
    for _ in range(7):
        nights.history = History()
        ran |= nights.run().keys()
    assert ran == set(names(7))


def test_a_budget_too_small_for_one_target_still_fuzzes_one_and_says_so():
    plan = Nights(names(3), 2).plan()
    (job,) = plan.jobs
    assert 60 <= sum(job.shares.values()) < 120
    assert f"takes about {plan.minutes} minutes" in plan.allotment.notices[0]


def test_a_slow_build_leaves_less_for_fuzzing():
    quick, slow = Nights(["t"], 60, build=30), Nights(["t"], 60, build=630)
    assert quick.run() == slow.run()
    assert quick.run()["t"] - slow.run()["t"] == 2 * 600


@pytest.mark.parametrize(("minutes", "shards"), [(60, 1), (75, 1), (90, 2), (900, 3)])
def test_another_shard_starts_only_when_the_first_has_all_its_time(minutes, shards):
    plan = Nights(["t"], minutes, shards=3).plan()
    assert plan.allotment.shards == {"t": shards}
    assert all(job.shares == {"t": 3600} for job in plan.jobs[:-1])


def test_a_quarantined_target_gets_no_more_than_its_smoke():
    assert Nights(["t"], 60, quarantine={"reason": "r", "exit": "e"}).run() == {"t": 60}


def test_renewing_a_corpus_is_paid_from_the_budget():
    nights = Nights(names(9), 30)
    plain, renewing = nights.plan(), nights.plan(expiring=["t7", "t8"])
    assert renewing.minutes == plain.minutes == 30
    fuzzed = [sum(sum(job.shares.values()) for job in plan.jobs) for plan in (plain, renewing)]
    assert fuzzed[0] - fuzzed[1] == 2 * 2 * 60


def with_a_shared_bug_fixed(minutes):
    nights = Nights(names(6), minutes)
    nights.bugs = {"t0": ["a" * 12], "t3": ["a" * 12]}
    for _ in range(12):
        nights.run()
    nights.bugs = {}
    while not nights.run().keys() & {"t0", "t3"}:
        pass
    return nights


def test_the_targets_of_a_bug_that_seems_fixed_run_together_once():
    nights = with_a_shared_bug_fixed(30)
    assert nights.history.due_together() == [["t0", "t3"]]
    assert nights.run().keys() == {"t0", "t3"}
    assert nights.history.findings == {}


def test_if_they_cannot_run_together_the_report_says_what_to_do():
    (notice,) = with_a_shared_bug_fixed(15).plan().allotment.notices
    assert "t0, t3 do not fit into one night" in notice


def test_they_run_together_again_if_a_job_of_that_night_was_lost():
    nights = with_a_shared_bug_fixed(30)
    legs = [LegReport(name=t, target=t, infrastructure=t == "t3") for t in ("t0", "t3")]
    report = Report(verdict="error", run="deep", started=datetime.now(UTC), targets=legs)
    assert nights.history.after(report, {}, names(6)).due_together() == [["t0", "t3"]]


def test_two_bugs_that_seem_fixed_in_turn_starve_no_other_target():
    nights, (first, second) = Nights(names(4), 30), ("a" * 12, "b" * 12)
    nights.bugs = {"t0": [first], "t1": [first, second], "t2": [second]}
    for _ in range(8):
        nights.run()
    del nights.bugs["t1"]
    ran = [set(nights.run()) for _ in range(90)]
    assert all("t3" in set().union(*ran[start : start + 25]) for start in range(65))


def test_a_lost_job_costs_a_leg_its_turn_but_not_its_standing():
    lost = [LegReport(name="t", target="t", error="its report is missing")]
    report = Report(verdict="error", run="deep", started=datetime.now(UTC), targets=lost)
    history = History()
    for _ in range(3):
        history = history.after(report, {"t": "code"}, ["t"])
    assert history.standing("t", "code") == Standing(waited=1, gains=True, changed=True)


def test_a_count_that_wavers_below_its_best_is_no_gain():
    nights = Nights(["t"], 60)
    for more in (5, 3, 5):
        nights.coverage["t"] = more
        nights.run()
    assert nights.plan().allotment.reasons == {"t": "it is its turn"}
