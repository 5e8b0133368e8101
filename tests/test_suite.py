"""The suite's own rules: the unit tier, the time limit, and forked commands."""

import os
import signal
import sys
from contextlib import suppress

import psutil
import pytest

from support.commands import command_target
from support.fork_server import server_for
from support.project import ROOT
from support.waiting import wait_for

PLUGINS = ["-p", "support.unit_tier", "-p", "support.leftovers"]


@pytest.fixture
def run_pytest(project):
    def run(tests, *options, expect):
        project.write("test_it.py", tests)
        env = {"PYTHONPATH": str(ROOT / "tests")}
        program = [sys.executable, "-m", "pytest", *PLUGINS, "--basetemp=temporary"]
        return project.run(*options, program=program, env=env, expect=expect).stdout

    return run


def test_the_unit_tier_starts_only_git_and_hides_no_failure(project, run_pytest):
    tests = """
        import contextlib, subprocess, pytest

        def test_git():
            subprocess.run(["git", "status"], check=True)

        def test_another_program():
            subprocess.run(["touch", "started"])

        def test_that_swallows_the_stop():
            with contextlib.suppress(BaseException):
                subprocess.run(["touch", "started"])

        @pytest.mark.needs("clang")
        def test_toolchain():
            open("started", "w")

        def test_wrong():
            assert False
    """
    assert "1 failed, 1 passed" in (said := run_pytest(tests, "--unit", expect=1))
    assert "3 not unit" in said
    assert not (project.root / "started").exists()


def test_a_test_that_runs_out_of_time_leaves_no_process(project, run_pytest):
    tests = """
        import signal, subprocess, time

        def test_stuck():
            subprocess.run("setsid sleep 600 > /dev/null 2>&1 & echo $! > pid", shell=True)
            signal.setitimer(signal.ITIMER_REAL, 0.2)  # Its time is up.
            time.sleep(600)
    """
    assert "Timeout" in run_pytest(tests, "--timeout=600", "-n", "1", expect=1)
    with suppress(psutil.NoSuchProcess):
        assert psutil.Process(int(project.read("pid"))).status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("arguments", [["--help"], ["matrix"], ["repro", "no \xe9", "input"]])
def test_a_forked_command_says_what_a_new_process_says(project, arguments):
    command_target(project, "true")
    assert server_for(os.environ) and not server_for(os.environ | {"PYTHONPATH": "elsewhere"})
    assert project.run(*arguments) == project.finish(project.start(*arguments))


def test_a_forked_command_ends_with_its_test(project):
    def time_is_up(*_):
        raise TimeoutError

    command_target(project, "true", build="echo $$ > $PID; kill -USR1 $TEST; exec sleep 600")
    env = {"PID": str(project.root.parent / "pid"), "TEST": str(os.getpid())}
    previous = signal.signal(signal.SIGUSR1, time_is_up)
    try:
        with pytest.raises(TimeoutError):
            project.run("check", env=env)
    finally:
        signal.signal(signal.SIGUSR1, previous)
    wait_for(lambda: not psutil.pid_exists(int(project.read("../pid"))))
