"""`init` with callers and with inline workflows: their pins, their settings and their edits."""

import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from ruamel.yaml import YAML

from bot.secrecy import PRIVATE
from fuzzgate import cli
from fuzzgate.adopt.generated import ACTIONS, GATE, NIGHTLY, NOXFILE
from fuzzgate.adopt.source import Source
from support.commands import command_target
from support.project import ROOT

A, B = "a" * 40, "b" * 40
PINNED, LATER = (f"git+https://github.com/acme/fuzzgate.git@{commit}" for commit in (A, B))


@pytest.fixture(autouse=True)
def catalog(project):
    command_target(project, "cat")


def jobs(project, path):
    return YAML(typ="safe").load(project.read(path))["jobs"]


def is_on(project, commit):
    return all(commit in project.read(path) for path in (GATE, NIGHTLY, NOXFILE))


def test_a_commit_on_github_gets_callers_and_the_name_of_their_check(project, init):
    assert "make `fuzz / fuzz-gate` a required check" in init("--source", PINNED)
    assert jobs(project, GATE)["fuzz"]["uses"] == f"acme/fuzzgate/.github/workflows/gate.yml@{A}"
    project.commit()
    init()
    init("--check")
    assert project.git("status", "--short") == ""
    assert "not in the gate" not in project.run("doctor").output


@pytest.mark.parametrize(
    "source", ["git+https://github.com/acme/fuzzgate@main", f"git+https://example.invalid/f@{A}"]
)
def test_other_sources_get_inline_workflows(project, init, source):
    assert "not a commit on GitHub" in init("--source", source, "--no-inline", expect=2)
    assert "the check to require is `fuzz-gate`" in init("--source", source)
    assert "gate" in jobs(project, GATE)


@pytest.mark.parametrize(("bumped", "other"), [(GATE, NIGHTLY), (NIGHTLY, GATE)])
def test_a_bump_of_a_caller_is_followed_and_never_undone(project, init, monkeypatch, bumped, other):
    monkeypatch.setattr(Source, "installed", lambda root: Source(PINNED))
    init()
    project.edit(bumped, A, f"{B} # v0.2.0")
    assert f"{other} differs" in init("--check", expect=1)
    for _ in range(2):
        assert f"To pin this one: fuzzgate init --source {PINNED}" in init()
        assert is_on(project, B) and "# v0.2.0" in project.read(bumped)
    init("--check")
    init("--source", PINNED)
    assert is_on(project, A) and "# v0.2.0" not in project.read(bumped)


def test_an_edited_caller_keeps_its_edits_through_an_upgrade(project, init):
    init("--source", PINNED)
    edits = "\n    name: Fuzzing\n    with:\n      runner: ${{ vars.RUNNER }}\n    permissions"
    project.edit(GATE, "\n    permissions", edits)
    edited = project.read(GATE)
    init("--check")
    assert "`Fuzzing / fuzz-gate`" in init("--source", LATER)
    assert is_on(project, B) and project.read(GATE) == edited.replace(A, B)
    assert "--force" in init("--inline", expect=2)
    assert "jobs.fuzz.with.runner" in init("--inline", "--force", expect=2)


@pytest.mark.parametrize("form", ["--inline", "--no-inline"])
def test_a_job_that_calls_somebody_elses_workflow_is_left_alone(project, init, form):
    init("--source", PINNED, form)
    theirs = "  lint:\n    uses: acme/ci/.github/workflows/gate.yml@v1\n"
    project.edit(GATE, "\njobs:\n", f"\njobs:\n{theirs}")
    edited = project.read(GATE)
    assert "lint / fuzz-gate" not in init("--source", LATER)
    assert is_on(project, B) and project.read(GATE) == edited.replace(A, B)


def test_without_the_noxfiles_pin_a_bump_is_not_guessed_at(project, init):
    init("--source", PINNED)
    project.write(NOXFILE, "import fuzzgate.sessions\nfuzzgate.sessions.register()\n")
    init("--check")
    project.edit(GATE, A, B)
    assert "Choose one with --source" in init(expect=2)
    assert B in project.read(GATE)


