"""A bug's life, night by night. Each story also says what was not sent."""

import pytest

from bot.world import BRANCH, Bug
from fuzzgate.github.bot.marker import read_marker
from support.fake_github import SPEC

pytestmark = pytest.mark.needs(SPEC)

BUG = Bug()
SEED = f"corpus/png/crash-heap-buffer-overflow-in-read_chunk-{BUG.id}"
UNPROVEN = [(BUG, "unproven", "the harness fuzz/png.c has changed")]


def test_the_same_bug_on_three_nights_is_one_issue(world):
    world.night(BUG)
    world.issue.title = "PNG chunks are read past their end"
    world.issue.body = f"Seen in production too.\r\n\r\n{world.issue.body}\r\nMine!"
    world.night(BUG.but(data=b"other", status="known"))
    world.night(BUG.but(data=b"third", target="gif", status="known"))
    issue = world.issue
    assert "**Seen in 3 runs** of `gif`, `png`" in issue.body
    assert issue.body.count("Seen in") == 2
    assert issue.body.startswith("Seen in production too.") and issue.body.endswith("Mine!")
    assert (issue.title, issue.comments) == ("PNG chunks are read past their end", [])
    assert [world.blob(r.path) for r in world.record(BUG).reproducers] == [BUG.data, b"third"]
    assert len(world.tracker.pulls) == 1


RENAMED = Bug("parse_png").having(earlier_ids=[BUG.id])


def file_without_a_record(world):
    world.night(BUG)
    world.tracker.git("branch", "-D", BRANCH)


def test_an_issue_under_an_earlier_id_is_the_findings_own(world):
    file_without_a_record(world)
    world.night(RENAMED)
    assert (world.marker.key, world.marker.runs, world.issue.comments) == (RENAMED.id, 2, [])
    assert world.record(RENAMED).issue.endswith(f"/issues/{world.issue.number}")
    world.night(passes=[RENAMED])
    assert world.issue.state == "closed"


def test_a_bug_that_was_dismissed_under_an_earlier_id_is_not_filed_again(world):
    file_without_a_record(world)
    world.issue.state, world.issue.state_reason = "closed", "not_planned"
    world.night(RENAMED)
    world.night(RENAMED)
    assert (world.issue.state, world.issue.comments) == ("closed", [])


@pytest.mark.parametrize("holder", ["record", "finding", "another renamed finding"])
def test_an_issue_goes_to_one_bug_only(world, holder):
    twin = Bug("parse_gif").having(earlier_ids=[BUG.id])
    world.night(BUG) if holder == "record" else file_without_a_record(world)
    others = {"record": [], "finding": [BUG], "another renamed finding": [twin]}[holder]
    world.night(RENAMED, *others)
    first, second = (read_marker(issue.body).key for issue in world.tracker.issues)
    if twin in others:
        assert {first, second} == {RENAMED.id, twin.id}
    else:
        assert (first, second) == (BUG.id, RENAMED.id)


def test_a_passing_reproducer_closes_the_issue_and_becomes_a_seed(world):
    world.night(BUG)
    world.merge()
    fix = world.push("fix")
    world.night(passes=[BUG])
    assert (world.issue.state, world.issue.state_reason) == ("closed", "completed")
    ((_, comment),) = world.issue.comments
    assert f"/commit/{fix}" in comment and SEED in comment and "/pull/3" in comment
    assert (world.record(BUG).status, world.record(BUG).fixed.commit) == ("fixed", fix)
    assert world.blob(SEED) == BUG.data and BUG.quarantined not in world.paths()
    refs = world.refs()
    world.night(passes=[BUG])
    assert (world.github.writes, world.refs()) == ([], refs)


@pytest.mark.parametrize(
    "night",
    [
        pytest.param({}, id="not retested"),
        pytest.param({"absent": ["png"]}, id="no report of the leg"),
        pytest.param({"passes": [BUG], "broken": ["png"]}, id="broken"),
        pytest.param({"retests": [(BUG, "not run", "it is missing")]}, id="not run"),
        pytest.param({"passes": [BUG.but(target="gif")]}, id="passes elsewhere"),
    ],
)
def test_silence_closes_nothing(world, night):
    world.night(BUG)
    world.night(**night)
    issue = world.tracker.issues[0]
    assert (issue.state, issue.comments, world.record(BUG).status) == ("open", [], "open")


def test_a_missing_report_closes_nothing(world):
    world.night(BUG)
    world.report(passes=[BUG])
    (world.out / "report.json").unlink()
    assert "report.json" in world.bot(expect=3).stderr
    assert world.github.writes == []


def test_a_missing_reproducer_closes_nothing(world):
    world.night(BUG)
    world.merge()
    (world.project.root / BUG.quarantined).unlink()
    world.push()
    world.night(passes=[BUG])
    assert world.github.writes == []


