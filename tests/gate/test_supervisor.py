"""A command that is killed leaves no process, and one that is paused makes up the time."""

import os
import signal
import sys
from contextlib import suppress

import psutil
import pytest

from fuzzgate.system import descendants
from support.builders import at_work
from support.harnesses import c_target
from support.project import FUZZGATE
from support.waiting import wait_for

DAEMON = '(setsid sh -c \'trap "" TERM; touch "$MARK"; exec sleep 600\' &)\nsleep 600'
VICTIMS = {
    "caller": lambda run: run.pid,
    "group": lambda run: -run.pid,
    "command": at_work,
    "supervisor": lambda run: descendants.children_of(run.pid)[0],
}
STOPS_ITSELF = (
    'if (++calls == 1000 && (%s)) { fclose(fopen(getenv("MARK"), "w")); raise(SIGSTOP); }'
)


def family(run):
    found = []
    for pid in descendants.family_of(run.pid):
        with suppress(psutil.NoSuchProcess):
            found.append(psutil.Process(pid))
    return found


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process.cmdline())
    return found


@pytest.mark.parametrize(
    ("victim", "program"),
    [
        *(pytest.param(victim, FUZZGATE, id=victim) for victim in VICTIMS),
        pytest.param("caller", [sys.executable, "-m", "nox", "-s"], id="nox"),
    ],
)
def test_a_kill_ends_a_build_and_its_daemon(project, tmp_path_factory, victim, program):
    project.write("noxfile.py", "import fuzzgate.sessions\nfuzzgate.sessions.register()\n")
    mark = project.root / "started"
    entry = {"engine": "command", "commands": "cat", "build": DAEMON, "env": {"MARK": str(mark)}}
    project.catalog({"t": entry})
    command = "smoke" if program is FUZZGATE else "fuzz_smoke"
    temp = tmp_path_factory.mktemp("temp")
    run = project.start(command, program=["setsid", *program], env={"TMPDIR": str(temp)})
    wait_for(mark.exists)
    assert list(temp.glob("fuzzgate-*"))
    started = family(run)
    assert len(started) >= 5

    os.kill(VICTIMS[victim](run), signal.SIGKILL)

    # The supervisor holds the output open until it is done.
    result = project.finish(run)
    wait_for(lambda: not alive(started), seconds=60)
    assert result.code == (-9 if victim in ("caller", "group") else 137)
    assert result.report["verdict"] == "error"
    assert not list(temp.glob("fuzzgate-*"))


@pytest.mark.alone
@pytest.mark.needs("clang")
def test_a_kill_ends_a_producer_and_its_daemon(project):
    mark = project.root / "started"
    entry = c_target(project, "", env={"MARK": str(mark)})
    project.catalog({"t": entry}, producers={"p": {"command": DAEMON}})
    run = project.start("deep", "--seconds", 300, "--jobs", 1)
    wait_for(mark.exists)
    started = family(run)
    assert len(started) >= 5

    run.kill()

    project.finish(run, expect=-signal.SIGKILL)
    wait_for(lambda: not alive(started), seconds=60)


def setup_script(project, script):
    project.catalog({"t": {"engine": "command", "commands": "cat", "setup": script}})
    return {"FUZZGATE_LEGS": "t", "MARK": str(project.root / "started")}


def test_a_server_that_a_setup_script_starts_outlives_the_command(project):
    env = setup_script(project, "sleep 600 >/dev/null 2>&1 &\necho $! > pid")
    project.run("ci", "setup", expect=0, env=env)
    server = psutil.Process(int(project.read("pid")))
    assert alive([server]) == [["sleep", "600"]]
    server.kill()


def test_a_command_that_fuzzes_nothing_ends_its_daemons_too(project):
    env = setup_script(project, "setsid sleep 600 >/dev/null 2>&1 &\necho $! > pid\nexit 1")
    project.run("ci", "setup", expect=3, env=env)
    assert not psutil.pid_exists(int(project.read("pid")))


