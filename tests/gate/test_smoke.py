"""What a passing gate does, and what it must not call a failure."""

import json
import os
import pty
import subprocess
import zipfile
from contextlib import suppress
from xml.etree import ElementTree

import pytest

from support.harnesses import c_target, python_target
from support.project import FUZZGATE, ROOT

needs_clang = pytest.mark.needs("clang")


@needs_clang
def test_all_legs_run_into_one_report_and_the_checkout_stays_clean(project):
    native = c_target(project, "if (size > 2) sink = data[2];", sanitizers=["address", "undefined"])
    project.catalog({"t": native, "py": python_target(project, "pass", name="py")})
    project.write("corpus/t/seed", b"abc")
    project.write("corpus/t/.gitkeep", b"")
    project.commit()

    result = project.smoke("--verbose", expect=0)

    legs = result.report["targets"]
    assert [(leg["name"], leg["replayed"]) for leg in legs] == [
        ("t-address", 1),
        ("t-undefined", 1),
        ("py", 0),
    ]
    for leg in legs:
        assert "-timeout=2 -rss_limit_mb=4096 -malloc_limit_mb=2048" in leg["command"]
        assert leg["executions"] > 2
        assert f"{leg['name']}: fuzz: " in result.stdout
    assert result.report["schema"] == 1
    assert "\x1b" not in result.stdout
    cases = ElementTree.fromstring(result.text("junit.xml")).iter("testcase")
    assert [case.get("name") for case in cases] == ["check", "replay", "fuzz"] * 3
    assert "| `t-undefined` | ✅ pass |" in result.text("summary.md")
    assert project.git("status", "--porcelain") == ""


@needs_clang
def test_targets_with_the_same_build_share_it(project):
    entry = c_target(project, "", binary="$OUT/t")
    entry["build"] += f"\necho $SANITIZER >> '{project.root}/builds'"
    project.catalog({"a": entry, "b": entry, "c": {**entry, "sanitizers": "undefined"}})
    project.run("check", expect=0)
    assert sorted(project.read("builds").split()) == ["address", "undefined"]


@needs_clang
def test_a_slow_input_under_the_limit_passes_and_is_listed(project):
    project.write("corpus/t/slow", b"a very slow input")
    project.catalog({"t": c_target(project, "if (size == 17) usleep(1200000);", max_len=8)})
    (slow,) = project.smoke(expect=0).leg["slowest"]
    assert slow["name"] == "slow"
    assert slow["seconds"] >= 1.2


def test_flat_coverage_is_a_warning(project):
    project.catalog({"t": python_target(project, "pass")})
    assert "reached almost no code" in project.smoke(expect=0).stdout


def test_seeds_come_from_globs_and_zips_and_commands_work_from_a_subfolder(project):
    project.write("samples/a/one.png", b"1")
    project.write("samples/two.txt", b"2")
    with zipfile.ZipFile(project.root / "t_seed_corpus.zip", "w") as archive:
        archive.writestr("x/three", b"3")
        archive.writestr("four", b"4")
    seeds = ["samples/**/*.png", "t_seed_corpus.zip"]
    project.catalog({"t": python_target(project, "pass", seeds=seeds)})
    done = subprocess.run([*FUZZGATE, "replay"], cwd=project.root / "samples", capture_output=True)
    assert (done.returncode, b"t  3 saved inputs" in done.stdout) == (0, True)


def test_install_makes_a_private_environment_that_follows_the_source(project):
    entry = python_target(project, "pass", install=["."])
    project.write("lib/t_lib.py", project.read("t_lib.py"))
    (project.root / "t_lib.py").unlink()
    project.write(
        "pyproject.toml",
        """
        [project]
        name = "t"
        version = "1"
        [tool.setuptools]
        package-dir = {"" = "lib"}
        """,
    )
    project.write("corpus/t/seed", b"x")
    project.catalog({"t": entry})
    project.commit()
    project.run("replay", expect=0)
    assert project.git("status", "--porcelain", "--ignored") == "!! .fuzzgate/\n!! fuzz-out/"

    project.edit("lib/t_lib.py", "pass", "data[5]")
    finding = project.run("replay", expect=1).finding
    assert finding["location"]["file"] == "lib/t_lib.py"


