"""`fuzzgate report`, over the folders of real runs."""

import json
import shutil

import pytest

from fuzzgate.github.annotations import Annotation, within_limits
from support.harnesses import c_target
from support.project import Project

pytestmark = [pytest.mark.needs("clang"), pytest.mark.xdist_group("report")]


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """`legs/ok` passes; `legs/bad-1` and `legs/bad-2` are two shards that find one bug."""
    project = Project(tmp_path_factory.mktemp("ran") / "project")
    bad = c_target(project, "if (size > 8) abort();", name="bad", sanitizers="none", shards=2)
    project.catalog({"ok": c_target(project, "sink = size;", name="ok"), "bad": bad})
    project.write("corpus/bad/long", b"123456789")
    project.commit()
    project.run("replay", "ok", "--out", "legs/ok", expect=0)
    project.run("replay", "bad", "--out", "legs/bad-1", expect=1)
    shutil.copytree(project.root / "legs/bad-1", project.root / "legs/bad-2")
    return project


@pytest.fixture
def project(ran, tmp_path):
    shutil.copytree(ran.root, tmp_path / "copy", ignore=shutil.ignore_patterns(".fuzzgate"))
    return Project(tmp_path / "copy")


def rewrite(project, folder, change):
    report = json.loads(project.read(f"{folder}/report.json"))
    change(report)
    project.write(f"{folder}/report.json", json.dumps(report))


def test_one_bug_of_two_shards_is_one_finding_with_all_its_evidence(project):
    result = project.run("report", "legs", "--nightly", expect=1)
    assert [leg["verdict"] for leg in result.report["targets"]] == ["pass", "fail"]
    inputs = [occurrence["input"] for occurrence in result.finding["occurrences"]]
    assert len({*inputs}) == 2
    assert all((result.out / name).stat().st_size == 9 for name in inputs)
    project.run(*result.finding["occurrences"][0]["command"].split()[1:], expect=1)


def test_an_input_that_passes_alone_gets_a_reason_and_no_command_in_any_output(project):
    rewrite(project, "legs/bad-1", lambda r: r["findings"][0]["occurrences"][0].update(command=""))
    env = {"GITHUB_ACTIONS": "true"}
    result = project.run("report", "legs/bad-1", "--target", "bad", expect=1, env=env)
    files = map(result.text, ["summary.md", "report.html", "junit.xml", "findings.sarif"])
    terminal, _, annotations = result.stdout.partition("::error")
    for text in (terminal, annotations, *files):
        assert "fuzzgate repro" not in text
        assert "The input alone does not show this failure" in text


def test_a_missing_leg_is_an_error_unless_it_is_not_asked_for(project):
    assert "its report is missing" in project.run("report", "legs/ok", expect=3).stdout
    project.run("report", "legs/ok", "--target", "ok", expect=0)


def test_a_missing_shard_is_named_and_a_finding_outranks_it(project):
    result = project.run("report", "legs/ok", "legs/bad-1", "--nightly", expect=1)
    assert "1 of 2 shards" in result.report["targets"][1]["error"]


@pytest.mark.parametrize("ending", ["failure", "cancelled", "skipped", ""])
def test_a_job_that_did_not_succeed_is_red_whatever_its_report_says(project, ending):
    project.run("report", "legs/ok", "--target", "ok", "--job", f"fuzz={ending}", expect=3)


@pytest.mark.parametrize("content", [b"", b'{"schema": 1', b'{"schema": 9}', None])
def test_an_unreadable_report_is_an_error_and_its_inputs_are_kept(project, content):
    (project.root / "legs/bad-1/report.json").unlink()
    if content is not None:
        project.write("legs/bad-1/report.json", content)
    result = project.run("report", "legs/ok", "legs/bad-1", "--target", "ok", expect=3)
    assert result.report["errors"]
    assert [file.read_bytes() for file in result.out.glob("findings/unjudged/*")] == [b"123456789"]


