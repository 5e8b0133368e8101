"""A repository that ran the release's workflows for three nights, and then upgraded fuzzgate.

The third night's report has not been through the bot.
"""

import json
import shutil
import subprocess
from dataclasses import dataclass

import pytest

from release import stored
from release.workflow_run import WorkflowRun
from support.fake_artifacts import FakeArtifacts
from support.fake_github import SPEC, TOKEN, FakeGitHub
from support.fake_github_issues import Issue, Tracker
from support.project import Project

pytestmark = pytest.mark.needs(SPEC)

OPEN, FIXED = "94f3e0ab4ab4", "2347b0a2c195"
NEW, FLAKY = "87820d11e467", "eb7056791dd1"
"""In the third night's report. The second night showed the flaky one too."""
KEY = (stored.FIXTURES / "private/test.key").read_text()

either_disclosure = pytest.mark.parametrize("widget", ["public", "private"], indirect=True)


@dataclass
class Widget:
    disclosure: str
    project: Project
    tracker: Tracker
    secrets: dict

    def run(self, *arguments, expect):
        """As a maintainer, who has the key and the tokens."""
        env = self.tracker.github.env | self.secrets
        return self.project.run(*arguments, env=env, expect=expect)

    def workflow(self, name, **env):
        env |= self.tracker.github.env | {"GITHUB_REF": "refs/heads/main", "GITHUB_RUN_ID": "4"}
        return WorkflowRun(self.project, name, env, self.secrets)

    def in_the_clear(self, folder="fuzz-out"):
        if self.disclosure == "private":
            self.run("unseal", folder, "--out", folder := "../clear", expect=0)
        return json.loads(self.project.read(f"{folder}/report.json"))

    def issues_about(self, finding):
        return [issue for issue in self.tracker.issues if f'"key":"{finding}"' in issue.body]


@pytest.fixture
def widget(request, project, tmp_path):
    disclosure = getattr(request, "param", "public")
    folder, origin = stored.FIXTURES / disclosure, tmp_path / "origin.git"
    project.git("init", "-q", "--bare", "-b", "main", origin)
    history = (folder / "origin.git-export").read_bytes()
    subprocess.run(["git", "fast-import", "--quiet"], input=history, cwd=origin, check=True)
    project.git("remote", "add", "origin", origin)
    project.git("pull", "-q", "origin", "main")
    stored.copy(folder / "report", tmp_path / "report")
    secrets = {"FUZZGATE_BOT_TOKEN": TOKEN, "FUZZGATE_TRACKER_TOKEN": ""}
    with FakeGitHub() as github:
        if disclosure == "private":
            github.add_repository("acme/widget-security", private=True)
            github.tokens["tracker-token"] = "maintainer"
            secrets |= {"FUZZGATE_AGE_KEY": KEY, "FUZZGATE_TRACKER_TOKEN": "tracker-token"}
        FakeArtifacts(github, tmp_path / "earlier artifacts")
        tracker = Tracker(github, origin)
        tracker.items = [Issue(**item) for item in json.loads((folder / "issues.json").read_text())]
        yield Widget(disclosure, project, tracker, secrets)


def statuses(report):
    return {finding["id"]: finding["status"] for finding in report["findings"]}


def test_a_report_merges_whole_and_feeds_quarantine_add(widget):
    then = json.loads(widget.project.read("../report/report.json"))
    merged = widget.run("report", "../report", expect=1)
    for part in ("origin", "targets", "findings"):
        assert stored.narrowed(merged.report[part], then[part]) == then[part]
    lines = [
        list(map(json.loads, widget.project.read(f"{folder}/MANIFEST.jsonl").splitlines()))
        for folder in ("fuzz-out", "../report")
    ]
    assert stored.narrowed(*lines) == lines[1]

    widget.run("quarantine", "add", NEW, "--reason", "later", "--out", "../report", expect=0)
    retests = widget.run("replay", expect=0).leg["retests"]
    assert {r["id"]: r["result"] for r in retests} == {OPEN: "fails", NEW: "fails"}