def test_a_harness_starts_once_unless_it_has_threads(project):
    count_start = "import os\nopen(os.environ['SRC'] + '/starts', 'a').write('.')\n"
    project.write("corpus/t/seed", b"abcdefgh")
    project.catalog({"t": python_target(project, "assert b'e' not in data", before=count_start)})
    assert project.smoke(expect=1).input_of(project.run("replay").finding) == b"e"
    assert project.read("starts") == ".."

    thread = """
        import threading, time
        worker = threading.Thread(target=time.sleep, args=[99], daemon=True)
        worker.start()
        """
    project.catalog({"t": python_target(project, "assert worker.is_alive()", before=thread)})
    project.smoke(expect=0)


def test_a_terminal_shows_live_progress(project):
    project.catalog({"t": python_target(project, "pass")})
    ours, theirs = pty.openpty()
    env = {**os.environ, "TERM": "xterm", "COLUMNS": "100"}
    command = [*FUZZGATE, "smoke", "--seconds", "3"]
    with subprocess.Popen(command, cwd=project.root, env=env, stdout=theirs) as process:
        os.close(theirs)
        screen = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                screen += chunk
    os.close(ours)
    assert process.returncode == 0
    for shown in (b"time left", b"inputs tried", b"fuzzing", "━".encode(), b" s ", b"PASS"):
        assert shown in screen


def test_a_failure_says_what_where_and_how_to_reproduce_it(project):
    project.catalog({"t": python_target(project, "if data: raise KeyError('::error::x\\x1b[2J')")})
    result = project.smoke(expect=1)
    command = result.finding["occurrences"][0]["command"]
    for said in ("new bug: KeyError in parse at t_lib.py:2", f"Reproduce it: {command}"):
        assert said in result.stdout
    assert not any(line.lstrip().startswith("::") for line in result.stdout.splitlines())
    again = project.run(*command.split()[1:], expect=1)
    assert f"KeyError in parse at t_lib.py:2 [{result.finding['id']}]" in again.stdout
    project.write("fine", b"")
    assert "passes" in project.run("repro", "t", "fine", expect=0).stdout
    assert result.report["run"] == "smoke"


def test_a_later_run_replaces_the_report_and_keeps_the_findings(project):
    project.catalog({"t": python_target(project, "assert len(data) < 3")})
    project.write("one", b"aaa")
    project.write("two", b"bbb")
    first = project.run("triage", "t", "one", expect=1).finding
    project.run("triage", "t", "two", expect=1)
    result = project.run("check", expect=0)
    assert result.findings == []
    kept = (result.out / "findings" / first["id"]).rglob("*")
    assert {b"aaa", b"bbb"} <= {file.read_bytes() for file in kept if file.is_file()}


def test_the_matrix_is_printed_and_handed_to_the_workflow(project, tmp_path):
    project.catalog({"a": {"engine": "libfuzzer", "sanitizers": ["address", "memory"]}})
    result = project.run("matrix", expect=0, env={"GITHUB_OUTPUT": str(tmp_path / "output")})
    include = json.loads(result.stdout)["include"]
    assert [(entry["target"], entry["leg"]) for entry in include] == [
        ("a", "a-address"),
        ("a", "a-memory"),
    ]
    assert f"matrix={result.stdout}" in (tmp_path / "output").read_text()


@pytest.mark.parametrize(
    ("example", "title"),
    [
        pytest.param("c", "heap-buffer-overflow in read_title", marks=needs_clang),
        ("python", "ZeroDivisionError in _term"),
    ],
)
def test_the_examples_hold_their_planted_bugs(project, example, title):
    subprocess.run(["cp", "-r", f"{ROOT}/fuzz/examples/{example}/.", project.root], check=True)
    project.run("replay", expect=0)
    target, data = {"c": ("playlist", b'#EXTM3U\n#EXTINF:1,"\\'), "python": ("durations", b"1/0s")}[
        example
    ]
    project.write("input", data)
    assert title in project.run("repro", target, "input", expect=1).stdout


def test_a_seed_that_is_printed_cannot_pass_for_the_engines_words(project):
    project.catalog({"t": python_target(project, "print(data, flush=True)")})
    project.write("corpus/t/seed", b"WARNING: unrecognized flag '-x'")
    assert project.run("replay", expect=0).leg["replayed"] == 1


@needs_clang
def test_a_harness_that_the_build_names_by_a_glob_is_not_called_forgotten(project):
    build = '$CC $CFLAGS $LIB_FUZZING_ENGINE fuzz/*.c src/*.c -o "$OUT/all"'
    project.catalog({"all": {**c_target(project, "sink = size;"), "build": build}})
    assert project.run("check", expect=0).report["notices"] == []