@pytest.mark.parametrize(
    ("attempts", "code"),
    [
        ({"": "error", "@attempt2": "pass"}, 0),
        ({"@attempt9": "pass", "@attempt10": "error"}, 3),
        ({"": "fail", "@attempt2": "pass"}, 1),
        ({"": "fail without a base", "@attempt2": "pass"}, 0),
    ],
)
def test_a_jobs_last_attempt_counts_but_does_not_clear_a_bug(project, attempts, code):
    for attempt, outcome in attempts.items():
        verdict, _, problem = outcome.partition(" ")
        changes = {"verdict": verdict, "base": {"ref": "main", "problem": problem}}
        shutil.copytree(project.root / "legs/ok", project.root / f"run/ok{attempt}")
        rewrite(project, f"run/ok{attempt}", lambda report, changes=changes: report.update(changes))
    project.run("report", "run", "--target", "ok", expect=code)


def test_two_attempts_of_one_shard_do_not_stand_in_for_another(project):
    (project.root / "legs/bad-2").rename(project.root / "legs/bad-1@attempt2")
    result = project.run("report", "legs", "--nightly", expect=1)
    assert "1 of 2 shards" in result.report["targets"][1]["error"]


def test_reports_of_two_commits_do_not_pass_as_one(project):
    shutil.copytree(project.root / "legs/ok", project.root / "legs/old")
    rewrite(project, "legs/old", lambda report: report["origin"].update(commit="f" * 40))
    result = project.run("report", "legs/ok", "legs/old", "--target", "ok", expect=3)
    assert "different commits" in result.stdout


def test_evidence_that_links_out_of_its_folder_is_not_copied(project):
    (file,) = (project.root / "legs/bad-1").glob("findings/*/input")
    file.unlink()
    file.symlink_to(project.write("elsewhere", b"not evidence"))
    result = project.run("report", "legs/ok", "legs/bad-1", expect=1)
    assert result.finding["input"] is None
    assert "points outside its folder" in result.stdout


def test_a_reproducer_passes_only_if_it_does_on_every_shard(project):
    for folder, outcome in (("legs/bad-1", "fails"), ("legs/bad-2", "passes")):
        retests = [{"id": "a" * 12, "result": outcome}]
        rewrite(project, folder, lambda r, retests=retests: r["targets"][0].update(retests=retests))
    (retest,) = project.run("report", "legs").report["targets"][1]["retests"]
    assert retest["result"] == "fails"


def test_merging_into_the_folder_that_holds_the_legs_can_be_repeated(project):
    for _ in range(2):
        result = project.run("report", "legs", "--out", "legs", expect=1)
        assert len(result.finding["occurrences"]) == 2


def test_in_a_workflow_a_finding_is_annotated_and_its_text_stays_text(project):
    hostile = "x\n::stop-commands::y\r##[error]z%0A,a=b::"
    rewrite(
        project, "legs/bad-1", lambda r: r["findings"][0].update(title=hostile, message=hostile)
    )
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(project.root / "page.md")}
    result = project.run("report", "legs/ok", "legs/bad-1", env=env, expect=1)
    (command,) = [line for line in result.output.splitlines() if line.lstrip().startswith("::")]
    assert command.startswith("::error file=src/bad.c,line=")
    assert command.split("::")[1].count(",") == 2
    assert "##[" not in result.output
    assert project.read("page.md") == result.text("summary.md")


def test_annotations_stay_within_githubs_limits():
    many = [Annotation("error", "x" * 9000)] * 30 + [Annotation("notice", "n")] * 10
    lines = [str(annotation) for annotation in within_limits(many)]
    assert len(lines) == 20
    assert lines[9].endswith("21 more are in the summary.")
    assert max(map(len, lines)) < 4096


def test_sarif_takes_no_braces_for_a_placeholder(project):
    rewrite(project, "legs/bad-1", lambda r: r["findings"][0].update(title="panic in {closure#0}"))
    run = project.run("report", "legs/bad-1", "--target", "bad", expect=1)
    (result,) = json.loads(run.text("findings.sarif"))["runs"][0]["results"]
    assert result["message"]["text"].startswith("panic in {{closure#0}} ")


def test_a_lost_shard_is_an_infrastructure_error_unless_another_has_its_own(project):
    def is_infrastructure():
        report = project.run("report", "legs/bad-1", "--nightly", "--target", "bad").report
        return report["targets"][0]["infrastructure"]

    assert is_infrastructure()
    rewrite(project, "legs/bad-1", lambda r: r["targets"][0].update(error="check: it is broken"))
    assert not is_infrastructure()
