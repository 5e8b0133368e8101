"""The callers and the reusable workflows, executed by act with real fuzzing."""

import json
import re

import pytest

from fuzzgate.store.bundle import corpus_inputs
from support.act import NEEDS_ACT, Hub
from support.fake_github import FakeGitHub
from support.fake_github_issues import Tracker
from support.harnesses import c_target

pytestmark = NEEDS_ACT

SOUND = """
    if (size > 0 && data[0] == 'a') sink = 1;
    if (size > 1 && data[1] > 'b') sink = 2;
"""
BUG = "if (size > 2 && data[0] > 127) abort();"
LOUD_BUG = r"""
    if (size > 2 && data[0] > 127) {
      fputs("\n::error::forged\n ::stop-commands::forged\n##[error]forged\n", stderr);
      assert(!"::warning::forged");
    }
"""
QUICK = {"smoke_seconds": 1, "deep_seconds": 1, "sanitizers": ["none"]}


@pytest.fixture
def hub(project, runner, tmp_path):
    with FakeGitHub() as github:
        github.read_only = True
        yield Hub(project, runner, github, tmp_path)


def adopt(hub, targets, **top):
    hub.project.commit("Begin")
    hub.project.catalog(targets, defaults=QUICK, **top)
    hub.project.run("init", "--source", hub.runner.source, expect=0)
    return hub.project.commit("Fuzz")


def change(project, body):
    project.git("switch", "-qc", "change")
    c_target(project, body)
    project.commit()
    project.git("switch", "-q", "main")
    return "change"


def test_a_clean_change_is_green_with_one_job_for_one_build(hub, project):
    builds = [c_target(project, SOUND, name=name)["build"] for name in "tu"]
    setup = 'echo "FROM_SETUP=yes" >> "$GITHUB_ENV"'
    target = {"engine": "libfuzzer", "build": "\n".join(builds), "setup": setup}
    project.write("pyproject.toml", '[project]\nrequires-python = ">=3.13"\n')
    adopt(hub, {"t": target, "u": target | {"check": 'test "$FROM_SETUP" = yes'}})

    run = hub.pull_request(change(project, SOUND + "sink++;"))

    assert run.results == {"plan": "success", "fuzz": "success", "gate": "success"}, run.log
    assert [(leg["name"], leg["verdict"]) for leg in run.report["targets"]] == [
        ("t", "pass"),
        ("u", "pass"),
    ]
    assert all(leg["executions"] > 0 for leg in run.report["targets"])
    assert "2 targets passed" in run.summary
    assert "cold start" in run.summary
    assert [name for name in run.artifacts if "@" in name and "plan" not in name] == [
        "fuzz-leg@t+1"
    ]
    assert [cache["key"].partition("@")[0] for cache in hub.caches] == ["fuzz-build"]
    assert re.findall(r"Set up Python (\S+)", run.log) == ["3.12", "3.13", "3.12"]


def test_a_change_that_adds_a_bug_is_red_with_its_reproducer(hub, project):
    base = adopt(hub, {"t": c_target(project, SOUND)})

    run = hub.pull_request(change(project, LOUD_BUG))

    assert run.results == {"plan": "success", "fuzz": "failure", "gate": "failure"}, run.log
    (finding,) = run.report["findings"]
    assert (finding["status"], run.report["base"]["commit"]) == ("new", base)
    (error,) = run.commands("error")
    assert error["kvPairs"]["file"] == "src/t.c"
    project.git("switch", "-q", "change")
    assert "assert(" in project.read("src/t.c").split("\n")[int(error["kvPairs"]["line"]) - 1]
    assert not run.commands("warning", "stop-commands")
    project.run("repro", "t", run.artifacts["fuzz-report"] / finding["input"], expect=1)


def test_a_lost_leg_is_red(hub, project):
    base = adopt(hub, {name: c_target(project, SOUND, name=name) for name in "tu"})

    run = hub.merge_group(change(project, SOUND + "sink++;"), lose="fuzz-leg@u")

    assert run.results == {"plan": "success", "fuzz": "success", "gate": "failure"}, run.log
    assert [leg["verdict"] for leg in run.report["targets"]] == ["pass", "error"]
    assert "its report is missing" in run.summary
    assert run.report["base"]["commit"] == base


def test_a_full_quota_leaves_a_clean_change_green(hub, project):
    adopt(hub, {"t": c_target(project, SOUND)})

    run = hub.pull_request(change(project, SOUND + "sink++;"), full=True)

    assert run.results == {"plan": "success", "fuzz": "success", "gate": "success"}, run.log
    assert not run.artifacts
    assert "1 target passed" in run.summary and "quota" in run.summary