@either_disclosure
def test_the_bot_knows_its_issues_and_the_flaky_finding(widget):
    widget.run("report", "../report", "--nightly", expect=1)
    widget.run("bot", "fuzz-out", expect=0)

    states = {key: [i.state for i in widget.issues_about(key)] for key in (OPEN, FIXED, NEW, FLAKY)}
    assert states == {OPEN: ["open"], FIXED: ["closed"], NEW: ["open"], FLAKY: ["open"]}
    assert len(widget.tracker.issues) == 4
    assert '"runs":3' in widget.issues_about(OPEN)[0].body


@pytest.mark.parametrize("widget", ["private"], indirect=True)
def test_a_sealed_report_and_record_open_with_the_key(widget):
    assert statuses(widget.in_the_clear("../report")) == {NEW: "new", OPEN: "known", FLAKY: "flaky"}
    assert widget.project.read(f"../clear/findings/{NEW}/input") == "trailer one"
    (sealed,) = widget.project.root.glob("fuzz/findings/*.age")
    assert f"[{OPEN}]" in widget.run("repro", sealed.stem, expect=1).stdout


def test_a_fixed_bug_that_returns_is_a_regression_and_an_open_one_can_be_lifted(widget):
    widget.project.edit("widget_lib.py", "data[:99]", "data[99]")
    widget.project.edit("widget_lib.py", "raise KeyError(len(data))", "pass")
    replay = widget.run("replay", expect=1)
    assert statuses(replay.report) == {FIXED: "regression"}
    assert [(r["id"], r["result"]) for r in replay.leg["retests"]] == [(OPEN, "passes")]

    widget.run("quarantine", "lift", OPEN, expect=0)
    (seed,) = widget.project.root.glob(f"corpus/widget/*{OPEN}")
    assert seed.read_bytes() == b"header one"


@either_disclosure
def test_the_releases_nightly_goes_on_from_its_corpus(widget):
    nightly = widget.workflow("fuzz-nightly.yml", GITHUB_EVENT_NAME="schedule")
    nightly.cache.mkdir()
    shutil.copy(stored.FIXTURES / widget.disclosure / "corpus.zip", nightly.cache)

    nightly.job("plan")
    assert "cold start" not in nightly.job("fuzz", "matrix")
    kept = widget.project.root.glob(".fuzzgate/*/widget/*")
    assert b"trailer one" in {file.read_bytes() for file in kept if file.is_file()}
    assert nightly.outputs["unpack"] == {"whole": "true"}
    nightly.job("corpus", "corpora")
    nightly.job("report")
    report = widget.in_the_clear()
    nightly.job("bot")

    assert statuses(report) == {OPEN: "known"}
    assert set(report["targets"][0]["night_before"]["findings"]) == {OPEN, NEW, FLAKY}
    assert [issue.state for issue in widget.tracker.issues] == ["open", "closed"]


@either_disclosure
def test_the_releases_gate_judges_a_change_against_its_base(widget):
    project = widget.project
    event = project.write("../event.json", json.dumps({"before": project.git("rev-parse", "HEAD")}))
    project.edit("widget_lib.py", "    checksum =", "    assert data != b'plain'\n    checksum =")
    project.commit()
    gate = widget.workflow("fuzz.yml", GITHUB_EVENT_NAME="push", GITHUB_EVENT_PATH=str(event))

    gate.job("plan")
    gate.job("fuzz", "matrix", exits={"Fuzz": 1})
    gate.job("gate", exits={"Verdict": 1})

    report = widget.in_the_clear()
    assert report["base"]["commit"] == project.git("rev-parse", "HEAD~")
    # A private gate has no key to the record, and so uses the id that the bug would get today.
    (added,) = (f for f in report["findings"] if OPEN not in (f["id"], *f["earlier_ids"]))
    assert (added["status"], added["location"]["function"]) == ("regression", "parse")
    assert (gate.artifacts / "fuzz-report/report.json").is_file()
