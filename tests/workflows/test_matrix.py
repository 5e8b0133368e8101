import json
from collections import Counter

import pytest

from fuzzgate import cli
from support.harnesses import c_target

TARGET = {"engine": "libfuzzer", "build": "true"}


@pytest.fixture
def outputs(project, monkeypatch, tmp_path):
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("GITHUB_OUTPUT", str(tmp_path / "output"))

    def plan(targets, *arguments):
        project.catalog(targets)
        assert cli.run(["matrix", *arguments]) == 0
        lines = (line.split("=", 1) for line in (tmp_path / "output").read_text().splitlines())
        return {name: json.loads(value)["include"] for name, value in lines}

    return plan


def many(count, **keys):
    return {f"t{number}": TARGET | keys for number in range(count)}


def test_up_to_the_limit_each_leg_has_a_job(outputs):
    jobs = outputs(many(128, sanitizers=["address", "undefined"]))["matrix"]
    assert len(jobs) == 256
    assert all(job["job"] == job["legs"] and job["group"] == job["target"] for job in jobs)


def test_past_the_limit_targets_share_jobs_and_keep_their_group(outputs):
    def groups(count):
        jobs = outputs(many(count))["matrix"]
        assert len(jobs) <= 256
        assert sum(len(job["legs"].split()) for job in jobs) == count
        return {leg: job["group"] for job in jobs for leg in job["legs"].split()}

    assert groups(257).items() < groups(700).items()


def test_shards_have_distinct_seeds_and_one_corpus_job_for_each_target(outputs):
    resting = {"quarantine": {"reason": "r", "exit": "e"}, "shards": 5}
    targets = {
        "a": TARGET | {"shards": 3, "sanitizers": ["address", "none"]},
        "q": TARGET | resting,
    }
    plan = outputs(targets, "--nightly")
    assert Counter(job["job"] for job in plan["matrix"]) == {"a-address": 3, "a-none": 3, "q": 1}
    assert len({job["seed"] for job in plan["matrix"]}) == 7
    assert [job["legs"] for job in plan["corpora"]] == ["a-address a-none", "q"]


def test_too_many_shards_are_cut_to_the_limit(outputs):
    jobs = outputs(many(3, shards=200) | {"few": TARGET | {"shards": 2}}, "--nightly")["matrix"]
    assert Counter(job["job"] for job in jobs) == {"t0": 84, "t1": 84, "t2": 84, "few": 2}


def test_legs_with_one_build_share_a_job_and_a_corpus(outputs):
    both = TARGET | {"sanitizers": ["address", "none"]}
    targets = {"a": both, "b": TARGET, "own": TARGET | {"build": "make"}, "c": TARGET}
    jobs = outputs(targets, "--share-builds")["matrix"]
    assert [(job["job"], job["legs"], job["group"]) for job in jobs] == [
        ("a-address+2", "a-address b c", "shared+builds"),
        ("a-none", "a-none", "shared+builds"),
        ("own", "own", "own"),
    ]
    assert len({job["build"] for job in jobs}) == 3
    (alone,) = outputs(targets, "--share-builds", "c")["matrix"]
    assert (alone["group"], alone["build"]) == (jobs[0]["group"], jobs[0]["build"])


def test_a_shared_job_is_split_before_it_gets_long_and_keeps_each_legs_shards(outputs):
    gate = outputs(many(20), "--share-builds")["matrix"]
    assert [job["job"] for job in gate] == ["t0+14", "t15+4"]
    night = outputs(many(5) | {"t1": TARGET | {"shards": 2}}, "--share-builds", "--nightly")
    assert [(job["legs"], job["shard"]) for job in night["matrix"]] == [
        ("t0 t1 t2 t3", 1),
        ("t4", 1),
        ("t1", 2),
    ]
    assert [job["legs"] for job in night["corpora"]] == ["t0 t1 t2 t3 t4"]


@pytest.mark.needs("clang")
def test_a_night_that_would_outlast_its_job_is_cut_short(project):
    project.catalog({"t": c_target(project, "sink = size;", timeout=1, triage_seconds=5)})
    leg = project.run("deep", "--within", 8, "--jobs", 1, expect=0).leg
    assert leg["executions"] > 0
    assert any("fuzzing was cut to 1 s" in notice for notice in leg["notices"])
