"""The status table and the odds behind it. Nothing here starts a process."""

import math
import random

import pytest

from fuzzgate.model.report import FailureRate
from fuzzgate.triage import chance
from fuzzgate.triage.chance import Comparison
from fuzzgate.triage.status import Blame, Evidence, Registered, status_of


@pytest.mark.parametrize(
    ("registered", "seeds", "routes", "status"),
    [
        ("NO", "", "NO_BASE", "new"),
        ("NO", "", "NEW", "new"),
        ("NO", "", "OLD", "preexisting"),
        ("NO", "", "OLD NEW", "new"),
        ("NO", "", "OLD FLAKY", "preexisting"),
        ("NO", "", "FLAKY", "flaky"),
        ("NO", "", "NEW_CODE", "new"),
        ("NO", "NEW_CODE", "", "new"),
        ("NO", "NO_BASE", "", "regression"),
        ("NO", "OLD", "", "preexisting"),
        ("NO", "OLD NEW", "", "regression"),
        ("NO", "OLD", "NEW", "new"),
        ("NO", "FLAKY", "", "flaky"),
        ("OPEN", "", "", "known"),
        ("OPEN", "", "NO_BASE", "known"),
        ("OPEN", "", "OLD", "known"),
        ("OPEN", "", "FLAKY", "known"),
        ("OPEN", "", "OLD NEW", "new"),
        ("OPEN", "NO_BASE", "", "regression"),
        ("OPEN", "OLD", "", "preexisting"),
        ("FIXED", "", "NO_BASE", "regression"),
        ("FIXED", "", "NEW", "regression"),
        ("FIXED", "", "OLD", "preexisting"),
    ],
)
def test_the_table(registered, seeds, routes, status):
    blames = (frozenset(Blame[name] for name in names.split()) for names in (seeds, routes))
    assert status_of(Evidence(Registered[registered], *blames)) == status


def coin(dice, rate):
    return lambda: dice.random() < rate


@pytest.mark.parametrize("rate", [0.05, 1 / 3, 0.5, 0.9])
def test_an_old_bug_is_called_new_less_than_once_in_a_thousand(rate):
    fails = coin(random.Random(1), rate)
    results = [chance.compare(fails, fails, math.inf) for _ in range(20_000)]
    assert results.count(Comparison.ONLY_HEAD_FAILS) < 20


@pytest.mark.parametrize("rate", [0.1, 1 / 3, 1])
def test_a_new_bug_is_called_new_however_it_flickers(rate):
    fails = coin(random.Random(1), rate)
    results = {chance.compare(fails, lambda: False, math.inf) for _ in range(200)}
    assert results == {Comparison.ONLY_HEAD_FAILS}


def test_a_steady_bug_costs_seven_tries_on_each_side():
    tries = []
    chance.compare(lambda: not tries.append("head"), lambda: tries.append("base"), math.inf)
    assert tries == ["base", "head"] * 7


def test_a_bug_that_never_comes_again_cannot_be_compared():
    assert chance.compare(lambda: False, lambda: False, math.inf) is Comparison.TOO_RARE


@pytest.mark.parametrize(("failures", "tries"), [(10, 11), (10, 30), (10, 200), (2, 201)])
def test_now_passes_takes_enough_tries_for_the_recorded_rate(failures, tries):
    passes = len(list(chance.tries(FailureRate(failures=failures, tries=tries))))
    assert (1 - failures / tries) ** passes < chance.MISS
