"""A lost job or a failed install: one issue, only if it repeats, and never ahead of a bug."""

import shutil

import pytest

from bot import secrecy
from bot.world import BRANCH, Bug
from support.fake_github import SPEC
from support.harnesses import python_target

pytestmark = pytest.mark.needs(SPEC)

BOTH = ["png", "gif"]


def test_one_issue_once_it_repeats_which_closes_when_the_legs_have_run(world):
    assert "to file it if it repeats" in world.night(lost=BOTH).stdout
    world.bot()
    world.night()
    world.night(lost=BOTH)
    world.night(absent=BOTH)
    assert world.tracker.items == [] and not world.tracker.tip(BRANCH)
    world.night(lost=BOTH)
    assert world.issue.title == "Infrastructure errors keep the nightly from fuzzing gif, png"
    world.night(absent=["gif"])
    assert world.issue.state == "open"
    world.night(unaffected=["png"])
    assert world.issue.state == "closed"
    world.night(lost=["png"])
    assert world.issue.state == "closed"
    world.night(lost=["png"])
    assert (world.issue.state, len(world.issue.comments)) == ("open", 2)


def test_it_waits_until_every_bug_has_its_issue(world):
    world.configure(bot={"max_issues": 1})
    world.night(lost=["gif"])
    world.night(Bug("a"), Bug("b", impact="other"), lost=["gif"])
    for _ in range(2):
        world.night(lost=["gif"])
    assert [issue.title.split()[2] for issue in world.tracker.issues] == ["a", "b", "keep"]


def test_a_broken_targets_issue_learns_nothing_from_a_night_without_it(world):
    world.night(broken=["png"])
    world.night(lost=["png"])
    world.night(unaffected=["png"])
    assert (world.issue.state, world.marker.runs) == ("open", 1)


def test_nights_on_which_every_job_is_lost_are_filed_too(world):
    for filed in (0, 1):
        shutil.rmtree(world.out, ignore_errors=True)
        world.run("report", "nothing-arrived", "--nightly", "--out", world.out, expect=3)
        world.bot()
        assert len(world.tracker.issues) == filed
    assert "its report is missing" in world.issue.body


def test_a_failed_pip_install_is_one_even_in_a_private_report(world, monkeypatch):
    secrecy.add_tracker(world.github)
    monkeypatch.setenv("FUZZGATE_TRACKER_TOKEN", secrecy.TRACKER_TOKEN)
    monkeypatch.setenv("FUZZGATE_AGE_KEY", secrecy.KEY)
    # Makes a virtual environment whose pip cannot reach its index.
    pip = "printf '#!/bin/sh\\necho index is down; exit 1' >python; chmod +x python"
    world.project.write("python", f'#!/bin/sh\nmkdir -p "$4/bin" && cd "$4/bin" && {pip}\n')
    (world.project.root / "python").chmod(0o755)
    world.targets = {"t": python_target(world.project, "pass", python="./python", install=["x"])}
    world.configure(**secrecy.PRIVATE)
    for filed in (0, 1):
        world.project.run("deep", "--out", world.out, expect=3)
        world.bot()
        assert len(world.tracker.issues) == filed
    assert "Infrastructure" in world.issue.title and "index is down" in world.issue.body


def test_a_broken_target_goes_ahead_of_a_bug_only_once_it_has_repeated(world):
    world.configure(bot={"max_issues": 1})
    world.night(Bug("a"), Bug("b", impact="other"), broken=["gif"])
    for _ in range(2):
        world.night(broken=["gif"])
    assert [issue.title.split()[2] for issue in world.tracker.issues] == ["a", "gif", "b"]


def test_a_build_is_blamed_on_the_repository_only_if_a_change_broke_it(project, tmp_path):
    def is_outage():
        return project.run("deep", "--seconds", 1, expect=3).leg["infrastructure"]

    download = tmp_path / "index"
    download.touch()
    build = f"cat {download} && test ! -e broken"
    project.catalog({"t": python_target(project, "pass", build=build)})
    project.commit()
    project.run("deep", "--seconds", 1, "--jobs", 1, expect=0)
    download.unlink()
    shutil.rmtree(project.root / ".fuzzgate/build")
    assert is_outage()
    python_target(project, "len(data)")
    project.commit()
    assert is_outage()
    download.touch()
    project.write("broken", "")
    project.commit()
    assert not is_outage()
