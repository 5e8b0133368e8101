"""The workflows' own steps, in the cases that the stories under act do not reach."""

import json
import os
import signal
import time
from contextlib import suppress

import psutil
import pytest
from ruamel.yaml import YAML

from fuzzgate.adopt import generated
from fuzzgate.adopt.source import Source
from fuzzgate.engines import engine_named
from fuzzgate.engines.values import Toolchain
from fuzzgate.github.event import base_of_event, fetch
from fuzzgate.github.runner import install_toolchains
from fuzzgate.model.errors import ToolError
from fuzzgate.store.catalog import load_catalog
from support.fake_github import SPEC, FakeGitHub
from support.fake_github_git import serve_git
from support.project import Project


@pytest.mark.parametrize(
    ("event", "base"),
    [
        ({"before": "0" * 40}, ""),
        ({"before": "--upload-pack=x"}, ""),
        ({}, ""),
        ({"pull_request": {"base": {"sha": "a" * 40}}}, "a" * 40),
    ],
    ids=["first push", "not a commit", "by hand", "no merge commit"],
)
def test_the_base_of_unusual_events(project, monkeypatch, event, base):
    project.commit()
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(project.write("event.json", json.dumps(event))))
    assert base_of_event(project.root) == base


@pytest.mark.needs(SPEC)
@pytest.mark.parametrize("by_ssh", [False, True], ids=["http", "ssh"])
def test_the_base_is_fetched_with_its_submodules_and_no_token_is_stored(
    project, tmp_path, monkeypatch, by_ssh
):
    local = ["-c", "protocol.file.allow=always"]
    library = Project(tmp_path / "library")
    pinned = library.commit("old")
    project.git(*local, "submodule", "add", library.root.as_uri(), "lib")
    base = project.commit()
    library.commit("new")
    project.git(*local, "submodule", "update", "--remote")
    project.commit()
    shallow = ["--depth=1", "--recurse-submodules", "--shallow-submodules"]
    project.git(*local, "clone", *shallow, project.root.as_uri(), tmp_path / "clone")
    monkeypatch.setenv("GIT_SSH_COMMAND", "false")  # A runner has no key.

    with FakeGitHub() as github:
        for name, value in github.env.items():
            monkeypatch.setenv(name, value)
        http = serve_git(github, library.root / ".git")
        address = f"git@127.0.0.1:{github.repository}.git" if by_ssh else http
        project.git("-C", tmp_path / "clone/lib", "remote", "set-url", "origin", address)
        assert fetch(tmp_path / "clone", base)

    assert project.git("-C", tmp_path / "clone/lib", "cat-file", "-t", pinned) == "commit"
    assert "extraheader" not in (tmp_path / "clone/.git/config").read_text()
    assert not fetch(tmp_path / "clone", "f" * 40)


@pytest.mark.needs("dpkg-query")
def test_missing_packages_then_the_engines_script_then_setup_each_run_once(
    project, monkeypatch, tmp_path
):
    project.write("bin/apt-get", '#!/bin/sh\necho "apt $*" >> done\n').chmod(0o755)
    project.write("bin/sudo", '#!/bin/sh\nexec "$@"\n').chmod(0o755)
    project.write("new/tool", "#!/bin/sh\necho setup >> done\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.root / 'bin'}{os.pathsep}{os.environ['PATH']}")
    (tmp_path / "path").touch()
    monkeypatch.setenv("GITHUB_PATH", str(tmp_path / "path"))
    script = 'echo engine >> done; echo "$PWD/new" >> "$GITHUB_PATH"'
    toolchain = Toolchain(debian_packages=["dpkg", "not-installed"], script=script)
    monkeypatch.setattr(type(engine_named("libfuzzer")), "toolchain", lambda *_: toolchain)
    target = {"engine": "libfuzzer", "setup": "tool"}
    project.catalog({"a": target, "b": target, "c": target | {"setup": "exit 7"}})

    with pytest.raises(ToolError, match="`setup` script exited with code 7"):
        install_toolchains(project.root, load_catalog(project.root).legs, [])

    assert project.read("done").splitlines() == [
        "apt -qq update",
        "apt -qq install -y --no-install-recommends not-installed",
        "engine",
        "setup",
    ]


@pytest.mark.needs("clang")
@pytest.mark.parametrize(
    ("workflow", "job", "name"),
    [
        (generated.GATE, "fuzz", "Fuzz"),
        (generated.NIGHTLY, "fuzz", "Fuzz"),
        (generated.NIGHTLY, "corpus", "Prune"),
    ],
)
def test_a_step_that_is_cancelled_or_out_of_time_stops_in_good_order(project, workflow, job, name):
    text = generated.workflows(generated.Settings(Source("."), "main"))[workflow]
    steps = YAML(typ="safe").load(text)["jobs"][job]["steps"]
    project.write("step.sh", next(step["run"] for step in steps if step.get("name") == name))
    project.write("noxfile.py", generated.noxfile(Source(".")))
    project.write(".fuzzgate/corpus/t/input", b"x")
    build = f"touch '{project.root}/started'; sleep 600"
    project.catalog({"t": {"engine": "libfuzzer", "build": build}})
    env = {"FUZZGATE_LEGS": "t", "SEED": "1", "NOX_SCRIPT_MODE": "none"}
    step = project.start("-eo", "pipefail", "step.sh", program=["bash"], env=env)
    while not (project.root / "started").exists():
        assert step.poll() is None, step.communicate()
        time.sleep(0.05)
    started = psutil.Process(step.pid).children(recursive=True)

    try:
        step.send_signal(signal.SIGINT)  # GitHub's runner signals this process, not its group.
        step.wait(timeout=30)
        assert not any(process.is_running() for process in started)
    finally:
        for process in started:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    assert "interrupted" in project.finish(step, expect=3).output
