"""What the author of a red pull request reads, and pastes."""

import random
import re

import pytest

from fuzzgate.model.events import Progressed
from fuzzgate.reports import terminal
from fuzzgate.reports.folder import OutFolder
from fuzzgate.reports.links import Links
from fuzzgate.reports.markdown import summary
from fuzzgate.system.files import sha256
from support.harnesses import python_target
from support.project import Project

pytestmark = pytest.mark.xdist_group("red summary")

BUG = "if data[:1] == b'`':\n    raise KeyError(len(data))"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("red") / "my project")
    project.catalog({"t": python_target(project, "pass")})
    project.commit()
    python_target(project, BUG)
    return project


@pytest.fixture(scope="module")
def red(project):
    project.write("../found", b"`and more")
    return project.run("triage", "t", "../found", "--base", "HEAD", expect=1)


def command_in(markdown):
    (command,) = re.findall(r"```sh\n(.*?)\n```", markdown, re.DOTALL)
    return command


def summary_with_input(red, data):
    report = OutFolder(red.out).read()
    report.origin.run_url = "https://example.invalid/run"
    report.findings[0].occurrences[0].sha256 = sha256(data)
    return summary(
        report, lambda _: data, Links("https://hub.invalid/o/r", "", "https://run.invalid")
    )


def test_the_terminal_begins_with_the_answer_and_has_no_stage_lines(red):
    assert red.stdout.startswith("FAIL: found 1 bug that blocks this change.\n\nnew bug: KeyError")
    assert "  > 3 |         raise KeyError(len(data))\n" in red.stdout
    assert "Input to t: b'`', 1 byte (shrunk from 9)\n" in red.stdout
    assert "t: triage" not in red.output


def test_the_summary_tells_what_fails_why_it_blocks_and_what_to_do_in_that_order(red):
    page = red.text("summary.md")
    parts = [
        "Found 1 bug that blocks this change.",
        "New bug: `KeyError in parse` at `t_lib.py:3`",
        "> 3 |         raise KeyError(len(data))",
        "**Why it blocks:** the code before this change does not fail in this way",
        "The input has 1 byte (shrunk from 9):\n\n```python\nb'`'\n```",
        "fuzzgate repro t --base64 YA==",
        "What to do next",
        "Add --debug to stop there in a debugger.",
        "### Targets",
    ]
    places = [page.index(part) for part in parts]
    assert places == sorted(places)
    for text in (page, red.stdout, red.text("report.html")):
        assert not re.search(r"the base|minimal, from|\(other\)|coverage \d", text)


def test_a_large_input_that_repeats_itself_still_fits_in_the_command(project, red):
    page = summary_with_input(red, b"`" * 300_000)
    pasted = project.run("-ec", command_in(page), program=["sh"], expect=1)
    assert "KeyError: 300000" in pasted.stdout
    assert len(command_in(page)) < 1000


def test_any_other_large_input_is_taken_from_the_artifact(red):
    page = summary_with_input(red, random.Random(1).randbytes(5000))
    assert "(https://run.invalid#artifacts) as `fuzz-out/`. Run this" in page
    assert command_in(page) == f"fuzzgate repro t fuzz-out/{red.finding['input']}"
    assert f"(https://hub.invalid/o/r/blob/{red.report['origin']['commit']}/t_lib.py#L3)" in page


def test_bytes_that_the_report_does_not_vouch_for_are_not_shown(red):
    page = summary(OutFolder(red.out).read(), lambda name: b"other" * name.endswith("input"))
    assert "b'other'" not in page and "--base64" not in page


def test_a_broken_harness_shows_its_error_and_a_workflows_log_keeps_the_stages(tmp_path):
    broken = Project(tmp_path)
    broken.catalog({"t": python_target(broken, "pass", before="import renamed_module")})
    result = broken.smoke(expect=3, env={"GITHUB_ACTIONS": "true"})
    stages, _, answer = result.stdout.partition("::endgroup::\n")
    assert stages.startswith("::group::") and "t: check failed: " in stages
    assert answer.startswith("ERROR: 1 target could not be fully tested.")
    assert "No module named 'renamed_module'" in result.text("summary.md").split("### Targets")[0]
    assert command_in(result.text("summary.md")) == "fuzzgate smoke t"


def test_a_long_run_in_a_pipe_shows_life_on_standard_error(monkeypatch, capsys):
    show = terminal.Terminal()
    for second in (0, 10, 31, 40):
        with monkeypatch.context() as patched:
            patched.setattr(terminal.time, "monotonic", lambda second=second: second)
            show(Progressed("t", 60 - second, 1000 * second, 1000, 5))
    assert capsys.readouterr() == ("", "t: fuzzing: 31,000 inputs tried, 29 s left\n")


def test_the_verdict_is_the_last_line_of_repro(project, red):
    shown = project.run("repro", "t", "--base64", "YA==", expect=1)
    assert shown.stdout.endswith(f"[{red.finding['id']}]\n") and "--debug" in shown.stderr


def test_a_night_has_no_change_to_merge(red):
    report = OutFolder(red.out).read()
    assert "Must the change merge" in summary(report)
    assert "Must the change merge" not in summary(report.model_copy(update={"run": "deep"}))


def test_a_leg_with_a_bug_and_an_error_says_the_error_once_and_has_reached_the_bug(tmp_path):
    project = Project(tmp_path)
    project.catalog(
        {"t": python_target(project, "pass"), "u": python_target(project, "pass", name="u")}
    )
    # With no branch at all, Atheris fuzzes blind, which is an error.
    project.edit("fuzz/t.py", "if data is not None:", "with memoryview(data):")
    project.edit("fuzz/t.py", "@atheris.instrument_func\n", "")
    project.commit()
    python_target(project, "data[0]")
    project.git("checkout", "fuzz/t.py")
    result = project.smoke("--base", "HEAD", expect=1)
    assert result.stdout.count("fuzzed blind") == 1
    assert "ran 1 of 1 changed line" in result.stdout and "Never reached" not in result.stdout
