"""`fuzzgate bisect` on real histories."""

import shutil

import pytest

from bot.secrecy import KEY, PRIVATE
from support.harnesses import c_target, python_target
from support.project import Project

BUG, OTHER_BUG = "if data: {}['key']", "if data: 1 / 0"


def history(project, *bodies, **keys):
    """A commit for each body of `parse`, oldest first."""
    commits = []
    for number, body in enumerate(bodies):
        project.catalog({"t": python_target(project, body, before="#\n" * number, **keys)})
        commits.append(project.commit(f"step {number}"))
    return commits


def found(project, env=None):
    project.write(".git/input", b"x")
    result = project.run("triage", "t", ".git/input", "--no-minimize", expect=1, env=env)
    return result.finding["id"]


def files_of(project):
    files = (path for path in project.root.rglob("*") if ".fuzzgate" not in path.parts)
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files if path.is_file()}


def test_it_steps_over_a_broken_commit_and_leaves_the_checkout_alone(project):
    commits = history(project, "pass", "pass", BUG, "(", BUG, BUG)
    finding = found(project)
    project.write("notes.txt", "not committed")
    before = files_of(project)
    result = project.run("bisect", finding, expect=0)
    assert result.stdout == f"This commit added the bug: {commits[2]} step 2\n"
    assert files_of(project) == before

    result = project.run("bisect", finding, "--good", commits[4], expect=0)
    assert commits[2] in result.stdout
    assert "is not shown to be good" in result.stderr
    assert "not a commit" in project.run("bisect", finding, "--good", "nowhere", expect=2).stderr
    assert "git fetch origin" in project.run("bisect", "0" * 12, expect=2).stderr


def test_another_bug_is_no_answer_and_a_range_remains(project):
    commits = history(project, "pass", OTHER_BUG, BUG)
    result = project.run("bisect", found(project), expect=0)
    assert [commit in result.stdout for commit in commits] == [False, True, True]
    assert f"{commits[1][:12]} skip: another bug stops the input first" in result.stderr


def test_a_bug_is_followed_through_a_rename_and_may_be_older_than_all_that_builds(project):
    commits = history(project, "(", BUG)
    python_target(project, "inner(data)", before=f"def inner(data):\n    {BUG}")
    project.commit()
    result = project.run("bisect", found(project), expect=0)
    assert "older than anything that builds" in result.stdout
    assert commits[1] in result.stdout


@pytest.mark.needs("clang")
def test_commits_before_the_harness_get_todays(project):
    commits = []
    for body in ("", "if (size) { char *p = calloc(8, 1); sink = p[8]; free(p); }"):
        entry = c_target(project, body)
        project.git("add", "src")
        project.git("commit", "-qm", "product")
        commits.append(project.git("rev-parse", "HEAD"))
    project.catalog({"t": entry})
    assert commits[1] in project.run("bisect", found(project), expect=0).stdout


def test_a_file_that_comes_with_todays_harness_is_not_the_old_commits(project):
    project.write("README", "nothing yet")
    project.commit()
    commits = history(project, BUG, BUG)
    result = project.run("bisect", found(project), expect=0)
    assert f"This commit added the bug: {commits[0]}" in result.stdout


def test_an_edit_of_the_harness_is_not_blamed_for_what_it_uncovers(project):
    commits = history(project, "pass", "if data == b'!x': {}['key']")
    project.edit("fuzz/t.py", "parse(data)", "parse(b'!' + data)")
    project.commit()
    assert commits[1] in project.run("bisect", found(project), expect=0).stdout


def test_an_input_that_fails_now_and_then_gets_enough_tries(project, tmp_path):
    count = f"f = open({str(tmp_path / 'runs')!r}, 'ab', 0); f.write(data)\n"
    flaky = count + "if data and f.tell() % 3 == 1: {}['key']"
    commits = history(project, "pass", flaky, flaky, flaky)
    result = project.run("bisect", found(project), expect=0)
    assert f"This commit added the bug: {commits[1]}" in result.stdout
    assert "gets more tries" in result.stderr