def test_such_a_command_ends_them_when_its_supervisor_is_killed(project):
    run = project.start("ci", "setup", env=setup_script(project, DAEMON))
    wait_for((project.root / "started").exists)
    started = family(run)
    assert len(started) >= 5

    os.kill(VICTIMS["supervisor"](run), signal.SIGKILL)

    project.finish(run, expect=137)
    wait_for(lambda: not alive(started), seconds=60)


@pytest.mark.needs("clang")
@pytest.mark.parametrize(
    ("hangup", "code"), [("--default-signal=HUP", 3), ("--ignore-signal=HUP", 0)]
)
def test_a_hangup_stops_a_run_except_under_nohup(project, hangup, code):
    mark = project.root / "started"
    body = 'static int calls; if (++calls == 1000) fclose(fopen(getenv("MARK"), "w"));'
    project.catalog({"t": c_target(project, body, steer=False, env={"MARK": str(mark)})})
    run = project.start(
        "smoke", "--seconds", 300 if code else 2, program=["env", hangup, *FUZZGATE]
    )
    wait_for(mark.exists)

    run.send_signal(signal.SIGHUP)

    project.finish(run, expect=code)


@pytest.mark.needs("clang")
def test_a_peak_is_measured_although_whoever_started_fuzzgate_was_larger(project):
    """Linux carries a process's peak across `exec`, but not across `fork`."""
    large = "import os, sys; b'x' * (600 << 20); os.execv(sys.argv[1], sys.argv[1:])"
    project.write("corpus/t/seed", b"xx")
    body = "memset(kept = malloc(300 << 20), 1, 300 << 20); free(kept);"
    project.catalog({"t": c_target(project, f"if (size > 1) {{ {body} }}", rss_limit_mb=200)})
    result = project.run("replay", expect=1, program=[sys.executable, "-c", large, *FUZZGATE])
    assert result.finding["occurrences"][0]["peak_mb"] > 200


def smoke_with_pauses(project, condition, *, whole_run=False, command=("smoke",)):
    """Lets the fuzzer stand still for longer than its budget and its time limit together."""
    mark = project.root / "mark"
    body = f"static int calls;\n{STOPS_ITSELF % condition}"
    entry = c_target(project, body, timeout=2, steer=False, env={"MARK": str(mark)})
    project.catalog({"t": entry})
    run = project.start(*command, "--seconds", 2, "--seed", 1)

    def stopped():
        with suppress(psutil.NoSuchProcess):
            return [p for p in family(run) if p.status() == psutil.STATUS_STOPPED]

    while held := wait_for(lambda: stopped() or run.poll() is not None):
        if held is True:
            break
        held += [psutil.Process(at_work(run))] if whole_run else []
        for process in held:
            process.suspend()
        psutil.wait_procs(held, timeout=4)
        for process in held:
            process.resume()
    return project.finish(run)


@pytest.mark.needs("clang")
@pytest.mark.parametrize("whole_run", [False, True], ids=["the-fuzzer", "fuzzgate-too"])
def test_a_pause_is_neither_fuzzing_nor_a_hang(project, whole_run):
    result = smoke_with_pauses(project, 'access(getenv("MARK"), F_OK)', whole_run=whole_run)
    assert (result.code, result.findings) == (0, [])
    assert result.leg["restarts"] == 1
    assert any("stood still" in notice for notice in result.leg["notices"])
    (stage,) = (stage for stage in result.leg["stages"] if stage["name"] == "fuzz")
    assert 2 <= result.leg["fuzz_seconds"] <= stage["seconds"] - 2


@pytest.mark.needs("clang")
def test_a_stopped_fuzzer_makes_up_its_time_although_another_ran(project):
    is_first = f'symlink("x", "{project.root}/once") == 0'
    result = smoke_with_pauses(project, is_first, command=("deep", "--jobs", 2))
    assert (result.code, result.findings) == (0, [])
    assert result.leg["restarts"] == 1


@pytest.mark.needs("clang")
def test_a_fuzzer_that_is_stopped_again_and_again_does_not_pass(project):
    result = smoke_with_pauses(project, "1")
    assert result.code == 3
    assert "stood still in 3 starts in a row" in result.leg["error"]
