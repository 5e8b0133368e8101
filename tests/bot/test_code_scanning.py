"""The upload of the open findings: an alert lives exactly as long as its record is open."""

import shutil

import pytest

from bot.secrecy import PRIVATE
from bot.world import Bug
from fuzzgate.model.failure import Location
from support.fake_github import SPEC, Refusal
from support.fake_github_scanning import CodeScanning

pytestmark = pytest.mark.needs(SPEC)

BUG, OTHER = Bug(), Bug("read_frame", target="gif")


@pytest.fixture
def scanning(world):
    world.configure(bot={"sarif": True})
    return CodeScanning(world.github)


def night(world, *bugs, **facts):
    world.night(*bugs, **facts)
    return world.run("sarif", world.out)


def states(scanning):
    return [alert.state for alert in scanning.alerts]


def test_an_alert_outlasts_edits_and_quiet_nights_and_closes_with_its_issue(world, scanning):
    night(world, BUG, Bug("odd", status="flaky"))
    (alert,), (upload,) = scanning.alerts, scanning.uploads
    assert alert.place == ("src/png.c", 42)
    assert f"fuzzgate repro {BUG.id}" in (text := alert.result["message"]["text"])
    assert world.record(BUG).issue in text
    assert (upload["ref"], upload["commit_sha"]) == ("refs/heads/main", world.tracker.tip("main"))
    assert world.github.writes == ["code-scanning/upload-sarif"]

    night(world, BUG.having(location=Location(file="src/png.c", line=77, own=True)))
    assert [(a.state, a.place[1]) for a in scanning.alerts] == [("open", 77)]
    for facts in ({"absent": ["png"]}, {"broken": ["png"]}):
        night(world, **facts)
        assert states(scanning) == ["open"]
    night(world, passes=[BUG])
    assert states(scanning) == ["fixed"] and len(scanning.uploads) == 5


def test_nothing_is_uploaded_from_a_night_that_lost_a_job(world, scanning):
    assert "not whole without png" in night(world, OTHER, lost=["png"]).stdout
    assert scanning.uploads == []


def test_a_record_that_cannot_be_read_does_not_close_its_alert(world, scanning):
    world.project.write(f"fuzz/findings/{BUG.id}.yml", "status: [")
    world.push()
    world.report()
    assert f"{BUG.id}.yml" in world.run("sarif", world.out).stdout and scanning.uploads == []


def test_the_last_attempts_findings_count_though_the_bot_recorded_none(world, scanning):
    downloads = world.out.with_name("downloads")
    for name, bug in [("", BUG), ("@attempt10", OTHER), ("@attempt9", BUG)]:
        world.report(bug)
        shutil.copytree(world.out, downloads / f"fuzz-report{name}")
    world.run("sarif", downloads)
    (alert,) = scanning.alerts
    assert OTHER.id in alert.result["message"]["text"]


def test_a_refusal_is_an_error_that_names_its_cause(world, scanning):
    world.report(BUG)
    world.github.fail("code-scanning/upload-sarif", Refusal(403, "Not enabled"))
    stderr = world.run("sarif", world.out, expect=3).stderr
    assert "security-events: write" in stderr and "Code Security" in stderr
    scanning.errors = ["too many results"]
    assert "too many results" in world.run("sarif", world.out, expect=3).stderr
    world.report(BUG, event="pull_request")
    assert "is refused" in world.run("sarif", world.out, expect=3).stderr


@pytest.mark.parametrize(
    "settings", [{}, PRIVATE | {"bot": {"sarif": True}}], ids=["off", "private"]
)
def test_github_hears_nothing_unless_the_catalog_asks_and_is_public(world, settings):
    world.configure(**settings)
    world.report(BUG)
    assert "Nothing was uploaded" in world.run("sarif", world.out).stdout
    assert world.github.calls == []
