"""Stops and kills in the middle of a run."""

import signal

import psutil
import pytest

from support.harnesses import c_target, python_target
from support.waiting import wait_for

needs_clang = pytest.mark.needs("clang")


def running_in(project):
    return [
        found
        for found in psutil.process_iter(["environ", "name"])
        if (found.info["environ"] or {}).get("SRC") == str(project.root)
    ]


def saved_inputs(project):
    return list(project.root.glob("fuzz-out/findings/*/input"))


@needs_clang
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_leaves_no_process_and_a_report_with_what_was_found(project, number):
    daemon = "if (!fork()) { setsid(); signal(SIGTERM, SIG_IGN); sleep(600); _exit(0); }"
    stubborn = f"static int forked;\nif (!forked++) {{ {daemon} }}\nsignal(SIGTERM, SIG_IGN);"
    targets = {"py": python_target(project, "assert not data", name="py")}
    project.catalog({**targets, "t": c_target(project, stubborn)})
    run = project.start("smoke", "--seconds", 600, "--jobs", 2)
    wait_for(lambda: saved_inputs(project))
    wait_for(lambda: sum(found.info["name"] == "t" for found in running_in(project)) >= 2)

    run.send_signal(number)
    result = project.finish(run, expect=3)

    assert running_in(project) == []
    assert (result.report["interrupted"], result.report["verdict"]) == (True, "error")
    assert "interrupted" in result.text("summary.md")
    assert result.input_of(result.finding) != b""


def test_a_kill_keeps_the_input_and_never_leaves_the_last_green_report(project):
    project.catalog({"t": python_target(project, "assert not data")})
    project.run("check", expect=0)
    run = project.start("smoke", "--seconds", 5)
    (saved,) = wait_for(lambda: saved_inputs(project))
    run.kill()
    assert project.finish(run, expect=-signal.SIGKILL).report["verdict"] == "error"
    project.run("repro", "t", saved, expect=1)
    project.smoke(expect=1)
    wait_for(lambda: not running_in(project))
