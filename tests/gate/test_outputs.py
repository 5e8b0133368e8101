"""What a run leaves in `--out` and gives as its exit code, when its outputs are in trouble."""

import errno
import os

import pytest

from fuzzgate.model.errors import UsageError
from fuzzgate.reports import html
from fuzzgate.reports.folder import OutFolder
from fuzzgate.system.files import make_ignored_folder
from fuzzgate.system.locks import folder_lock
from support.commands import command_target
from support.project import FUZZGATE
from support.waiting import wait_for

REPORTS = {"report.json", "report.html", "summary.md", "junit.xml", "findings.sarif"}
CRASH = "kill -SEGV $$"


def reports_in(folder):
    return {file.name for file in folder.iterdir()} & REPORTS


def redirected(redirection):
    return ["bash", "-c", f'exec "$@" {redirection}', "-", *FUZZGATE]


def test_a_run_that_never_begins_removes_a_pass_but_keeps_failures(project):
    command_target(project, CRASH)
    assert reports_in(project.run("check", expect=0).out) == REPORTS
    assert not reports_in(project.run("smoke", "mistyped", expect=2).out)
    project.run("triage", "t", "a.sh", "--no-minimize", expect=1)
    assert project.run("smoke", "mistyped", expect=2).report["verdict"] == "fail"


def test_a_pass_that_cannot_be_written_whole_is_not_left_in_part(project, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    command_target(project, "true")
    folder = OutFolder(project.run("check", expect=0).out)
    monkeypatch.setattr(html, "page", no_room)
    with pytest.raises(OSError, match="No space"):
        folder.write(folder.read())
    assert not reports_in(folder.path)


def test_a_folder_that_was_left_empty_still_comes_to_ignore_itself(tmp_path):
    make_ignored_folder(tmp_path)
    assert (tmp_path / ".gitignore").read_text() == "*\n"


def test_a_second_run_is_refused_until_the_first_is_gone(project, tmp_path):
    waiting = tmp_path / "waiting"
    command_target(project, "true", check=f'[ -e "{waiting}" ] || (touch "{waiting}"; sleep 300)')
    first = project.start("check")
    wait_for(waiting.exists)
    refused = project.run("check", expect=2)
    assert "another run is writing to fuzz-out" in refused.stderr
    assert "did not finish" in refused.report["errors"][0]
    first.kill()
    project.finish(first)
    project.run("check", expect=0)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_does_not_keep_its_parents_lock(tmp_path):
    (started, starting), (ended, ending) = os.pipe(), os.pipe()
    with folder_lock(tmp_path, UsageError()):
        if not (child := os.fork()):
            os.write(starting, b".")
            os._exit(len(os.read(ended, 1)))
        os.read(started, 1)
        with pytest.raises(UsageError), folder_lock(tmp_path, UsageError()):
            pass
    try:
        with folder_lock(tmp_path, UsageError("the fork has it")):
            pass
    finally:
        os.write(ending, b".")
        os.waitpid(child, 0)
        for fd in (started, starting, ended, ending):
            os.close(fd)


@pytest.mark.parametrize(("script", "code"), [("true", 0), (CRASH, 1)])
def test_a_reader_that_has_left_changes_no_verdict(project, script, code):
    command_target(project, script, triage_seconds=5)
    run = project.start("replay", "--verbose")
    run.stdout.close()
    run.stderr.close()
    assert run.wait() == code
    assert OutFolder(project.root / "fuzz-out").read().verdict.exit_code == code


def test_output_that_is_lost_is_an_error_but_none_that_is_unwanted(project):
    command_target(project, "true")
    lost = project.run("matrix", expect=3, program=redirected("> /dev/full"))
    assert "standard output could not be written: No space left" in lost.stderr
    project.run("check", expect=0, program=redirected(">&- 2> /dev/full"))


def test_triage_says_fail_for_an_old_bug_and_names_an_idle_key(project):
    command_target(project, CRASH, malloc_limit_mb=64)
    base = project.commit()
    result = project.run("triage", "t", "a.sh", "--base", base, "--no-minimize", expect=1)
    assert result.stdout.startswith("FAIL: an input fails, although no bug blocks this change.")
    assert "PASS" not in result.stdout
    assert (result.report["verdict"], result.finding["blocks"]) == ("fail", False)
    assert "`malloc_limit_mb` has no effect with the engine command" in result.stdout
