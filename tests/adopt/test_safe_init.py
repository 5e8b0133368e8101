"""`init` in a repository that has its own ignore rules, workflows, noxfile and fuzzers."""

import os
import pty
import shlex
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

from fuzzgate import cli
from fuzzgate.adopt.generated import GATE, NIGHTLY, WORKFLOWS
from support.commands import command_target
from support.harnesses import c_target
from support.project import FUZZGATE

URL = "git+https://example.invalid/fuzzgate"
PINNED, LATER = f"{URL}@{'a' * 40}", f"{URL}@{'b' * 40}"
NOX = [sys.executable, "-m", "nox"]
OWN_NOXFILE = '''\
#!/usr/bin/env python3
"""Ours."""
import nox

@nox.session(venv_backend="none")
def lint(session):
    pass
'''


@pytest.mark.parametrize(
    ("file", "rules"),
    [
        (".gitignore", "fuzz/\ncorpus/\n.github"),
        (".gitignore", "*.yml\n*.py\n*.log\n.*"),
        (".gitignore", "*"),
        (".git/info/exclude", "/fuzz\n"),
        ("fuzz/.gitignore", "*\n"),
    ],
)
def test_what_init_writes_can_be_committed_and_the_rest_stays_ignored(project, init, file, rules):
    project.write("lib.py", "def parse(text): pass")
    project.git("add", "lib.py")
    project.write(file, rules)
    project.write("fuzz/local.log", "")
    assert "An exception is now in" in init("--source", PINNED)
    later = ["fuzz/findings/1.yml", "corpus/starter/a.py", "corpus/_quarantine/starter/1"]
    for path in later:
        project.write(path, "")
    project.commit()
    committed = set(project.git("ls-files").split())
    assert {"fuzz/starter.py", "fuzz/targets.yml", "noxfile.py", GATE, NIGHTLY, *later} <= committed
    assert "fuzz/local.log" not in committed
    init("--source", PINNED)
    assert project.git("status", "--short") == ""


def test_smoke_warns_of_a_catalog_that_is_ignored_and_not_committed(project):
    command_target(project, "cat")
    project.write(".gitignore", "fuzz/")
    assert ".gitignore ignores it" in project.smoke(expect=0).output
    project.git("add", "-f", "fuzz")
    assert "ignores it" not in project.smoke(expect=0).output


def names_and_groups(text):
    workflow = YAML().load(text)
    scopes = [workflow, *workflow.get("jobs", {}).values()]
    return {workflow["name"], *(s["concurrency"]["group"] for s in scopes if "concurrency" in s)}


@pytest.mark.parametrize("theirs", [GATE, NIGHTLY, f"{WORKFLOWS}/other.yaml"])
def test_it_installs_beside_a_workflow_of_someone_else(project, init, theirs):
    text = "name: Fuzz nightly\nconcurrency:\n  group: fuzz-nightly-${{ github.ref }}\n"
    project.write(theirs, text)
    project.catalog({"t": c_target(project, "")})
    assert f"{theirs} is not fuzzgate's" in init("--source", PINNED, "--force", "--branch", "x")
    assert project.read(theirs) == text
    ours = [f"{WORKFLOWS}/fuzzgate.yml", f"{WORKFLOWS}/fuzzgate-nightly.yml"]
    for path in ours:
        assert names_and_groups(project.read(path)).isdisjoint(names_and_groups(text))
    assert "no workflow runs it" not in project.run("doctor").output

    (project.root / theirs).unlink()
    init("--check")
    assert f"updated  {ours[0]}" in init("--source", LATER)
    assert 'branches: ["x"]' in project.read(ours[0])
    assert len(list((project.root / WORKFLOWS).iterdir())) == 2


@pytest.mark.parametrize(
    "header", ["", '# /// script\n# dependencies = [\n#   "nox",\n# ]\n# ///\n']
)
def test_a_noxfile_is_extended_on_request_and_keeps_its_own_sessions(project, init, header):
    text = OWN_NOXFILE.replace('"""Ours', header + '"""Ours')
    project.write("noxfile.py", text.replace("\n", "\r\n").encode())
    assert "--extend-noxfile" in init("--source", PINNED)
    assert project.read("noxfile.py") == text
    assert "updated  noxfile.py" in init("--source", PINNED, "--extend-noxfile")
    assert "updated  noxfile.py" in init("--source", LATER, "--extend-noxfile")
    assert "kept     noxfile.py" in init("--source", LATER)
    written = (project.root / "noxfile.py").read_bytes()
    assert written.startswith(b"#!/usr/bin/env python3\r\n# /// script\r\n")
    assert (written.count(b"# /// script"), written.count(LATER.encode())) == (1, 1)
    listed = project.run("-l", program=NOX, env={"NOX_SCRIPT_MODE": "none"}, expect=0).stdout
    assert "* lint" in listed
    assert "- fuzz_smoke" in listed


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        ("import nox_poetry\n", "it imports nox_poetry"),
        ("def fuzz_smoke(session): pass\n", "fuzz_smoke would replace yours"),
        ("def (", "Python cannot read it"),
    ],
)
def test_a_noxfile_that_an_edit_could_break_is_left_alone(project, init, more, reason):
    project.write("noxfile.py", OWN_NOXFILE + more)
    assert reason in init("--source", PINNED, "--extend-noxfile")
    assert project.read("noxfile.py") == OWN_NOXFILE + more


