import os
import shutil
import subprocess
import sys

import pytest

from fuzzgate.adopt import generated
from fuzzgate.adopt.generated import GATE, NIGHTLY
from fuzzgate.adopt.reachability import why_unreachable
from fuzzgate.adopt.source import Source
from support.act import OFFLINE_PIP, build_wheel, publish
from support.harnesses import c_target, python_target
from support.project import Project

URL = "git+https://example.invalid/fuzzgate"
PINNED, LATER = f"{URL}@{'a' * 40}", f"{URL}@{'b' * 40}"


def test_workflows_below_the_repositorys_root_get_a_warning(project, init, monkeypatch):
    assert "runs no workflow" not in init("--source", PINNED)
    shutil.copytree(project.root / "fuzz", project.root / "lib/fuzz")
    monkeypatch.chdir(project.root / "lib")
    assert "runs no workflow of lib/.github" in init("--source", PINNED)


def test_one_command_writes_everything_and_a_second_changes_nothing(project, init):
    c_target(project, "sink = size;")
    project.commit()
    assert "fuzz-gate" in init("--source", PINNED)
    written = project.git("ls-files", "--others").split()
    for_git = [".gitignore", "corpus/.gitattributes"]
    assert written == [NIGHTLY, GATE, *for_git, "fuzz/targets.yml", "noxfile.py"]
    assert all(PINNED in project.read(path) for path in (GATE, NIGHTLY, "noxfile.py"))
    project.commit()
    init("--source", PINNED)
    init("--check")
    assert project.git("status", "--short") == ""


def test_a_new_source_moves_every_pin(project, init):
    init("--source", PINNED)
    assert LATER in init("--check", "--source", LATER, expect=1)
    init("--source", LATER)
    assert all(LATER in project.read(path) for path in (GATE, NIGHTLY, "noxfile.py"))


def test_an_edited_workflow_is_reported_and_replaced_only_by_force(project, init):
    init("--source", PINNED)
    project.edit(NIGHTLY, "17 2 * * *", "17 2 * * 1")
    assert '-    - cron: "17 2 * * 1"' in init("--check", expect=1)
    assert "has edits" in init("--source", LATER)
    assert "17 2 * * 1" in project.read(NIGHTLY)
    assert all(LATER in project.read(path) for path in (GATE, NIGHTLY, "noxfile.py"))
    init("--source", LATER, "--force")
    init("--check")


