"""Which commit to try next. Nothing here reads a repository or runs anything."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import StrEnum
from itertools import pairwise

Parents = Mapping[str, Sequence[str]]
"""Of each commit of a history, with the first parent first."""


class Mark(StrEnum):
    GOOD = "good"
    BAD = "bad"
    SKIP = "skip"


Marks = Mapping[str, Mark]
"""In the order of the tries. The first is bad, and each bad one descends from the next."""

SPARE_BUILDS = 4
"""A search of a line of N commits that skips none tries at most log2(N), and so many more."""

GROWTH = 8

MOST_SKIPS = 12
"""After so many, the commits between two skipped ones are taken to be no better."""


def suspects(parents: Parents, marks: Marks) -> list[str]:
    """The commits that may have added the bug, parents first. The last is known to have it."""
    bad = next(commit for commit in reversed(list(marks)) if marks[commit] is Mark.BAD)
    good = [commit for commit, mark in marks.items() if mark is Mark.GOOD]
    cleared = set(_ancestry(parents, good))
    if bad in cleared:
        # One branch has fixed the bug, and a merge has brought it back from another.
        cleared = set(_ancestry(parents, (c for c in good if bad not in _ancestry(parents, [c]))))
    return _ancestry(parents, [bad], cleared)


def next_commit(parents: Parents, marks: Marks) -> str | None:
    """None once `suspects` is as short as it will get."""
    left = suspects(parents, marks)
    if len(left) == 1:
        # A branch's first commit is blamed only once its own parent is seen to pass.
        return next((parent for parent in parents[left[0]] if parent not in marks), None)
    skips = [place for place, commit in enumerate(left) if commit in marks][:-1]
    gaps = [range(low + 1, high) for low, high in pairwise([-1, *skips, len(left) - 1])]
    has_good = Mark.GOOD in marks.values()
    if gaps[-1] and not has_good:
        gap = gaps[-1]  # Newer commits are likelier to build.
    else:
        gap = max(gaps if len(skips) < MOST_SKIPS else [gaps[0], gaps[-1]], key=len)
    if not gap:
        return None
    step = (len(gap) + 1) // 2
    if not (has_good or skips):
        step = min(step, _step_back(parents, len(left), len(marks)))
    # The main line's commits have passed CI, and each one splits `left` just where it stands.
    on_main_line = _main_line(parents, left)
    places = [place for place in gap if left[place] in on_main_line] or gap
    return left[min(places, key=lambda place: abs(gap.stop - step - place))]


def _step_back(parents: Parents, left: int, tried: int) -> int:
    """Steps that only doubled would take 2 log2(N) builds to an old bug.

    So they grow faster, and none is so short that halving the rest would overrun the bound.
    """
    builds = len(parents).bit_length() - 1 + SPARE_BUILDS - tried
    # A branch cannot be cut just in half, and entering it costs builds of its own.
    builds -= 2 * any(len(of_one) > 1 for of_one in parents.values())
    return max(int(GROWTH**tried), left - (1 << max(builds - 1, 0)))


def _main_line(parents: Parents, left: Sequence[str]) -> set[str]:
    """From the newest suspect, by the first parent that is one too."""
    among, line = set(left), [left[-1]]
    while older := [parent for parent in parents[line[-1]] if parent in among]:
        line.append(older[0])
    return set(line)


def _ancestry(parents: Parents, tips: Iterable[str], without: Collection[str] = ()) -> list[str]:
    """The tips and their ancestors. A commit follows its first parent's, and then its others'."""
    order, seen = [], set(without)
    stack = [(tip, False) for tip in tips]
    while stack:
        commit, is_due = stack.pop()
        if is_due:
            order.append(commit)
        elif commit not in seen:
            seen.add(commit)
            stack += [(commit, True), *((parent, False) for parent in reversed(parents[commit]))]
    return order
