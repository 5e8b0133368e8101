"""Crowded machines, full disks, and targets that misbehave."""

import os

import psutil
import pytest

from fuzzgate.system import process
from support.builders import subjects
from support.harnesses import c_target, python_target
from support.project import FUZZGATE

needs_clang = pytest.mark.needs("clang")


@needs_clang
def test_two_runs_share_a_checkout(project):
    project.catalog({"t": c_target(project, "sink = size;")})
    runs = [project.start("smoke", "--seconds", 2, "--out", f"out{n}") for n in range(2)]
    for number, run in enumerate(runs):
        assert project.finish(run, expect=0, out=f"out{number}").leg["executions"] > 2


@needs_clang
def test_a_target_may_print_bytes_that_are_not_text(project):
    noise = r'fputs("\xff\xfe\x1b[31m#9\tno line end", stderr);'
    project.write("corpus/t/seed", b"!")
    project.catalog({"t": c_target(project, f"{noise}\nassert(size != 1 || data[0] != '!');")})
    assert "assertion" in project.smoke(expect=1).finding["title"]


@needs_clang
def test_a_target_that_closes_its_output_proves_nothing(project):
    project.catalog({"t": c_target(project, "close(1); close(2);")})
    assert "before it finished" in project.smoke(expect=3).leg["error"]


@needs_clang
def test_a_memory_report_that_freezes_is_still_an_oom(project, monkeypatch):
    monkeypatch.setattr("fuzzgate.engines.libfuzzer.deadlock.PATIENCE_SECONDS", 3)
    with_loader_locked = """
        int dl_iterate_phdr(int (*)(void), void *);
        char *volatile block;
        int grow(void) { memset(block = malloc(400 << 20), 1, 400 << 20); for (;;) sleep(1); }
    """
    body = "static int calls;\nif (size == 3 || ++calls > 50) dl_iterate_phdr(grow, 0);"
    entry = c_target(project, body, before=with_loader_locked, rss_limit_mb=300)
    with subjects(project, engine="libfuzzer") as subject:
        frozen = subject(**entry, binary="$OUT/t")
        assert frozen.replay(b"abc").failure.kind == "oom"
        result, watcher = frozen.fuzz(b"a", seconds=60)
    assert ([found.failure.kind for found in watcher.failing_inputs], result.hang_seconds) == (
        ["oom"],
        3,
    )


def test_an_output_of_any_length_keeps_its_two_ends_and_our_memory(tmp_path):
    script = "echo first; head -c 1000000000 /dev/zero; echo last"
    longest = []
    before = psutil.Process().memory_info().rss
    done = process.run(
        process.Command(process.shell(script), tmp_path, os.environ),
        timeout=600,
        on_lines=lambda lines: longest.append(len(lines)),
    )
    assert (done.log[:6], done.log[-5:]) == ("first\n", "last\n")
    assert len(done.log) < process.LOG_HEAD_BYTES + process.LOG_TAIL_BYTES + 100
    assert max(longest) < 2 << 20
    assert psutil.Process().memory_info().rss - before < 50 << 20


def test_an_unwritable_folder_is_an_error_with_its_cause(project):
    project.catalog({"t": python_target(project, "pass")})
    project.write("file", b"")
    result = project.smoke("--out", "file/out", expect=3)
    assert "file/out" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.needs("unshare")
@pytest.mark.parametrize("full", ["fuzz-out", ".fuzzgate"])
def test_a_full_disk_is_an_error_with_its_cause(project, full):
    project.catalog({"t": python_target(project, "assert not data", build='echo > "$OUT/built"')})
    (project.root / full).mkdir()
    fill = f"mount -t tmpfs -o size=64k none {full} && ! cat /dev/zero > {full}/filler 2>&-"
    program = ["unshare", "--map-root-user", "--mount", "sh", "-c", f'{fill}; exec "$@"', "-"]
    result = project.smoke(expect=3, program=[*program, *FUZZGATE])
    assert f"{project.root / full} is full" in result.output
    assert "Traceback" not in result.output


@pytest.mark.needs("unshare")
def test_a_read_only_checkout_says_how_to_run_in_it(project, tmp_path):
    project.catalog({"t": python_target(project, "pass")})
    protect = 'mount --bind . . && mount -o remount,bind,ro "$PWD" && cd "$PWD" && exec "$@"'
    program = ["unshare", "--map-root-user", "--mount", "sh", "-c", protect, "-", *FUZZGATE]
    assert "FUZZGATE_STATE" in project.smoke(expect=3, program=program).stderr
    env = {"FUZZGATE_STATE": str(tmp_path / "state")}
    assert "--out" in project.smoke(expect=3, program=program, env=env).stderr
    project.smoke("--out", tmp_path / "out", expect=0, program=program, env=env)
