"""The budget's way from the plan through the legs to the report, and back to the next plan."""

import json
from datetime import UTC, datetime

import pytest

from fuzzgate import cli
from fuzzgate.model.report import LegReport, Report
from fuzzgate.store import read_sets
from fuzzgate.store.read_sets import ReadSet
from fuzzgate.system.machine import jobs_within
from support.fake_artifacts import FakeArtifacts
from support.fake_github import SPEC, FakeGitHub

COMMAND = {"engine": "command", "commands": ["true"]}


def built(*names, build=None):
    return {name: {"engine": "libfuzzer", "build": build or f"make {name}"} for name in names}


@pytest.fixture
def step(project, monkeypatch, tmp_path):
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("GITHUB_OUTPUT", str(file := tmp_path / "output"))
    monkeypatch.setenv("GITHUB_RUN_NUMBER", "0")

    def run(*arguments, expect=0):
        file.write_text("")
        assert cli.run(arguments) == expect
        return dict(line.split("=", 1) for line in file.read_text().splitlines())

    return run


def plan(step):
    return step("matrix", "--nightly", "--budget", "--share-builds")


def entries(outputs, matrix="matrix"):
    return json.loads(outputs[matrix])["include"]


def upload(project, *legs, run="deep", folder=None, verdict="pass"):
    targets = [LegReport(name=leg, target=leg, verdict=verdict, coverage=9) for leg in legs]
    report = Report(verdict=verdict, run=run, started=datetime.now(UTC), targets=targets)
    project.write(f"{folder or f'.fuzzgate/inbox/{legs[0]}'}/report.json", report.model_dump_json())


def merged(project):
    return json.loads(project.read("fuzz-out/report.json"))


def test_a_target_that_waits_is_neither_missing_nor_run_and_comes_next(project, step):
    project.catalog(built("a", "b"), nightly={"minutes": 15})
    first = plan(step)
    assert [(job["legs"], job["shares"]) for job in entries(first)] == [("a", "a=350")]
    report = ["report", ".fuzzgate/inbox", "--nightly", "--allotment", first["allotment"]]
    step(*report, expect=3)
    assert [leg["name"] for leg in merged(project)["targets"] if leg["error"]] == ["a"]

    upload(project, "a")
    step(*report, "--job", "fuzz=success")

    assert [leg["name"] for leg in merged(project)["targets"]] == ["a"]
    assert "leaves it for a later night (b)" in project.read("fuzz-out/summary.md")
    assert step("ci", "history") == {"any": "true"}
    assert [job["legs"] for job in entries(plan(step))] == ["b"]


def test_only_the_leg_that_reads_a_changed_file_counts_as_changed(project, step):
    project.catalog(built("a", "b", "unlisted"), nightly={"minutes": 90})
    for name in "ab":
        project.write(f"{name}.c", "int x;")
        read_set = ReadSet(taken=datetime.now(UTC), files=[f"{name}.c"])
        read_sets.save(project.root / ".fuzzgate/reads", name, read_set)
    upload(project, "a", "b", "unlisted", folder="fuzz-out")
    project.write(".gitignore", ".fuzzgate\nfuzz-out\n")
    project.commit()
    step("ci", "history")

    def changed(path):
        project.write(path, "int y;")
        project.commit()
        reasons = json.loads(plan(step)["allotment"])["reasons"]
        return {leg for leg, reason in reasons.items() if "changed" in reason}

    assert changed("README.md") == changed("corpus/a/seed") == set()
    assert changed("b.c") == {"b", "unlisted"}


@pytest.mark.parametrize("content", [b"{", b'{"version": 2}', b'{"saved": "2001-01-01T00:00:00Z"}'])
def test_a_history_that_cannot_be_used_costs_no_night(project, step, content):
    project.catalog(built("a"), nightly={"minutes": 15})
    project.write(".fuzzgate/history/history.json", content)
    assert "no earlier night is known" in plan(step)["allotment"]


def test_without_the_key_or_the_flag_a_night_is_whole(project, step, monkeypatch, capsys):
    monkeypatch.setenv("GITHUB_EVENT_NAME", "schedule")
    project.catalog(built("a", "b"), nightly={"minutes": 15})
    without_flag = step("matrix", "--nightly")
    assert "older than `nightly.minutes`" in capsys.readouterr().err
    project.catalog(built("a", "b"))
    for outputs in (without_flag, plan(step)):
        assert [(job["legs"], job["shares"]) for job in entries(outputs)] == [("a", ""), ("b", "")]
        assert "allotment" not in outputs
    assert step("ci", "history") == {"any": "false"}
    step("matrix", "--budget", expect=2)


def test_a_shared_corpus_is_saved_with_the_targets_that_wait(project, step):
    project.catalog(built("a", "b", "c", build="make"), nightly={"minutes": 15})
    (corpus,) = entries(plan(step), "corpora")
    assert (corpus["legs"], corpus["fuzzed"]) == ("a b c", "a")