@pytest.mark.parametrize("answer", ["y", "n"])
def test_on_a_terminal_it_asks_before_it_extends_a_noxfile(project, answer):
    project.write("noxfile.py", OWN_NOXFILE)
    ours, theirs = pty.openpty()
    os.write(ours, f"{answer}\n".encode())
    command = [*FUZZGATE, "init", "--source", PINNED]
    terminal = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    subprocess.run(command, cwd=project.root, check=True, timeout=120, **terminal)
    assert b"Add fuzzgate's sessions to it?" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert ("fuzzgate" in project.read("noxfile.py")) == (answer == "y")


def test_each_harness_of_another_fuzzer_is_named(project, init):
    harnesses = {
        "a/fuzz.go": ("go-fuzz", "package a\nfunc Fuzz(data []byte) int { return 0 }"),
        "b.c": ("honggfuzz", "int main() { HF_ITER(&buf, &len); }"),
        "c.rs": ("honggfuzz", "use honggfuzz::fuzz;"),
        "d.rs": ("afl.rs", "fn main() { afl::fuzz!(|data: &[u8]| {}); }"),
        "e.rs": ("bolero", "#[test]\nfn t() { bolero::check!().for_each(|_| {}); }"),
        "f.js": ("Jazzer.js", "module.exports.fuzz = function (data) {};"),
        "g.cc": ("FuzzTest", "FUZZ_TEST(Suite, Parses);"),
        "h.cs": ("SharpFuzz", "Fuzzer.OutOfProcess.Run(stream => {});"),
    }
    for path, (_, text) in harnesses.items():
        project.write(path, text)
    project.write("comment.cc", "// FUZZ_TEST(Suite, Parses);")
    for output in (init("--source", PINNED), init("--source", PINNED)):
        for path, (fuzzer, _) in harnesses.items():
            assert f"{path} is a harness for {fuzzer}, which" in output
        assert "comment.cc" not in output


# The libraries are portable, so they are loaded while this still looks like Linux.
ELSEWHERE = """
import os, select, signal, subprocess, sys, uuid, zoneinfo
import click, filelock, nox.__main__, pydantic, ruamel.yaml
sys.platform = sys.argv.pop(1)
sys.modules.update(resource=None, fcntl=None, termios=None, pty=None)
del os.pidfd_open, os.eventfd, os.killpg, os.pipe2, select.poll, signal.SIGKILL, signal.SIGUSR1
"""


@pytest.mark.parametrize(("platform", "system"), [("darwin", "macOS"), ("win32", "Windows")])
def test_off_linux_a_command_gives_one_line_and_a_container_command(project, platform, system):
    program = [sys.executable, "-c", f"{ELSEWHERE}\nimport fuzzgate.__main__", platform]
    result = project.run("repro", "t", "my input", program=program, expect=2)
    line, command = result.output.splitlines()
    assert line == f"error: fuzzgate needs Linux, and this is {system}. Run it in a container:"
    words = shlex.split(command)
    assert words[:2] == ["docker", "run"]
    assert f"{project.root}:/src" in words
    assert words[-1].endswith("&& fuzzgate repro t 'my input'")
    assert "smoke" in project.run("--help", program=program, expect=0).stdout


def test_off_linux_every_command_is_refused(monkeypatch, capsys):
    monkeypatch.setattr(sys, "platform", "darwin")
    for command in cli.COMMANDS:
        assert cli.run([command]) == 2
        assert "docker run" in capsys.readouterr().err


def test_off_linux_a_session_says_the_same_and_the_users_own_still_run(project, init):
    project.write("noxfile.py", OWN_NOXFILE)
    init("--source", PINNED, "--extend-noxfile")
    entries = [{"engine": name} for name in ("libfuzzer", "cargo-fuzz", "go", "afl")]
    entries += [{"engine": "jazzer", "class": "A"}, {"engine": "atheris", "harness": "a.py"}]
    entries += [{"engine": "command", "commands": ["a"]}]
    entries += [{"engine": "property", "generate": "a {seed} {rounds}"}]
    project.catalog({entry["engine"]: entry for entry in entries})
    program = [sys.executable, "-c", f"{ELSEWHERE}\nnox.__main__.main()", "darwin"]
    options = {"program": program, "env": {"NOX_SCRIPT_MODE": "none"}}
    project.run("-s", "lint", expect=0, **options)
    for session in ("fuzz_smoke", "fuzz_target(go)"):
        assert (
            "ci setup && fuzzgate smoke" in project.run("-s", session, expect=2, **options).output
        )