def test_a_bug_is_fixed_only_when_every_leg_passes(world):
    twin = BUG.but(target="gif")
    world.night(BUG, twin)
    world.night(passes=[BUG], absent=["gif"])
    assert world.issue.state == "open"
    world.night(passes=[BUG, twin])
    assert world.issue.state == "closed"


def test_an_unproven_fix_is_said_once_and_a_maintainers_close_settles_it(world):
    world.night(BUG)
    world.night(retests=UNPROVEN)
    world.night(retests=UNPROVEN)
    ((_, comment),) = world.issue.comments
    assert "the fix is unproven" in comment and "fuzz/png.c has changed" in comment
    assert (world.issue.state, world.record(BUG).status) == ("open", "open")
    world.tracker.close(world.issue)
    world.night(retests=UNPROVEN)
    assert (world.issue.state, world.record(BUG).status) == ("closed", "fixed")
    assert SEED in world.paths() and len(world.issue.comments) == 1


def test_quarantine_lift_settles_an_unproven_fix(world):
    world.night(BUG)
    world.merge()
    world.night(retests=UNPROVEN)
    world.project.run("quarantine", "lift", BUG.id, expect=0)
    world.push()
    world.night()
    assert (world.issue.state, world.issue.state_reason) == ("closed", "completed")


def test_a_bug_that_returns_reopens_its_issue_once(world):
    world.night(BUG)
    world.night(passes=[BUG])
    world.merge()
    back = BUG.but(status="regression").having(seeds=[SEED])
    world.night(back)
    world.night(back.but(status="known"))
    assert (world.issue.state, world.issue.state_reason) == ("open", "reopened")
    assert ["The bug is back" in text for _, text in world.issue.comments] == [False, True]
    assert (world.record(BUG).status, world.record(BUG).seeds) == ("open", [SEED])
    world.night(passes=[BUG])
    assert (world.issue.state, len(world.issue.comments)) == ("closed", 3)


def test_closed_as_completed_while_it_reproduces_it_reopens(world):
    world.night(BUG)
    world.tracker.close(world.issue)
    world.night(BUG.but(status="known"))
    assert world.issue.state == "open"
    assert "still reproduces" in world.issue.comments[0][1]


def test_a_fix_that_lands_during_the_nightly_reopens_nothing(world):
    world.night(BUG)
    world.report(BUG.but(status="known"))
    world.push("fix")
    world.tracker.close(world.issue)
    world.bot()
    assert (world.issue.state, world.github.writes) == ("closed", [])


def test_an_old_run_that_is_started_again_undoes_nothing(world):
    world.night(BUG)
    world.report(passes=[BUG])
    old = (world.out / "report.json").read_bytes()
    world.night(BUG.but(status="known"))
    (world.out / "report.json").write_bytes(old)
    world.bot()
    assert (world.github.writes, world.record(BUG).status) == ([], "open")


def test_an_issue_that_a_person_reopens_stays_open(world):
    world.night(BUG)
    world.night(passes=[BUG])
    world.tracker.reopen(world.issue)
    world.night()
    assert world.github.writes == []


@pytest.mark.parametrize("reason", ["not_planned", "duplicate"])
def test_a_dismissed_issue_is_left_alone_and_never_refiled(world, reason):
    world.night(BUG)
    world.tracker.close(world.issue, reason)
    world.night(BUG.but(status="known"))
    assert world.github.writes == []
    world.tracker.git("update-ref", "-d", f"refs/heads/{BRANCH}")
    world.tracker.close(world.tracker.pulls[0], None)
    world.night(BUG)
    world.night(passes=[BUG])
    assert (world.issue.state_reason, world.issue.comments, world.marker.runs) == (reason, [], 1)


def test_a_deleted_issue_is_not_refiled(world):
    world.night(BUG)
    world.issue.deleted = True
    world.night(BUG.but(status="known"))
    assert world.github.writes == []


def test_an_issue_without_its_label_is_still_found(world):
    world.night(BUG)
    world.issue.labels = []
    world.night(BUG.but(status="known"))
    world.tracker.git("update-ref", "-d", f"refs/heads/{BRANCH}")
    world.night(BUG)
    assert world.marker.runs == 3


def test_a_broken_target_is_one_issue_that_closes_when_it_recovers(world):
    world.night(broken=["png"])
    world.night(broken=["png"])
    assert (world.issue.title, world.issue.comments) == ("Fuzz target png is broken", [])
    assert "expected ';'" in world.issue.body and world.marker.runs == 2
    assert not world.tracker.tip(BRANCH)
    world.night(absent=["png"])
    assert world.issue.state == "open"
    world.night()
    assert (world.issue.state, world.issue.state_reason) == ("closed", "completed")
    world.night(broken=["png"])
    assert (world.issue.state, len(world.issue.comments)) == ("open", 2)