def test_a_hang(project):
    commits = history(project, "pass", "while data: pass", "while data: pass", timeout=2)
    assert commits[1] in project.run("bisect", found(project), expect=0).stdout


def test_a_recorded_bug_that_is_fixed_by_now_and_a_shallow_clone(project, tmp_path):
    commits = history(project, "pass", BUG, BUG)
    project.run("quarantine", "add", finding := found(project), "--reason", "later", expect=0)
    shutil.rmtree(project.root / "fuzz-out")
    project.commit()
    project.git("clone", "-q", "--depth=2", f"file://{project.root}", tmp_path / "shallow")
    result = Project(tmp_path / "shallow").run("bisect", finding, expect=3)
    assert "git fetch --unshallow" in result.stdout

    history(project, "pass")
    project.git("checkout", "-qb", "side", commits[0])
    side = project.commit("elsewhere")
    project.git("checkout", "-q", "main")
    result = project.run("bisect", finding, "--good", side, expect=0)
    assert commits[1] in result.stdout
    assert "on which it was found" in result.stderr
    assert "is no ancestor" in result.stderr


def test_a_bug_that_is_not_committed(project):
    history(project, "pass")
    python_target(project, BUG)
    assert "not committed" in project.run("bisect", found(project), expect=0).stdout


def test_the_commit_that_moves_a_submodule_is_named(project, tmp_path):
    library = Project(tmp_path / "library")
    pins = history(library, "pass", BUG)
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.root, "lib")
    commits = []
    for pin in (pins[0], pins[0], pins[1], pins[1]):
        project.git("-C", "lib", "checkout", "-q", pin)
        commits += history(project, "import lib.t_lib; lib.t_lib.parse(data)")
    assert commits[2] in project.run("bisect", found(project), expect=0).stdout


def test_a_build_that_the_budget_cuts_off_is_not_called_broken(project):
    history(project, "pass", build="sleep 600")
    history(project, BUG)
    result = project.run("bisect", found(project), "--seconds", 8, expect=3)
    assert "time ran out" in result.output
    assert "skip" not in result.stderr


def test_a_private_finding_by_its_public_id(project):
    commits = history(project, "pass", BUG)
    project.catalog({"t": python_target(project, BUG)}, **PRIVATE)
    alias = found(project, env=(env := {"FUZZGATE_AGE_KEY": KEY}))
    shutil.rmtree(project.root / ".fuzzgate")
    assert "FUZZGATE_AGE_KEY" in project.run("bisect", alias, expect=3).stderr
    assert commits[1] in project.run("bisect", alias, env=env, expect=0).stdout


def test_a_bug_is_followed_into_a_function_that_was_rewritten(project):
    commits = history(project, "pass", "if data: int(data)")
    project.write("numerals.py", "def read(text):\n    return text and int(text, 10)\n")
    project.write("t_lib.py", "from numerals import read as parse\n")
    project.commit()
    assert f"added the bug: {commits[1]}" in project.run("bisect", found(project), expect=0).stdout


def test_a_module_that_had_another_name_is_not_taken_for_new_code(project):
    project.write("old_lib.py", "def read(text):\n    if text:\n        dict()['key']\n")
    project.commit()
    project.git("rm", "-q", "old_lib.py")
    renamed, _ = history(project, BUG, BUG)
    result = project.run("bisect", found(project), expect=0)
    assert "older than anything that builds" in result.stdout and renamed in result.stdout


def test_a_bug_that_has_returned_is_not_blamed_on_its_first_culprit(project):
    history(project, "pass", BUG, BUG, BUG, BUG, BUG)
    project.run("quarantine", "add", finding := found(project), "--reason", "later", expect=0)
    python_target(project, "pass")
    project.run("quarantine", "lift", finding, expect=0)
    project.commit()
    (again,) = history(project, BUG)
    assert f"added the bug: {again}" in project.run("bisect", finding, expect=0).stdout
