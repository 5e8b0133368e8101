"""`--base`, in real repositories. The failing inputs are given, so no test needs luck."""

import subprocess
import sys

import pytest

from support.harnesses import c_target, python_target
from support.project import Project

BUGS = {
    c_target: {
        "none": "sink = size;",
        "old": "if (size > 1) { char *p = calloc(8, 1); sink = p[8]; free(p); }",
        "old-edited": "if (size > 1) { char *q = calloc(8, 1); sink = q[9]; free(q); }",
        "new": "if (size > 1) { char *p = calloc(1, 1); free(p); sink = *p; }",
    },
    python_target: {
        "none": "pass",
        "old": "if data[1:]: {}['key']",
        "old-edited": "if data[1:]: dict()['other']",
        "new": "if data[1:]: [][0]",
    },
}


@pytest.fixture(params=[pytest.param(c_target, marks=pytest.mark.needs("clang")), python_target])
def code(request, project):
    def write(*bugs, **keys):
        body = "\n".join(BUGS[request.param][bug] for bug in bugs)
        project.catalog({"t": request.param(project, body, **keys)})

    return write


def judged(project, base, *, expect, env=None):
    result = project.smoke("--base", base, expect=expect, env=env)
    assert len(project.git("worktree", "list").splitlines()) == 1
    return result


def reason(result):
    return result.finding["occurrences"][0]["reason"]


def test_an_unrelated_change_passes_and_shows_the_old_bug(project, code):
    code("old")
    base = project.commit()
    code("none", "old")
    result = judged(project, base, expect=0)
    assert (result.finding["status"], len(result.input_of(result.finding))) == ("preexisting", 2)
    assert "Preexisting bug" in result.text("summary.md")


def test_editing_the_failing_line_is_still_the_old_bug(project, code):
    code("old")
    base = project.commit()
    code("old-edited")
    assert judged(project, base, expect=0).finding["status"] == "preexisting"


@pytest.mark.parametrize(
    ("before", "after"), [(["none"], ["new"]), (["old"], ["new", "old"]), (["old"], ["new"])]
)
def test_a_change_that_adds_a_bug_fails_however_the_base_fails(project, code, before, after):
    code(*before)
    base = project.commit()
    code(*after)
    assert reason(judged(project, base, expect=1)) == (
        "the code before this change does not fail in this way on this input"
    )


def test_a_twin_of_the_old_failing_line_is_a_new_bug(project):
    old = "def old(data):\n    return data[9999]\n"
    project.catalog({"t": python_target(project, "if data: old(data)", before=old)})
    base = project.commit()
    python_target(
        project, "if data: new(data)\nif data: old(data)", before=old + old.replace("old", "new")
    )
    assert judged(project, base, expect=1).finding["title"] == "IndexError in new"


def test_the_base_is_built_only_when_there_is_something_to_ask(project):
    log = project.root.parent / "builds"
    project.catalog({"t": python_target(project, "pass", build=f"echo >> '{log}'")})
    judged(project, project.commit(), expect=0)
    assert log.read_text() == "\n"


def test_a_base_that_cannot_be_asked_excuses_nothing(project, code, tmp_path):
    code("old", build="false")
    broken = project.commit()
    code("old")
    parent = project.commit()
    project.commit()
    assert "the earlier commit does not build" in reason(judged(project, broken, expect=1))

    project.git("clone", "-q", "--depth=1", project.root.as_uri(), tmp_path / "shallow")
    result = judged(Project(tmp_path / "shallow"), parent, expect=1)
    assert "git fetch" in result.report["base"]["problem"]


def test_a_seed_that_hangs_on_the_base_too_does_not_block(project):
    project.catalog({"t": python_target(project, "while data == b'!': pass", timeout=1)})
    project.write("corpus/t/seed", b"!")
    result = project.run("replay", "--base", project.commit(), expect=0)
    assert (result.finding["kind"], result.finding["status"]) == ("hang", "preexisting")


def test_a_seed_that_the_change_breaks_or_adds_is_a_regression_beside_an_old_one(project):
    project.catalog({"t": python_target(project, "assert len(data) < MOST", before="MOST = 3")})
    project.write("corpus/t/long", b"123")
    project.write("corpus/t/short", b"12")
    base = project.commit()
    project.edit("t_lib.py", "MOST = 3", "MOST = 2")
    assert "corpus/t/short fails" in reason(project.run("replay", "--base", base, expect=1))
    project.edit("t_lib.py", "MOST = 2", "MOST = 3")
    project.write("corpus/t/added", b"1234")
    result = project.run("replay", "--base", base, expect=1)
    assert (result.finding["status"], reason(result)) == (
        "regression",
        "the repository's own test input corpus/t/added fails",
    )


