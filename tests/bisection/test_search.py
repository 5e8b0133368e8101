"""The search, on histories that are only graphs."""

import math
import random

import pytest

from fuzzgate.triage.bisection.search import MOST_SKIPS, Mark, next_commit, suspects


def line(length):
    return {n: [n - 1] if n else [] for n in range(length)}


def with_merges(length, rng):
    """Branches of many sizes, which start anywhere. Some have merged the main line."""
    parents, main = {0: []}, [0]
    while len(parents) < length:
        tip = rng.choice(main[-20:])
        for _ in range(rng.choice([0, 0, 1, 1, 2, 3, 10, length // 4])):
            is_update = tip != main[-1] and rng.random() < 0.1
            parents[len(parents)] = [tip, main[-1]] if is_update else [tip]
            tip = len(parents) - 1
        parents[len(parents)] = [main[-1]] if tip in main else [main[-1], tip]
        main.append(len(parents) - 1)
    return parents


def descendants(parents, culprit):
    found = {culprit}
    for commit, of_one in parents.items():
        if found.intersection(of_one):
            found.add(commit)
    return found


def searched(parents, bad, broken=(), good=None):
    marks = {max(parents): Mark.BAD} | ({} if good is None else {good: Mark.GOOD})
    while (commit := next_commit(parents, marks)) is not None:
        assert commit not in marks
        marks[commit] = Mark.SKIP if commit in broken else Mark.BAD if commit in bad else Mark.GOOD
    return suspects(parents, marks), marks


@pytest.mark.parametrize("length", [*range(1, 20), 63, 64, 65, 127, 129, 1025])
def test_every_culprit_of_a_line_is_found_within_the_bound(length):
    for culprit in {*range(0, length, length // 40 + 1), length - 1}:
        for good in (None, 0) if culprit else (None,):
            left, marks = searched(line(length), range(culprit, length), good=good)
            assert left == [culprit]
            assert len(marks) <= math.log2(length) + 4


def test_steps_grow_so_that_a_recent_bug_costs_few_builds():
    assert len(searched(line(5000), range(4995, 5000))[1]) == 5
    tried = list(searched(line(5000), range(5000))[1])
    assert [4999 - commit for commit in tried[:3]] == [0, 8, 72]


@pytest.mark.parametrize("seed", range(6))
def test_a_culprit_among_merges_is_found_within_the_bound(seed):
    rng = random.Random(seed)
    parents = with_merges(rng.choice([30, 100, 300]), rng)
    for culprit in rng.sample(list(parents), 25):
        left, marks = searched(parents, descendants(parents, culprit))
        assert left == [culprit]
        assert len(marks) <= math.log2(len(parents)) + 4


def test_a_merge_of_two_good_commits_is_the_culprit():
    assert searched({0: [], 1: [0], 2: [0], 3: [1, 2], 4: [3]}, {3, 4})[0] == [3]


def test_a_branch_is_not_blamed_for_a_bug_that_it_started_with():
    # The main line fixed the bug in 2, and the merge of 3 brought it back.
    parents = {0: [], 1: [0], 2: [1], 3: [1], 4: [2, 3]}
    assert searched(parents, {1, 3, 4}, good=2)[0] == [1]


@pytest.mark.parametrize("seed", range(10))
def test_broken_commits_widen_the_answer_only_where_they_touch_the_culprit(seed):
    rng = random.Random(seed)
    for _ in range(20):
        broken, culprit = set(rng.sample(range(99), 20)), rng.randrange(100)
        first = next(n for n in range(culprit, -1, -1) if n - 1 not in broken)
        last = next(n for n in range(culprit, 100) if n not in broken)
        assert searched(line(100), range(culprit, 100), broken)[0] == [*range(first, last + 1)]


def test_a_branch_is_searched_though_the_commit_before_its_merge_is_broken():
    parents = {0: [], 1: [0], 2: [0], 3: [2], 4: [3], 5: [1, 4]}
    assert searched(parents, {3, 4, 5}, broken={1})[0] == [3]


def test_a_history_that_does_not_build_is_not_tried_commit_by_commit():
    left, marks = searched(line(2000), range(2000), broken=range(1900))
    assert left == [*range(1901)]
    assert len(marks) <= MOST_SKIPS + 2 * math.log2(2000)


def test_a_culprit_between_two_broken_stretches_is_found():
    broken = {*range(400), *range(900, 960)}
    assert searched(line(1000), range(700, 1000), broken)[0] == [700]
