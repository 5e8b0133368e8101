"""The change that adopts fuzzgate, or adds a harness, is not blamed for what it uncovers."""

import pytest

from support.harnesses import c_target, python_target

OLD_BUG = {
    python_target: "if data: {}['key']",
    c_target: "if (size > 1) { char *p = calloc(8, 1); sink = p[8]; free(p); }",
}

WITH_HARNESS = "with this change's harness"
NOT_BEFORE = "the code before this change does not fail in this way on this input"
BEFORE_TOO = "the code before this change fails in the same way"


def before_adoption(project, target, body, **keys):
    """Commits the product, and then writes its harness and the catalog."""
    entry = target(project, body, **keys)
    project.git("add", "--all", "--", ":!fuzz")
    project.git("commit", "-qm", "product")
    project.catalog({"t": entry})
    return project.git("rev-parse", "HEAD")


def judged(project, base, data=b"x"):
    project.write(".git/input", data)
    result = project.run("triage", "t", ".git/input", "--base", base, "--no-minimize", expect=1)
    assert "fatal:" not in result.output
    return result.finding["status"], result.finding["occurrences"][0]["reason"]


@pytest.mark.parametrize(
    "target", [python_target, pytest.param(c_target, marks=pytest.mark.needs("clang"))]
)
def test_adopting_is_green_for_an_old_bug_that_a_seed_and_the_fuzzer_find(project, target):
    base = before_adoption(project, target, OLD_BUG[target])
    project.write("corpus/t/seed", b"seed")
    project.commit()
    finding = project.smoke("--base", base, expect=0).finding
    assert finding["status"] == "preexisting"
    assert WITH_HARNESS in finding["occurrences"][0]["reason"]


def test_a_second_target_is_judged_on_the_bases_sources(project):
    other = python_target(project, "pass", name="other")
    entry = python_target(project, "assert len(data) < MOST", before="MOST = 5")
    project.catalog({"other": other})
    base = project.commit()
    project.catalog({"other": other, "t": entry})
    project.edit("t_lib.py", "MOST = 5", "MOST = 2")
    assert judged(project, base, b"123456")[0] == "preexisting"


def test_a_bug_that_comes_with_the_harness_is_new(project):
    base = before_adoption(
        project, python_target, "assert len(data) < MOST", before="MOST = 1 << 30"
    )
    project.edit("t_lib.py", "1 << 30", "1")
    assert judged(project, base) == ("new", f"{WITH_HARNESS}, {NOT_BEFORE}")


@pytest.mark.parametrize("where", ["edited file", "added file", "added caller", "harness"])
def test_failing_code_that_the_change_adds_is_new(project, where):
    base = before_adoption(project, python_target, "pass", before="def last(d):\n    return d[9]")
    if where == "edited file":
        project.edit("t_lib.py", "    pass", "    pass\n    [][0]")
    elif where == "harness":
        project.edit("fuzz/t.py", "t_lib.parse(data)", "[][0]")
    else:
        call = "[][0]" if where == "added file" else "t_lib.last(data)"
        project.write("added.py", f"import t_lib\ndef parse(data):\n    {call}\n")
        project.edit("fuzz/t.py", "t_lib", "added")
    status, reason = judged(project, base)
    assert (status, "which the change adds" in reason) == ("new", True)


def test_a_harness_that_needs_the_change_to_build_is_new(project):
    base = before_adoption(project, python_target, OLD_BUG[python_target])
    project.write("t_lib.py", project.read("t_lib.py") + "\nADDED = 1\n")
    project.edit("fuzz/t.py", "atheris.Setup", "t_lib.ADDED\natheris.Setup")
    status, reason = judged(project, base)
    assert (status, "cannot run on the earlier code" in reason) == ("new", True)


def test_a_moved_file_is_run_as_the_base_has_it(project):
    constants = "".join(f"FIELD_{n} = {n}\n" for n in range(20))
    body, before = "assert len(data) < MOST", f"{constants}MOST = 1 << 30"
    base = before_adoption(project, python_target, body, before=before)
    project.git("mv", "t_lib.py", "moved.py")
    project.edit("moved.py", "1 << 30", "1")
    project.edit("fuzz/t.py", "t_lib", "moved")
    assert judged(project, base) == ("new", f"{WITH_HARNESS}, {NOT_BEFORE}")


def test_an_edited_harness_is_not_blamed_for_the_old_bug_that_it_reaches(project):
    before = "def last(data):\n    if len(data) != 2:\n        return data[9]"
    project.catalog({"t": python_target(project, "pass", before=before)})
    base = project.commit()
    project.edit("fuzz/t.py", "t_lib.parse(data)", "t_lib.last(data)")
    assert judged(project, base) == ("preexisting", f"{WITH_HARNESS}, {BEFORE_TOO}")
    project.edit("t_lib.py", "!= 2", "!= 3")
    assert judged(project, base, b"12") == ("new", NOT_BEFORE)


def test_a_source_file_is_not_taken_for_a_build_file(project):
    project.write("configure_limits.py", "MOST = 1 << 30\n")
    body, before = "assert len(data) < MOST", "from configure_limits import MOST"
    base = before_adoption(project, python_target, body, before=before)
    project.write("configure_limits.py", "MOST = 1\n")
    assert judged(project, base)[0] == "new"