@pytest.mark.needs(SPEC)
def test_a_waiting_corpus_is_renewed_before_it_expires(project, step, monkeypatch, tmp_path):
    project.catalog(built("a", "old", "fresh", "moved", "never"), nightly={"minutes": 20})
    upload(project, "moved", folder="fuzz-out")
    step("ci", "history")
    with FakeGitHub() as github:
        for name, value in github.env.items():
            monkeypatch.setenv(name, value)
        artifacts = FakeArtifacts(github, tmp_path / "artifacts")
        for group, days in {"old": 84, "fresh": 82, "shared+builds": 1}.items():
            artifacts.add(f"fuzz-corpus@{group}", {}, days_old=days)
        corpora = {job["group"]: job["fuzzed"] for job in entries(plan(step), "corpora")}
    assert corpora == {"a": "a", "old": "", "moved": ""}


def test_deep_gives_each_leg_its_share_one_after_another(project):
    project.catalog({"t": COMMAND, "u": COMMAND})
    project.write("corpus/t/seed", "x")
    project.write("corpus/u/seed", "x")
    result = project.run("deep", "t", "u", env={"FUZZGATE_SHARES": "t=1 u=2"}, expect=0)
    assert [leg["verdict"] for leg in result.report["targets"]] == ["pass", "pass"]
    seconds = [leg["fuzz_seconds"] for leg in result.report["targets"]]
    assert seconds[0] >= 0.9 and seconds[1] >= 1.9
    assert result.report["seconds"] >= sum(seconds)
    assert "t=0 is not LEG=SECONDS" in project.run("deep", "--share", "t=0", expect=2).output


def test_a_bare_deep_keeps_to_the_budget_and_remembers_the_run(project, step, monkeypatch):
    project.catalog({"t": COMMAND, "u": COMMAND | {"deep_seconds": 400}}, nightly={"minutes": 20})
    given = []

    def run_plan(name, targets, options, plan):
        given.append(options.shares)
        legs = [LegReport(name=leg, target=leg) for leg in "tu"]
        return Report(verdict="pass", run=name, started=datetime.now(UTC), targets=legs)

    monkeypatch.setattr("fuzzgate.cli.gate.run_plan", run_plan)
    for arguments in ([], ["t"], ["--seconds", "5"]):
        step("deep", *arguments)
    assert given == [{"t": 800, "u": 400}, {}, {}]
    assert json.loads(project.read(".fuzzgate/history/history.json"))["nights"] == 1


def gate_without_uploads(step, fuzz="success", legs="a", expect=0):
    matrix = json.dumps({"include": [{"legs": legs}] if legs else []})
    jobs = ["--job", "plan=success", "--job", f"fuzz={fuzz}"]
    step("report", ".fuzzgate/inbox", *jobs, "--unsent", matrix, expect=expect)


def test_a_gate_that_passed_stays_green_when_its_uploads_are_refused(project, step):
    project.catalog(built("a", "b"))
    gate_without_uploads(step)
    assert [leg["verdict"] for leg in merged(project)["targets"]] == ["pass", "unaffected"]
    assert "quota" in merged(project)["notices"][0]
    gate_without_uploads(step, fuzz="skipped", legs="")


@pytest.mark.parametrize("fuzz", ["failure", "cancelled", "skipped"])
def test_refused_uploads_excuse_no_job_that_did_not_pass(project, step, fuzz):
    project.catalog(built("a"))
    gate_without_uploads(step, fuzz, expect=3)


def test_nor_a_second_attempt_nor_a_gate_that_needs_the_changes_coverage(
    project, step, monkeypatch
):
    project.catalog(built("a"), gate={"min_changed_lines": 50})
    gate_without_uploads(step, expect=3)
    gate_without_uploads(step, fuzz="skipped", legs="", expect=3)
    project.catalog(built("a"))
    monkeypatch.setenv("GITHUB_RUN_ATTEMPT", "2")
    gate_without_uploads(step, expect=3)


def test_a_job_succeeds_only_with_a_report_that_passes_all_its_legs(project, step):
    project.catalog(built("a", "b"))
    step("ci", "passed", expect=3)
    upload(project, "a", run="smoke", folder="fuzz-out")
    step("ci", "passed", expect=3)
    step("ci", "passed", "--leg", "a")
    upload(project, "a", run="smoke", folder="fuzz-out", verdict="error")
    step("ci", "passed", "--leg", "a", expect=3)


@pytest.mark.parametrize(
    ("cores", "free_mb", "jobs"), [(4, 14_500, 4), (2, 6_800, 2), (64, 14_500, 6), (8, 3_000, 1)]
)
def test_a_github_runner_fuzzes_on_all_its_cores(cores, free_mb, jobs):
    assert jobs_within(cores, free_mb, job_mb=4096) == jobs
