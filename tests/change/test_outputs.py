"""The coverage of the change, from the command line to every format."""

import sys

import pytest

from support.harnesses import c_target, python_target

ADDED = """
def reached(data):
    return len(data)

def unreached(data):
    return "<script>"
"""


def impatient(limit):
    """fuzzgate, with a shorter limit for measuring."""
    shorten = f"import runpy, fuzzgate.runs.measuring as m; m.{limit}"
    return [sys.executable, "-c", f"{shorten}; runpy.run_module('fuzzgate', run_name='__main__')"]


@pytest.fixture
def base(project):
    project.catalog({"t": python_target(project, "pass")})
    project.write("corpus/t/seed", b"seed")
    commit = project.commit()
    python_target(project, "if data:\n    reached(data)", before=ADDED)
    return commit


def test_every_format_says_first_what_of_the_change_ran(project, base):
    project.write("apart.py", "def apart():\n    return 1\n")
    result = project.smoke("--base", base, expect=0, env={"GITHUB_ACTIONS": "true"})
    answer = "Your change: the fuzzers ran 4 of 8 changed lines."
    assert f"::endgroup::\nPASS: 1 target passed.\n{answer}\nNever reached: " in result.stdout
    assert answer in result.text("summary.md").split("###")[0].replace("\\", "")
    page = result.text("report.html")
    assert page.index(answer) < page.index("<h2>")
    assert "<em>not reached</em><i>5</i>+     return &#34;&lt;script&gt;&#34;" in page
    assert "<em>in no target</em><i>2</i>+     return 1" in page
    assert (
        "::notice file=t_lib.py,line=4,title=The fuzzers never reached unreached::" in result.stdout
    )
    functions = {
        f["name"]: (f["executed"], f["lines"], f["targets"])
        for f in result.report["change"]["functions"]
    }
    assert functions == {
        "apart": (0, 2, []),
        "reached": (2, 2, ["t"]),
        "unreached": (0, 2, []),
        "parse": (2, 2, ["t"]),
    }
    alone = project.run("coverage", "--base", base, expect=0).report["change"]
    assert (alone["executed"], alone["lines"]) == (4, 8)


def test_the_minimum_is_asked_of_the_whole_gate_and_not_of_one_leg(project, base):
    other = python_target(project, "pass", name="u")
    project.edit("fuzz/u.py", "import u_lib", "import u_lib, t_lib")
    project.edit("fuzz/u.py", "u_lib.parse(data)", "t_lib.unreached(data), u_lib.parse(data)")
    targets = {"t": {"engine": "atheris", "harness": "fuzz/t.py"}, "u": other}
    project.catalog(targets, gate={"min_changed_lines": 100})
    for name in targets:
        project.smoke(name, "--base", base, "--out", f"legs/{name}", expect=0)
    merged = project.run("report", "legs", expect=0).report["change"]
    assert (merged["executed"], merged["lines"], merged["other_targets"]) == (8, 8, [])

    # Without the report of `u`, nobody knows that its code needs a harness.
    said = project.run("report", "legs/t", expect=3).stdout
    assert "(u_lib.py:1, 2 lines). No measured target links or imports it, so it may need" in said
    assert "Not measured for u: no run is in this report." in said
    assert "min_changed_lines" not in said

    project.catalog({"t": targets["t"]}, gate={"min_changed_lines": 100})
    alone = project.smoke("--base", base, "--out", "legs/t", expect=3)
    for result in (alone, project.run("report", "legs/t", expect=3)):
        assert (
            "ran 4 of 8 changed lines, and `gate.min_changed_lines` asks for 100%" in result.stdout
        )


def test_if_measuring_fails_the_verdict_stands(project, base):
    project.catalog(
        {"t": {"engine": "atheris", "harness": "fuzz/t.py"}}, gate={"min_changed_lines": 90}
    )
    refusal = "import sys\nassert 'coverage' not in sys.modules\n"
    project.write("t_lib.py", refusal + project.read("t_lib.py"))
    result = project.smoke("--base", base, expect=0)
    assert "Your change: not measured.\nNot measured for t: " in result.stdout
    assert "Never reached" not in result.stdout
    assert "See logs/t/coverage.log." in result.stdout
    assert "AssertionError" in result.text("logs/t/coverage.log")


@pytest.mark.needs("clang")
@pytest.mark.parametrize(
    ("trouble", "said", "jobs"),
    [("exit 7", "exited with code 7", 1), ("sleep 600", "was cut off", 2)],
)
def test_a_coverage_build_that_fails_or_hangs_leaves_its_log(project, trouble, said, jobs):
    target = c_target(project, "sink = size;")
    prelude = f'if [ "$SANITIZER" = coverage ]; then echo "my words"; {trouble}; fi'
    target["build"] = f"{prelude}\n{target['build']}"
    project.catalog({"t": target})
    base = project.commit()
    c_target(project, "sink = size + 1;")
    program = impatient(f"BUILD_SECONDS = {2 if 'sleep' in trouble else 600}")
    result = project.smoke("--base", base, "--jobs", jobs, expect=0, program=program)
    assert "Not measured for t: building for coverage failed: " in result.stdout
    assert said in result.report["change"]["not_measured"][0]["reason"]
    assert "my words" in result.text("logs/t/coverage.log")


def test_a_replay_that_hangs_is_cut_off(project, base):
    python_target(project, "while 'coverage' in sys.modules:\n    pass", before="import sys")
    result = project.smoke("--base", base, expect=0, program=impatient("REPLAY_SECONDS = 1"))
    assert "Not measured for t: replaying the corpus was cut off after 1 s." in result.stdout


def test_a_target_whose_every_input_fails_is_red_and_not_measured(project, base):
    python_target(project, "raise KeyError")
    result = project.smoke("--base", base, expect=1)
    assert "Your change: not measured.\nNot measured for t: " in result.stdout


def test_an_engine_without_line_coverage_says_so(project, base):
    project.catalog({"c": {"engine": "command", "commands": "cat", "corpus": "corpus/t"}})
    result = project.smoke("--base", base, expect=0)
    assert "Not measured for c: the command engine has no line coverage." in result.stdout


def test_a_function_that_only_failing_inputs_reach_is_not_called_unreached(project, base):
    python_target(
        project, "if data[4:]:\n    reached(data)", before=ADDED.replace("len(data)", "{}[0]")
    )
    project.write("corpus/t/long", b"longer")
    change = project.smoke("--base", base, expect=1).report["change"]
    assert [f["name"] for f in change["functions"] if not f["executed"]] == ["unreached"]


def test_private_disclosure_says_nothing_of_the_change(project, base, tmp_path):
    project.run("keygen", tmp_path / "key", expect=0)
    public = (tmp_path / "key").read_text().split()[3]
    target = {"engine": "atheris", "harness": "fuzz/t.py"}
    private = {"disclosure": "private", "encrypt_to": public, "gate": {"min_changed_lines": 1}}
    project.catalog({"t": target, "u": target}, **private)
    result = project.smoke("t", "--base", base, expect=0, env={"GITHUB_ACTIONS": "true"})
    assert result.report["change"] is None
    published = [result.output, *map(result.text, ("summary.md", "report.html", "report.json"))]
    assert not any("unreached" in text or "Your change" in text for text in published)

    project.smoke("u", "--base", base, "--out", "u", expect=0)
    merged = project.run("report", "fuzz-out", "u", "--out", "merged", expect=0)
    assert "`gate.min_changed_lines` was not applied" in merged.stdout
