"""The bot, against the fake GitHub. It has the methods that `fuzzing.py` describes."""

import os
from collections import Counter
from contextlib import chdir
from unittest import mock

from bot.world import BRANCH, Bug, World
from support.fake_github import FakeGitHub, Refusal
from support.fake_github_git import serve_git
from support.faults.running import Run
from support.project import Project

_ERRORS = {"502": Refusal(502, "Bad Gateway"), "a dropped connection": "drop"}
_MOST_CALLS = 14


class Bot:
    """Each night a bug is new, the last one is fixed, and the one before that is back.

    The bot gets the same night again until it says that it is done.
    """

    expected = 0

    def __init__(self, root, chance, cleanup):
        github = cleanup.enter_context(FakeGitHub())
        cleanup.enter_context(mock.patch.dict(os.environ, github.env))
        cleanup.enter_context(mock.patch("fuzzgate.github.bot.api.sleep"))
        self._world = world = World(Project(root), github)
        self._chance, self._bugs, self._is_done = chance, [], True
        # Over HTTP, or the server's side of a push would be the bot's child, and die with it.
        world.project.git("remote", "set-url", "origin", serve_git(github, world.origin))
        self.prepare()
        self.check_done(self._run_here())

    def prepare(self):
        world, bugs = self._world, self._bugs
        if self._is_done:
            if bugs:
                world.tracker.merge(world.tracker.pulls[-1])
                world.project.git("pull", "-q", "--ff-only", world.origin, "main")
            bugs.append(Bug(f"read_{len(bugs)}", b"\x89PNG\r\n\0%d" % len(bugs)))
            world.report(bugs[-1], *bugs[-3:-2], passes=bugs[-2:-1])
            self._is_done = False
        self._records = self._recorded()
        return ["bot", world.out]

    def run_with_error(self, operation, *, after):
        """The error comes once, or as often as the bot tries a call."""
        name, times = self._chance.choice(list(_ERRORS)), self._chance.choice([1, 3])
        skip = 0 if operation else self._chance.randrange(_MOST_CALLS)
        github = self._world.github
        fault = github.fail(operation or "*", _ERRORS[name], after=after, skip=skip, times=times)
        run = self._run_here()
        github.mend()
        if fault.times < times:
            call = operation or github.calls[skip].operation
            run.struck_at = f"{call}: {name}, {times - fault.times} in a row"
        return run

    def check(self, run):
        tracker = self._world.tracker
        titles = Counter(issue.title for issue in tracker.issues)
        assert max(titles.values()) == 1, f"filed twice: {titles}"
        for issue in tracker.issues:
            assert len(set(issue.comments)) == len(issue.comments), f"said twice: {issue.comments}"
        assert len(tracker.pulls) <= len(self._bugs), "a pull request is opened twice"
        assert self._recorded() >= self._records, "a record is lost"
        assert not self._world.project.git("status", "--porcelain"), "the checkout changed"

    def check_done(self, run):
        world = self._world
        issues = {issue.title.split()[2]: issue for issue in world.tracker.issues}
        for age, bug in enumerate(reversed(self._bugs)):
            assert bug.function in issues, f"{bug.function} has no issue"
            issue, record = issues[bug.function], world.record(bug)
            state = (issue.state, record.status, len(issue.comments))
            wanted = ("closed", "fixed", 1) if age == 1 else ("open", "open", min(age, 2))
            assert state == wanted, f"{bug.function} is {state}, not {wanted}"
            assert record.issue.endswith(f"/{issue.number}"), f"{bug.function} has no link"
            assert bug.data in [world.blob(r.path) for r in record.reproducers], "an input is lost"
        assert world.tracker.pulls[-1].state == "open", "there is no pull request"
        self._is_done = True

    def _run_here(self):
        with chdir(self._world.project.root):
            result = self._world.bot(expect=None)
        return Run(result.code, result.output)

    def _recorded(self):
        paths = self._world.paths() if self._world.tracker.tip(BRANCH) else ()
        return {path for path in paths if path.startswith("fuzz/findings/")}
