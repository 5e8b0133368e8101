"""Bisecting one finding: see its bug, then ask older commits until few are left."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fuzzgate.engines.builds import builder_of
from fuzzgate.engines.workspace import Workspace
from fuzzgate.model.bisection import MOST_LISTED, Bisection, Conclusion
from fuzzgate.model.catalog import Leg
from fuzzgate.model.errors import ToolError, UsageError
from fuzzgate.model.record import Record
from fuzzgate.model.report import FailureRate
from fuzzgate.system import ancestry, disk, git, stop
from fuzzgate.triage.bisection import search
from fuzzgate.triage.bisection.commits import OldCommits
from fuzzgate.triage.bisection.search import Mark, Marks, Parents
from fuzzgate.triage.bisection.trial import Result, Trial
from fuzzgate.triage.replay import Replayer

WORK_TREE = "the work tree"
"""Stands for a child of HEAD, if the checkout has edits."""

Tell = Callable[[str], None]


@dataclass(frozen=True)
class Input:
    leg: Leg
    data: bytes
    rate: FailureRate | None


@dataclass(frozen=True)
class Sought:
    record: Record
    inputs: Sequence[Input]
    """The search follows the first that shows the record's bug."""


@dataclass(frozen=True)
class _Start:
    """Where the bug was seen."""

    commit: str
    replayer: Replayer
    leg: Leg
    trial: Trial
    builds: int


def bisect(workspace: Workspace, sought: Sought, good: str | None, tell: Tell) -> Bisection:
    """`good` is tried first, and not taken on trust. A `stop.Deadline` ends the search early."""
    root = workspace.checkout.root
    if (problem := git.problem(root)) or not (head := git.commit_of(root)):
        raise ToolError(f"there is no history to search. {problem or 'Commit the project first.'}")
    good_commit = _commit_named(root, good) if good else None
    start = _start(workspace, sought, head, tell)
    tip = head if start.commit == WORK_TREE else start.commit
    parents = ancestry.parents_from(root, tip)
    parents.setdefault(start.commit, [head])
    if rate := start.trial.rate:
        tell(f"the input fails {rate.failures} times in {rate.tries}, so it gets more tries")
    old, marks = OldCommits(start.replayer.builder.workspace), {start.commit: Mark.BAD}

    def mark(commit: str) -> Mark:
        if commit not in marks:
            result, reason = _try(commit, old, start)
            # A build that the deadline has cut off says nothing about its commit.
            if result is Mark.SKIP and stop.overdue():
                return result
            marks[commit] = result
            tell(f"{commit[:12]} {result}: {reason}")
        return marks[commit]

    if good_commit:
        fork = ancestry.merge_base(root, good_commit, tip)
        if not fork:
            raise UsageError(f"{good} shares no history with {tip[:12]}. {_next_step(root)}")
        if fork != good_commit:
            tell(f"{good} is no ancestor of {tip[:12]}, so {fork[:12]}, where they part, stands in")
        if mark(fork) is not Mark.GOOD:
            tell(f"{good} is not shown to be good, so older commits are searched too")
    for fix in _at_last_fix(sought.record, search.suspects(parents, marks)):
        # Only a pass is kept: before its fix a commit has the bug too, which would mislead.
        is_due = fix not in marks and not stop.overdue()
        if is_due and _try(fix, old, start)[0] is Mark.GOOD:
            marks[fix] = Mark.GOOD
            tell(f"{fix[:12]} good: the bug was fixed by then, so the search is for its return")
            break
    while (commit := search.next_commit(parents, marks)) and not stop.overdue():
        mark(commit)
    left = search.suspects(parents, marks)
    commits = [suspect for suspect in reversed(left) if suspect != WORK_TREE]
    return Bisection(
        finding=sought.record.id,
        conclusion=Conclusion.OUT_OF_TIME if commit else _conclusion(root, left, parents, marks),
        suspects=commits[:MOST_LISTED],
        count=len(commits),
        builds=start.builds + old.count,
    )


def _at_last_fix(record: Record, suspects: Sequence[str]) -> Sequence[str]:
    """The record's commit, and the next: a finding may be lifted before its fix is committed."""
    if not record.fixed or record.fixed.commit not in suspects:
        return []
    return suspects[suspects.index(record.fixed.commit) :][:2]


def _start(workspace: Workspace, sought: Sought, head: str, tell: Tell) -> _Start:
    """The checkout; or, if that no longer shows the bug, the commit on which it was found."""
    root, record, builds = workspace.checkout.root, sought.record, set()

    def first_to_show(commit: str, replayer_of: Callable[[Leg], Replayer]) -> _Start:
        errors = []
        for one in sought.inputs:
            builds.add((commit, one.leg.name))
            try:
                trial = Trial(replayer := replayer_of(one.leg), record, one.data, one.rate)
            except ToolError as error:
                errors.append(error)
                continue
            tell(f"{commit if commit == WORK_TREE else commit[:12]} bad: it has the bug")
            return _Start(commit, replayer, one.leg, trial, len(builds))
        raise errors[0]

    today = WORK_TREE if git.ask(root, "status", "--porcelain", "-unormal") else head
    try:
        return first_to_show(today, lambda leg: Replayer(builder_of(workspace, leg)))
    except ToolError as error:
        absent = f"this checkout does not show {record.id}: {error}"
        found = record.found.commit and git.commit_of(root, record.found.commit)
        if not record.found.commit or found == today or stop.overdue():
            raise ToolError(f"{absent}. Check out a commit that does.", error.log) from error
        if not found:
            raise ToolError(
                f"{absent}. It was found on a commit that this clone lacks. "
                f"Fetch that: git fetch origin {record.found.commit}"
            ) from error
    tell(f"{absent}. The search starts from {found[:12]}, on which it was found")
    old = OldCommits(workspace)
    try:
        return first_to_show(found, lambda leg: old.build(found, leg, None).replayer)
    except ToolError as error:
        raise ToolError(
            f"{absent}. Nor does {found[:12]}: {error}. Check out a commit that does.", error.log
        ) from error


def _try(commit: str, old: OldCommits, start: _Start) -> Result:
    stop.checkpoint()
    try:
        with disk.blamed():
            return start.trial.on(commit, old.build(commit, start.leg, start.trial.harness))
    except ToolError as error:
        return Mark.SKIP, str(error)


def _conclusion(root: Path, left: Sequence[str], parents: Parents, marks: Marks) -> Conclusion:
    oldest = {commit for commit in left if not parents[commit]}
    if oldest and oldest & ancestry.shallow_ends(root):
        return Conclusion.SHALLOW
    if len(left) == 1:
        return Conclusion.UNCOMMITTED if left[0] == WORK_TREE else Conclusion.COMMIT
    if set(list(marks.values())[1:]) == {Mark.SKIP}:
        return Conclusion.UNTESTABLE
    return Conclusion.RANGE if Mark.GOOD in marks.values() else Conclusion.OLDER


def _commit_named(root: Path, ref: str) -> str:
    if not (commit := git.commit_of(root, ref)):
        raise UsageError(f"{ref} is not a commit of this clone. {_next_step(root)}")
    return commit


def _next_step(root: Path) -> str:
    if ancestry.shallow_ends(root):
        return "The clone is shallow. Fetch the rest: git fetch --unshallow --tags"
    return "Give --good an older commit of this branch, or leave it out."
