"""Clones as workflows and containers have them: shallow, read-only, converted, or another's."""

import os
import shutil

import pytest

from fuzzgate.model.errors import ToolError
from fuzzgate.system import git
from fuzzgate.system.diff import Diff
from fuzzgate.system.export import export
from support.harnesses import python_target
from support.project import Project

BUG = "if data == b'a\\nb': {}['key']"
OTHERS = {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1", "GIT_CONFIG_GLOBAL": os.devnull}


def clone(project, folder, *options):
    project.git("clone", "-q", *options, project.root.as_uri(), folder)
    return Project(folder)


def files_in(folder):
    return {file: file.stat().st_mtime_ns for file in (folder, *folder.rglob("*"))}


@pytest.fixture
def known(project):
    project.catalog({"t": python_target(project, BUG)})
    project.commit()
    project.write(".git/input", b"a\nb")
    finding_id = project.run("triage", "t", ".git/input", expect=1).finding["id"]
    added = project.run("quarantine", "add", finding_id, "--reason", "later", expect=0)
    assert "corpus/.gitattributes" in added.stdout
    project.commit()
    return finding_id


def test_a_shallow_clone_knows_a_finding_whose_line_was_edited_and_moved(project, known, tmp_path):
    python_target(project, "size = 1\n\n" + BUG.replace("{}", "dict()"), before="import os\n" * 9)
    project.commit()
    finding = clone(project, tmp_path / "shallow", "--depth=1").run("replay", expect=0).finding
    assert (finding["id"], finding["status"]) == (known, "known")


def test_a_repository_that_git_distrusts_is_named_as_the_cause(project):
    project.catalog({"t": python_target(project, "assert not data")})
    base = project.commit()
    result = project.smoke("--base", base, expect=1, env=OTHERS)
    assert "dubious ownership" in result.finding["occurrences"][0]["reason"]
    assert "safe.directory" in result.report["base"]["problem"]


def test_a_failed_git_call_is_no_answer(project, tmp_path):
    project.commit()
    assert git.commit_of(project.root, "nothing") == git.commit_of(tmp_path) == ""
    with pytest.raises(ToolError, match="git says"):
        Diff(project.root, "1" * 40).old_lines("file", 1)


def test_the_base_is_asked_without_a_write_to_git(project):
    project.catalog({"t": python_target(project, "assert not data", build="git describe --tags")})
    base = project.commit()
    project.git("tag", "v1")
    project.edit("t_lib.py", "def parse", "\ndef parse")
    before = files_in(project.root / ".git")
    assert project.smoke("--base", base, expect=0).finding["status"] == "preexisting"
    assert files_in(project.root / ".git") == before


def test_submodules_are_exported_and_a_shallow_one_is_named(project, tmp_path):
    library = Project(tmp_path / "library")
    library.write("version", "first\nold\n")
    library.commit()
    allowed = ("-c", "protocol.file.allow=always")
    project.git(*allowed, "submodule", "add", library.root.as_uri(), "lib")
    base = project.commit()
    library.write("version", "inserted\nfirst\nnew\n")
    library.commit()
    project.git(*allowed, "submodule", "update", "--remote")
    project.commit()
    assert (
        export(project.root, base, tmp_path / "a") / "lib/version"
    ).read_text() == "first\nold\n"
    assert Diff(project.root, base).old_lines("lib/version", 2) == range(1, 2)

    shallow = clone(project, tmp_path / "shallow")
    shallow.git(*allowed, "submodule", "update", "--init", "--depth=1")
    with pytest.raises(ToolError, match="the submodule lib is shallow"):
        export(shallow.root, base, tmp_path / "b")


def test_a_sparse_checkout_exports_the_whole_base(project, tmp_path):
    project.write("outside/file", "text")
    base = project.commit()
    project.git("sparse-checkout", "set", "inside")
    assert (export(project.root, base, tmp_path / "base") / "outside/file").exists()


@pytest.mark.parametrize(
    ("line", "old", "is_added"),
    [
        (1, [1], False),
        (2, [], True),
        (3, [2], False),
        (4, [3], True),
        (5, [4], False),
        (6, [6], False),
    ],
)
def test_todays_lines_are_mapped_to_the_bases(project, line, old, is_added):
    project.write("a [1].c", "a\nb\nc\nd\ngone\ne\n")
    diff = Diff(project.root, project.commit())
    project.write("a [1].c", "a\ninserted\nb\nedited\nd\ne\n")
    assert (list(diff.old_lines("a [1].c", line)), diff.adds("a [1].c", line)) == (old, is_added)


def test_autocrlf_leaves_a_reproducer_alone(project, known, tmp_path):
    converted = clone(project, tmp_path / "windows", "-c", "core.autocrlf=true")
    assert converted.run("replay", expect=0).leg["retests"][0]["result"] == "fails"


@pytest.mark.parametrize("has_hash", [True, False])
def test_an_altered_reproducer_is_an_error_and_is_not_lifted(project, known, has_hash):
    record, path = f"fuzz/findings/{known}.yml", f"corpus/_quarantine/t/{known}"
    if not has_hash:
        project.edit(record, "    sha256:", "    # sha256:")
    project.write(path, b"a\r\nb")
    result = project.run("replay", expect=3)
    assert f"git show COMMIT:./{path} > {path}" in result.leg["error"]
    assert "quarantine lift" not in result.output
    assert "no longer the input" in project.run("quarantine", "lift", known, expect=3).stderr
    shutil.copy(project.root / ".git/input", project.root / path)
    project.run("replay", expect=0)


def test_committed_merge_markers_are_noticed_without_a_hash(project, known):
    project.edit(f"fuzz/findings/{known}.yml", "    sha256:", "    # sha256:")
    project.write(f"corpus/_quarantine/t/{known}", b"<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n")
    project.commit()
    assert "no longer the input" in project.run("replay", expect=3).leg["error"]
