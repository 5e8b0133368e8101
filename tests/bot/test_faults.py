"""GitHub fails, or the job is killed: no duplicate, nothing lost, and the next run completes."""

import itertools
import time

import pytest

from bot.world import BRANCH, Bug
from fuzzgate.github.bot.api import Repository
from fuzzgate.github.remote import Remote
from support.fake_github import SPEC, TOKEN, Refusal

pytestmark = pytest.mark.needs(SPEC)

BUG, OTHER = Bug(), Bug("read_header")
BAD_GATEWAY = Refusal(502, "Bad Gateway")


def assert_filed(world, *bugs):
    assert sorted(world.record(bug).issue.rpartition("/")[2] for bug in bugs) == sorted(
        str(issue.number) for issue in world.tracker.issues
    )
    assert [world.blob(bug.quarantined) for bug in bugs] == [bug.data for bug in bugs]
    assert [pull.state for pull in world.tracker.pulls].count("open") == 1


@pytest.mark.parametrize("operation", ["issues/create", "pulls/create"])
@pytest.mark.parametrize("outcome", [BAD_GATEWAY, "drop", "stall"], ids=["502", "drop", "stall"])
def test_a_lost_answer_to_a_creation_makes_no_duplicate(world, monkeypatch, operation, outcome):
    if outcome == "stall":
        monkeypatch.setattr("fuzzgate.github.bot.api.TIMEOUT_SECONDS", 3)
    world.github.fail(operation, outcome, after=True)
    world.night(BUG)
    assert world.github.writes.count(operation) == 1
    assert_filed(world, BUG)


def test_a_creation_that_may_have_failed_is_left_to_the_next_run(world):
    world.github.fail("issues/create", BAD_GATEWAY)
    assert "The next run completes" in world.night(BUG, expect=3).stderr
    assert world.github.writes.count("issues/create") == 1
    assert world.blob(BUG.quarantined) == BUG.data
    world.night()
    assert_filed(world, BUG)


def test_a_failing_read_is_tried_again(world):
    world.github.fail("issues/list-for-repo", BAD_GATEWAY, times=2)
    world.night(BUG)
    assert_filed(world, BUG)


def test_seeds_are_committed_when_issues_cannot_be_listed(world):
    world.github.fail("issues/list-for-repo", BAD_GATEWAY, times=3)
    world.night(BUG, expect=3)
    assert world.blob(BUG.quarantined) == BUG.data and world.tracker.issues == []


@pytest.mark.parametrize("status", [403, 429])
def test_a_short_rate_limit_is_waited_out(world, status):
    limit = Refusal(status, "You have exceeded a secondary rate limit", {"Retry-After": 37})
    world.github.fail("issues/create", limit)
    world.night(BUG)
    assert 37 in world.waits
    assert_filed(world, BUG)


def test_a_long_rate_limit_ends_the_run_and_the_next_completes_it(world):
    headers = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 3000}
    world.github.fail("issues/create", Refusal(403, "API rate limit exceeded", headers), skip=1)
    third = Bug("read_palette")
    assert "rate limit" in world.night(BUG, OTHER, third, expect=3).stderr
    assert len(world.tracker.issues) == 1 and max(world.waits) < 120
    world.bot()
    assert_filed(world, BUG, OTHER, third)


def test_a_rerun_changes_nothing(world):
    world.night(BUG, broken=["gif"])
    refs = world.refs()
    world.bot()
    assert (world.github.writes, world.refs()) == ([], refs)


class Killed(BaseException):
    pass


def kill_after(monkeypatch, step):
    """End the bot as soon as this many of its writes and pushes have taken effect."""
    steps = itertools.count(1)

    def fatal(act):
        def wrapped(*arguments, **options):
            result = act(*arguments, **options)
            if next(steps) == step:
                raise Killed
            return result

        return wrapped

    monkeypatch.setattr(Remote, "push", fatal(Remote.push))
    monkeypatch.setattr(Repository, "_write", fatal(Repository._write))


STEPS = 11
"""Two signatures and pushes, the pull request and its text, an issue, two comments and edits."""


# After the first step alone, a signature, no ref has moved yet.
@pytest.mark.parametrize("step", range(2, STEPS + 2))
def test_a_kill_between_any_two_steps_loses_nothing(world, monkeypatch, step):
    fixed, back = Bug("fixed"), Bug("back")
    world.night(fixed, back)
    world.merge()
    world.tracker.close(next(issue for issue in world.tracker.issues if "back" in issue.title))
    world.report(BUG, back.but(status="known"), passes=[fixed])
    kill_after(monkeypatch, step)
    if step <= STEPS:
        with pytest.raises(Killed):
            world.bot()
        world.report(BUG, back.but(status="known"))
    world.bot()
    issues = {i.title.split()[2]: (i.state, len(i.comments)) for i in world.tracker.issues}
    assert issues == {"fixed": ("closed", 1), "back": ("open", 1), "read_chunk": ("open", 0)}
    assert len(world.tracker.issues) == 3
    assert world.record(fixed).status == "fixed" and world.record(BUG).issue
    assert [pull.state for pull in world.tracker.pulls] == ["closed", "open"]
    assert world.record(BUG).issue in world.tracker.pulls[1].body


def test_disabled_issues_are_named_and_the_seed_is_still_committed(world):
    world.github.repositories["acme/widget"]["has_issues"] = False
    assert "Switch on Issues" in world.night(BUG, expect=3).stderr
    assert world.blob(BUG.quarantined) == BUG.data


def test_a_bad_token_is_named_and_not_shown(world, monkeypatch):
    world.github.fail("repos/get", Refusal(401, f"Bad credentials: {TOKEN}"))
    result = world.night(BUG, expect=3)
    assert "has not expired" in result.stderr and TOKEN not in result.output
    assert not world.tracker.tip(BRANCH)


def test_an_assignee_without_access_costs_no_issue(world):
    world.configure(bot={"assignees": ["maintainer"], "labels": ["fuzz", "needs triage"]})
    world.night(BUG)
    assert (world.issue.assignees, world.issue.labels) == (["maintainer"], ["fuzz", "needs triage"])
    world.tracker.collaborators.clear()
    assert "bot.assignees" in world.night(OTHER).stdout
    assert_filed(world, BUG, OTHER)