def test_settings_survive_upgrades_and_both_changes_of_form(project, init):
    init("--source", PINNED, "--with", "runner=big", "--with", "python=3.13", "--with", "lfs=true")
    project.edit(NIGHTLY, "lfs: true", "lfs: true, max-parallel: 3")
    given = {path: jobs(project, path)["fuzz"]["with"] for path in (GATE, NIGHTLY)}

    assert "a rule for `fuzz / fuzz-gate` would wait" in init("--inline", "--force")
    init("--source", LATER)

    fuzz = jobs(project, NIGHTLY)["fuzz"]
    checkout, python = (step["with"] for step in fuzz["steps"][1:3])
    assert (fuzz["runs-on"], fuzz["strategy"]["max-parallel"]) == ("big", 3)
    assert (checkout["lfs"], python["python-version"]) == (True, "3.13")
    assert "a rule for `fuzz-gate` would wait" in init("--no-inline")
    assert {path: jobs(project, path)["fuzz"]["with"] for path in given} == given
    init("--with", "runner=", "--with", "python=", "--with", "lfs=")
    assert "with" not in jobs(project, GATE)["fuzz"]


def test_an_inline_workflow_takes_its_settings_from_its_own_line(project, init):
    init("--source", PINNED, "--inline")
    project.edit(GATE, "# with: {}", "# with: {retention-days: 5}")
    assert f"updated  {GATE}" in init()
    assert set(re.findall(r"retention-days: (\d+)", project.read(GATE))) == {"5"}


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("runer=x", "Did you mean `runner`"),
        ("runner", "KEY=VALUE"),
        ("runner=${{ x }}", "--with runner:"),
        ("python=3.9", "--with python:"),
        ("retention-days=91", "90"),
    ],
)
def test_a_wrong_setting_is_refused_before_anything_is_written(project, init, setting, said):
    assert said in init("--source", PINNED, "--with", setting, expect=2)
    assert not (project.root / NOXFILE).exists()


def test_the_first_releases_workflows_stay_inline_with_their_bumps_until_asked(project, init):
    history = (ROOT / "tests/release/fixtures/public/origin.git-export").read_bytes()
    subprocess.run(["git", "fast-import", "--quiet"], input=history, cwd=project.root, check=True)
    project.git("reset", "-q", "--hard")
    bumped = f"{'c' * 40} # v99.0.0"
    project.write(GATE, project.read(GATE).replace(ACTIONS["checkout"], bumped).encode())

    said = init("--source", PINNED)

    assert "has edits" not in said and "the check to require is `fuzz-gate`" in said
    assert is_on(project, A) and "ubuntu-latest" not in project.read(GATE)
    assert bumped in project.read(GATE) and ACTIONS["checkout"] not in project.read(GATE)
    init("--check")
    assert "is now `fuzz / fuzz-gate`" in init("--no-inline")


def test_private_disclosure_is_always_inline(project, init):
    init("--source", PINNED)
    targets = {"t": {"engine": "libfuzzer"}}
    project.catalog(targets, **PRIVATE)
    assert cli.run(["ci", "needs", "--reusable"]) == 2
    said = init("--no-inline", expect=2)
    assert said.count("private disclosure needs inline") == 2
    assert "is now `fuzz-gate`" in init()
    assert jobs(project, NIGHTLY)["bot"]["environment"] == "fuzz-private"


def test_an_edited_public_workflow_is_not_passed_off_as_private(project, init):
    init("--source", PINNED, "--inline")
    project.edit(NIGHTLY, "17 2", "17 3")
    project.catalog({"t": {"engine": "libfuzzer"}}, **PRIVATE)
    assert "private disclosure would have to write it anew" in init(expect=2)
    init("--force")
    project.edit(NIGHTLY, "17 2", "17 3")
    assert "only its pin" in init()


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (f"git+ssh://git@example.invalid/acme/fuzzgate@{A}", "no SSH key"),
        (f"git+file:///srv/fuzzgate@{A}", "on this machine"),
        ("https://wheels.internal/fuzzgate.whl", "private network"),
    ],
)
def test_a_source_that_runners_cannot_reach_gets_a_warning(init, source, reason):
    assert reason in init("--source", source).partition("runners cannot reach")[2]


def test_so_does_a_repository_that_only_the_users_own_login_opens(init, project, monkeypatch):
    class WantsLogin(BaseHTTPRequestHandler):
        def do_GET(self):
            logins.append(self.headers["Authorization"])
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            self.end_headers()

    logins = []
    config = project.write("../config", "[http]\nextraHeader = Authorization: Basic bWU6bWU=\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
    with HTTPServer(("127.0.0.1", 0), WantsLogin) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        said = init("--source", f"git+http://127.0.0.1:{server.server_port}/fuzzgate@{A}")
        server.shutdown()
    assert "they have no login" in said and logins == [None]
