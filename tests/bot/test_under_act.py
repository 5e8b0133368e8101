"""The generated workflows, executed by act: from a planted bug to its regression seed.

The first story has the callers and the reusable workflows. Private disclosure has inline ones.
"""

import zlib

import pytest

from bot import secrecy
from bot.secrecy import FUNCTION, KEY, PRIVATE, TRACKER, TRACKER_TOKEN, files_below, leaks
from support.act import NEEDS_ACT, Hub
from support.fake_github import TOKEN, FakeGitHub
from support.fake_github_issues import Tracker
from support.harnesses import c_target

pytestmark = NEEDS_ACT

QUICK = {"smoke_seconds": 1, "deep_seconds": 1, "sanitizers": ["none"]}
GREEN = {"plan": "success", "fuzz": "success", "gate": "success"}


@pytest.fixture
def hub(project, runner, tmp_path):
    with FakeGitHub() as github:
        yield Hub(project, runner, github, tmp_path)


def adopt(hub, target, **settings):
    hub.project.commit("Begin")
    hub.project.catalog({"t": target}, defaults=QUICK, **settings)
    hub.project.run("init", "--source", hub.runner.source, expect=0)
    return hub.project.commit("Fuzz")


def merge(hub, tracker):
    tracker.merge(tracker.pulls[-1], squash=True)
    hub.project.git("pull", "-q", "--ff-only", "origin", "main")


def test_a_bug_from_its_first_night_to_its_regression_seed(hub, project):
    tracker = Tracker(hub.github, hub.origin)
    adopt(hub, c_target(project, "sink += size;"))
    c_target(project, "if (size > 2 && data[0] > 127) abort();")
    culprit = project.commit("Ask @someone about #1")
    before = project.commit("Something else")

    night = hub.night()

    assert night.results["bot"] == "success" and TOKEN not in night.log, night.log
    (finding,), (issue,), (pull,) = night.report["findings"], tracker.issues, tracker.pulls
    assert finding["title"] in issue.title and f"/pull/{pull.number}" in issue.body
    assert night.results["bisect"] == night.results["culprits"] == "success", night.log
    ((_, comment),) = issue.comments
    assert f"/commit/{culprit})" in comment and "@" not in comment

    merge(hub, tracker)
    gate = hub.push(before)

    assert gate.results == GREEN, gate.log
    assert [found["status"] for found in gate.report["findings"]] == ["known"]

    project.edit("src/t.c", "abort();", "sink++;")
    fix = project.commit("Fix it")
    night = hub.night()

    assert set(night.results.values()) == {"success"}, night.log
    assert (issue.state, issue.state_reason) == ("closed", "completed")
    assert fix in issue.comments[1][1] and tracker.issues == [issue]

    merge(hub, tracker)
    (seed,) = project.git("ls-files", "corpus/t", "corpus/_quarantine").split("\n")
    project.git("switch", "-qc", "revert")
    project.git("revert", "--no-edit", fix)
    project.git("switch", "-q", "main")
    gate = hub.pull_request("revert")

    assert gate.results["gate"] == "failure", gate.log
    (back,) = gate.report["findings"]
    assert (back["id"], back["status"]) == (finding["id"], "regression")
    assert back["occurrences"][0]["seeds"] == [seed]


SECRET = b"open sesame 4711"
# The source holds only a checksum, which no fuzzer guesses and no minimizer gets past.
HIDDEN = f"""
FN void {FUNCTION}(const uint8_t *data, size_t size) {{
  fwrite(data, 1, size, stderr);
  abort();
}}
FN uint32_t adler(const uint8_t *data, size_t size) {{
  uint32_t a = 1, b = 0;
  while (size--) b = (b + (a = (a + *data++) % 65521)) % 65521;
  return b << 16 | a;
}}
"""
TRIGGER = f"if (adler(data, size) == {zlib.adler32(SECRET)}u) {FUNCTION}(data, size);"


def test_no_log_artifact_cache_or_commit_discloses_a_private_bug(hub, project, tmp_path):
    secrecy.add_tracker(hub.github)
    tracker = Tracker(hub.github, hub.origin)
    secrets = {"FUZZGATE_AGE_KEY": KEY.split()[-1], "FUZZGATE_TRACKER_TOKEN": TRACKER_TOKEN}
    # Stands in for luck: while this file exists, the gate's fuzzer starts from it.
    (luck := tmp_path / "luck").write_bytes(SECRET)
    setup = f'if [ -e "{luck}" ]; then fuzzgate corpus import t "{luck}"; fi'
    before = adopt(hub, c_target(project, TRIGGER, before=HIDDEN, setup=setup), **PRIVATE)
    project.commit("Something else")

    gate = hub.push(before)

    assert gate.results == GREEN, gate.log
    assert [finding["status"] for finding in gate.report["findings"]] == ["preexisting"]

    luck.unlink()
    known = secrecy.git_objects(tracker)
    first = hub.night(secrets=secrets)

    assert first.results["bot"] == "success", first.log
    (issue,) = tracker.issues
    assert issue.repository == TRACKER and FUNCTION in issue.body and repr(SECRET) in issue.body
    assert "/commit/" in issue.comments[0][1] and " bad: " not in first.log, first.log

    second = hub.night(secrets=secrets)

    assert set(second.results.values()) == {"success"}, second.log
    assert [finding["status"] for finding in second.report["findings"]] == ["known"]
    assert second.report["targets"][0]["corpus_at_start"] > 0 and "2 runs" in issue.body
    outputs = [(f"log {run.number}", repr(run.events).encode()) for run in (gate, first, second)]
    outputs += [*files_below(hub.store), *secrecy.public_side(tracker, known)]
    assert leaks(outputs, SECRET, FUNCTION.encode(), KEY.split()[-1].encode()) == []
    corpora = list(hub.store.rglob("corpus.zip"))
    assert corpora and all(file.read_bytes().startswith(b"age-encryption") for file in corpora)