def test_targets_take_turns_in_a_small_budget(hub, project):
    build = "\n".join(c_target(project, SOUND, name=name)["build"] for name in "tu")
    target = {"engine": "libfuzzer", "build": build}
    adopt(hub, {"t": target, "u": target}, nightly={"minutes": 1}, storage_mb=400)
    hub.github.read_only = False

    first = hub.night(job="storage")

    assert set(first.results.values()) == {"success"}, first.log
    assert "storage" in first.results and "later night" in first.summary
    assert not any(name.startswith("fuzz-shard@") for name in first.artifacts)
    (ran,) = (leg["name"] for leg in first.report["targets"])
    assert list(corpus_inputs(first.artifacts["fuzz-corpus@shared+builds"] / "corpus.zip", ran))

    second = hub.night(job="plan")

    assert re.findall(r"(\w): 1 s; ", second.log) == [*{"t", "u"} - {ran}], second.log


def test_a_change_runs_only_the_legs_that_it_can_reach(hub, project):
    targets = {name: c_target(project, SOUND, name=name) for name in "tu"}
    adopt(hub, targets, gate={"targets": "affected"})
    project.git("switch", "-qc", "words")
    project.write("README.md", "Read me.\n")
    project.commit()
    project.git("switch", "-q", "main")

    words = hub.pull_request("words")

    assert words.results == {"plan": "success", "gate": "success"}, words.log
    assert [leg["verdict"] for leg in words.report["targets"]] == ["unaffected"] * 2
    assert "affects no target" in words.summary

    push = hub.push(project.git("rev-parse", "main~"))
    assert [leg["verdict"] for leg in push.report["targets"]] == ["pass"] * 2, push.log

    code = hub.pull_request(change(project, SOUND + "sink++;"))

    assert code.results == {"plan": "success", "fuzz": "success", "gate": "success"}, code.log
    assert [leg["verdict"] for leg in code.report["targets"]] == ["pass", "unaffected"]
    assert "fuzz-leg@u" not in code.artifacts
    assert "it reads src/t.c" in code.summary
    saved_by = [cache["ref"] for cache in hub.caches if cache["key"].startswith("fuzz-reads@")]
    assert saved_by == ["refs/heads/main"]


def test_a_night_that_is_run_again_reads_its_own_reports(hub, project):
    adopt(hub, {"t": c_target(project, SOUND)})
    hub.github.read_only = False
    Tracker(hub.github, hub.origin)
    hub.night(job="fuzz")

    run = hub.night(again=True)

    assert set(run.results.values()) == {"success"}, run.log
    folders = ("fuzz-report@attempt2", "fuzz-leg@t@1@attempt2")
    merged, own = (
        json.loads(next(run.artifacts[f].rglob("report.json")).read_text()) for f in folders
    )
    assert merged["targets"][0]["executions"] == own["targets"][0]["executions"]


def test_an_old_bug_is_green_and_the_nights_verify_it_and_keep_their_corpus(hub, project):
    before = adopt(hub, {"t": c_target(project, SOUND + BUG, shards=2)})
    project.commit("Something else")

    push = hub.push(before)

    assert push.results == {"plan": "success", "fuzz": "success", "gate": "success"}, push.log
    titles = [notice["kvPairs"]["title"] for notice in push.commands("notice")]
    assert any(title.startswith("preexisting") for title in titles), push.log

    hub.github.read_only = False
    tracker = Tracker(hub.github, hub.origin)
    first = hub.night()

    assert (first.results["fuzz"], first.results["corpus"]) == ("failure", "success"), first.log
    (finding,) = first.report["findings"]
    assert finding["id"] == push.report["findings"][0]["id"]
    assert first.results["bot"] == "success", first.log
    assert any(finding["id"] in issue.body for issue in tracker.items)
    assert {occurrence["found_by"] for occurrence in finding["occurrences"]} == {"candidate"}
    shards = [first.artifacts[f"fuzz-leg@t@{n}"] / f"t@{n}/report.json" for n in (1, 2)]
    assert len({json.loads(shard.read_text())["targets"][0]["seed"] for shard in shards}) == 2
    saved = list(corpus_inputs(first.artifacts["fuzz-corpus@t"] / "corpus.zip", "t"))
    assert saved

    project.catalog({"t": c_target(project, SOUND)}, defaults=QUICK | {"deep_seconds": 3600})
    project.commit("Fix it")
    hub.artifacts.downloads.clear()
    second = hub.night("workflow_dispatch", {"seconds": "1"}, job="report")

    assert set(second.results.values()) == {"success"}, second.log
    assert second.report["targets"][0]["corpus_at_start"] == len(saved)
    assert len(hub.artifacts.downloads) == 1, "only the candidates; the corpus was in the cache"
    assert "cold start" in first.summary
    assert "cold start" not in second.summary