def test_the_base_runs_under_todays_limits(project):
    body = "if data:\n    time.sleep(3)"
    project.catalog({"t": python_target(project, body, before="import time", timeout=60)})
    base = project.commit()
    project.edit("fuzz/targets.yml", "60", "1")
    project.write("input", b"x")
    result = project.run("triage", "t", "input", "--base", base, "--no-minimize", expect=1)
    assert result.finding["status"] == "preexisting"


@pytest.mark.parametrize("route", ["PYTHONPATH", "editable", "installed"])
def test_python_on_the_base_is_the_bases_own(project, tmp_path, route):
    """The change breaks a constant, so the failing line is the same on both sides."""
    entry = python_target(project, "assert len(data) < limits.MOST", before="import limits")
    project.write("src/limits.py", "MOST = 1 << 30\n")
    env = {"PYTHONPATH": str(project.root / "src")} if route == "PYTHONPATH" else None
    if route != "PYTHONPATH":
        subprocess.run(
            [sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True
        )
        site = next((tmp_path / "venv").glob("lib/*/site-packages"))
        paths = [p for p in sys.path if p.endswith("site-packages")]
        paths += [str(project.root / "src")] * (route == "editable")
        (site / "paths.pth").write_text("\n".join(paths))
        if route == "installed":
            (site / "limits.py").write_text("MOST = 1\n")
        entry["python"] = str(tmp_path / "venv/bin/python")
    project.catalog({"t": entry})
    base = project.commit()
    project.write("src/limits.py", "MOST = 1\n")
    assert judged(project, base, expect=1, env=env).finding["status"] == "new"
    assert judged(project, project.commit(), expect=0, env=env).finding["status"] == "preexisting"


def test_a_harness_that_reaches_into_todays_checkout_excuses_nothing(project):
    entry = python_target(project, "pass")
    project.write(
        "fuzz/t.py",
        f"import sys\nsys.path.insert(0, {str(project.root)!r})\n" + project.read("fuzz/t.py"),
    )
    project.catalog({"t": entry})
    base = project.commit()
    project.edit("t_lib.py", "pass", "assert not data")
    assert "ran today's t_lib.py" in reason(judged(project, base, expect=1))


@pytest.mark.needs("clang")
@pytest.mark.parametrize(
    "route", ["prebuilt", "prebuilt-outside", "shared-binary", "shared-objects"]
)
def test_a_binary_from_todays_code_excuses_nothing(project, tmp_path, route):
    c_target(project, BUGS[c_target]["none"])
    compile_all = "clang -g -fsanitize=fuzzer,address fuzz/t.c src/t.c -o"
    objects = tmp_path / "t.o"
    entry = {
        "prebuilt": {"binary": "build/t"},
        "prebuilt-outside": {"binary": str(tmp_path / "t")},
        "shared-binary": {"binary": str(tmp_path / "t"), "build": f"{compile_all} {tmp_path}/t"},
        "shared-objects": {
            "build": f"test -e {objects} || $CC $CFLAGS -c src/t.c -o {objects}\n"
            f'$CC $CFLAGS $LIB_FUZZING_ENGINE fuzz/t.c {objects} -o "$OUT/t"'
        },
    }[route]
    project.catalog({"t": {"engine": "libfuzzer", **entry}})
    project.write("build/.gitignore", "*")
    base = project.commit()
    c_target(project, BUGS[c_target]["new"])
    if "build" not in entry:
        subprocess.run(f"{compile_all} {entry['binary']}", shell=True, cwd=project.root, check=True)
    assert "could not be run" in reason(judged(project, base, expect=1))


def test_the_summary_lists_what_a_change_excuses(project):
    entry = python_target(project, "assert not data")
    project.catalog({"t": entry, "u": entry, "gone": entry})
    base = project.commit()
    finding = project.smoke("t", expect=1).finding
    project.run("quarantine", "add", finding["id"], "--reason", "later", expect=0)
    rules = [{"match": "Noise", "reason": "harmless"}]
    project.catalog(
        {
            "t": {**entry, "ignore": rules},
            "u": {**entry, "quarantine": {"reason": "slow", "exit": "e"}},
        }
    )
    result = judged(project, base, expect=0)
    assert result.report["base"]["added"] == [
        f"open finding {finding['id']}: {finding['title']} (later)",
        "ignore rule for t: Noise (harmless)",
        "quarantine of u: slow",
        "removal of the target gone",
    ]
    assert "ignore rule for t" in result.text("summary.md")
    assert judged(project, project.commit(), expect=0).report["base"]["added"] == []


def test_git_maps_an_edited_line_through_a_moved_file(project):
    constants = "".join(f"FIELD_{n} = {n}\n" for n in range(20))
    project.catalog({"t": python_target(project, "if data: {}['key']", before=constants)})
    base = project.commit()
    project.git("mv", "t_lib.py", "moved.py")
    project.edit("moved.py", "{}['key']", "dict()['key']")
    project.edit("fuzz/t.py", "t_lib", "moved")
    assert judged(project, base, expect=0).finding["status"] == "preexisting"