def test_a_workflow_of_an_earlier_version_is_updated(project, init, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(generated, "MAX_STEP_MINUTES", 99)
        init("--source", PINNED)
    init("--check", expect=1)
    assert f"updated  {NIGHTLY}" in init("--source", PINNED)


def test_crlf_and_a_bom_are_no_edit(project, init):
    init("--source", PINNED)
    project.write(GATE, project.read(GATE).replace("\n", "\r\n").encode("utf-8-sig"))
    init("--check")
    assert f"updated  {GATE}" in init("--source", LATER)


def test_the_users_own_files_are_kept_and_init_says_what_to_add(project, init):
    project.catalog({"t": c_target(project, "sink = size;")})
    python_target(project, "pass", name="p")
    project.write("noxfile.py", "import nox\n")
    project.write(".gitignore", b"caf\xe9\r\n/.nox")
    catalog = project.read("fuzz/targets.yml")
    output = init("--source", PINNED, "--force")
    assert "fuzzgate.sessions.register()" in output
    assert "  p:\n    engine: atheris\n    harness: fuzz/p.py" in output
    assert (project.read("noxfile.py"), project.read("fuzz/targets.yml")) == (
        "import nox\n",
        catalog,
    )
    ignored = (project.root / ".gitignore").read_bytes()
    assert ignored == b"caf\xe9\r\n/.nox\r\n.fuzzgate/\r\nfuzz-out/\r\n"


def test_the_gate_watches_the_default_branch_not_the_current_one(project, init):
    project.git("switch", "-qc", "master")
    project.commit()
    project.git("switch", "-qc", "add-fuzzing")
    init("--source", PINNED)
    assert 'branches: ["master"]' in project.read(GATE)


@pytest.mark.parametrize(
    "source",
    [
        "fuzzgate",
        "fuzzgate==0.1.0",
        "",
        "./missing",
        URL + "${{github.token}}",
        "https://u:p@h/x.whl",
    ],
)
def test_a_name_or_an_unsafe_source_is_refused_before_anything_is_written(project, init, source):
    assert "--source" in init("--source", source, expect=2)
    assert project.git("status", "--short") == ""


@pytest.mark.parametrize(
    ("record", "source"),
    [
        ({"url": "https://me:secret@h/f", "vcs_info": {"commit_id": "c"}}, "git+https://h/f@c"),
        (
            {"url": "https://h/f", "vcs_info": {"commit_id": "c"}, "subdirectory": "s"},
            "git+https://h/f@c#subdirectory=s",
        ),
        (
            {"url": "https://h/f.whl", "archive_info": {"hashes": {"sha256": "d"}}},
            "https://h/f.whl#sha256=d",
        ),
    ],
)
def test_the_source_is_pinned_to_what_was_installed(record, source, tmp_path):
    assert Source.of_record(record, tmp_path).text == source


def test_a_clone_stands_for_its_origin(project, tmp_path):
    project.git("remote", "add", "origin", "git@example.invalid:o/fuzzgate.git")
    commit = project.commit()
    source = Source.of_record({"url": project.root.as_uri(), "dir_info": {}}, tmp_path / "other")
    assert source.text == f"git+https://example.invalid/o/fuzzgate.git@{commit}"
    assert "not been pushed" in why_unreachable(source)
    project.git("update-ref", "refs/remotes/origin/main", commit)
    assert not Source.of_record({"url": project.root.as_uri()}, tmp_path / "other").is_unpushed


@pytest.fixture(scope="module")
def only_nox(tmp_path_factory):
    folder = tmp_path_factory.mktemp("only-nox")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    subprocess.run([*pip, "install", "-q", "nox"], env=os.environ | OFFLINE_PIP, check=True)
    return folder / "bin/nox"


def git_url(folder):
    return f"git+{folder.as_uri()}@{publish(folder)}"


@pytest.mark.needs("wheels", "clang")
@pytest.mark.xdist_group("only nox")
@pytest.mark.parametrize("release", [build_wheel, git_url])
def test_the_noxfile_needs_only_nox_and_that_fuzzgate_knows_its_source(
    project, init, only_nox, tmp_path, release
):
    c_target(project, "if (size > 3) abort();")
    init("--source", str(release(tmp_path / "published")))
    path = [folder for folder in os.get_exec_path() if not shutil.which("fuzzgate", path=folder)]
    env = OFFLINE_PIP | {"PATH": os.pathsep.join(path), "NOX_SCRIPT_VENV_BACKEND": "virtualenv"}
    session = ["-s", "fuzz_target(t)", "--", "--seconds", 1]
    red = project.run(*session, program=[only_nox], env=env, expect=1)
    finding_id = red.finding["id"]
    assert red.finding["status"] == "new"

    # The summary's command, with no report. As pipx does, the function runs a nox that is alone.
    pasted = red.text("summary.md").partition("```sh\n")[2].partition("\n")[0]
    shutil.rmtree(red.out)
    pipx = f'pipx() {{ [ "$1 $2" = "run nox" ] && shift 2 && "{only_nox}" "$@"; }}'
    again = project.run("-c", f"{pipx}; {pasted}", program=["sh"], env=env, expect=1)
    assert f"[{finding_id}]" in again.stdout

    second = Project(tmp_path / "second")
    second.run("init", program=[project.root / ".nox/_nox_script_mode/bin/fuzzgate"], expect=0)
    assert second.read("noxfile.py") == project.read("noxfile.py")

    if release is git_url:
        upstream = Project(tmp_path / "published")
        before = upstream.git("rev-parse", "HEAD")
        upstream.write("ci/fuzzgate/cli/matrix.py", "print('bumped'); raise SystemExit(5)")
        project.edit(GATE, before, upstream.commit())
        nox, env["NOX_SCRIPT_MODE"] = [project.root / ".nox/_nox_script_mode/bin/nox"], "none"
        said = project.run("-s", "fuzz_matrix", program=nox, env=env, expect=5)
        assert (said.stdout, "as the workflows do" in said.stderr) == ("bumped\n", True)