def test_a_flaky_finding_is_filed_only_when_it_recurs(world):
    flaky = BUG.but(status="flaky")
    world.night(flaky)
    world.bot()
    world.night()
    assert world.tracker.items == [] and not world.tracker.tip(BRANCH)
    world.night(flaky)
    assert "did not fail when replayed alone" in world.issue.body
    assert "fuzzgate repro" not in world.issue.body and "Close this issue" in world.issue.body
    world.night(retests=[(BUG, "not run", "no single input shows this bug")])
    assert world.issue.state == "open"
    world.tracker.close(world.issue)
    world.night(retests=[(BUG, "not run", "no single input shows this bug")])
    assert world.record(BUG).status == "fixed"


def test_two_hundred_findings_all_get_records_and_issues_at_the_cap(world):
    world.configure(bot={"max_issues": 3})
    bugs = [Bug(f"f{n}", b"%d" % n, impact="other") for n in range(196)]
    bugs += [Bug(f"slow{n}", impact="denial of service") for n in range(2)]
    bugs += [Bug(f"unsafe{n}") for n in range(2)]
    result = world.night(*bugs)
    assert {f"fuzz/findings/{bug.id}.yml" for bug in bugs} <= world.paths()
    assert {bug.quarantined for bug in bugs} <= world.paths()
    assert "197 more issues will follow" in result.stdout
    # The record alone is enough for an issue.
    world.night()
    names = [issue.title.split()[2].rstrip("0123456789") for issue in world.tracker.issues]
    assert names == ["unsafe", "unsafe", "slow", "slow", "f", "f"]


def test_a_quiet_night_costs_at_most_15_calls_with_100_open_findings(world):
    world.configure(bot={"max_issues": 100})
    bugs = [Bug(f"f{n}", status="known") for n in range(100)]
    world.night(*bugs)
    for number in range(150):
        world.tracker.add("someone", f"question {number}", "")
    refs = world.refs()
    for _ in range(2):
        world.night(*bugs)
        assert len(world.github.calls) <= 15
        assert set(world.github.writes) == {"issues/update"}
    runs = [read_marker(issue.body).runs for issue in world.tracker.issues[:100]]
    assert (runs.count(2), max(runs), world.refs()) == (20, 2, refs)


@pytest.mark.parametrize(
    "origin",
    [
        {"branch": "feature"},
        {"branch": "refs/pull/7/merge"},
        {"branch": ""},
        {"event": "pull_request_target"},
        {"repository": "stranger/widget"},
        {"commit": "1" * 40},
        {"commit": "--all"},
    ],
    ids=str,
)
def test_a_report_from_anywhere_but_the_default_branch_is_refused(world, origin):
    assert "refused" in world.night(BUG, expect=3, **origin).stderr
    assert world.github.writes == [] and not world.tracker.tip(BRANCH)


def test_a_dry_run_prints_the_plan_and_needs_no_write_access(world, monkeypatch):
    old = Bug("old")
    world.night(old)
    world.report(BUG, Bug("odd", status="flaky"), passes=[old], broken=["gif"])
    monkeypatch.delenv("GITHUB_TOKEN")
    refs = world.refs()
    plan = world.bot("--dry-run").stdout
    assert f"would record finding {BUG.id}" in plan and f"would promote finding {old.id}" in plan
    assert f"would file an issue for {BUG.id}: heap-buffer-overflow in read_chunk" in plan
    assert "would close http" in plan and "would file an issue for target:gif" in plan
    assert (world.github.writes, world.refs()) == ([], refs)
    assert "set GITHUB_TOKEN" in world.bot(expect=2).stderr


def test_a_dry_run_can_show_the_very_text_that_a_real_one_publishes(world):
    old = Bug("old")
    world.night(old)
    world.report(BUG, passes=[old], broken=["gif"])
    refs = world.refs()
    shown = world.bot("--dry-run", "--full-text").stdout.replace("\n  ", "\n")
    assert (world.github.writes, world.refs()) == ([], refs)
    assert "Reproduce it" not in world.bot("--dry-run").stdout
    assert "Add --dry-run" in world.bot("--full-text", expect=2).stderr
    world.bot()
    texts = [world.tracker.git("log", "-1", "--format=%B", f"{BRANCH}~")]
    texts += [f"+{line}" for line in world.blob(f"fuzz/findings/{BUG.id}.yml").decode().split("\n")]
    for item in world.tracker.items:
        texts += [item.body, *(text for _, text in item.comments)]
    for text in texts:
        assert text.replace(world.record(BUG).issue, world.record(BUG).issue[:-1] + "0") in shown
