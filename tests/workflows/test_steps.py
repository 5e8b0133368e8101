"""The workflows' own steps, in the cases that the stories under act do not reach."""

import json
import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from ruamel.yaml import YAML

from fuzzgate.adopt import generated
from fuzzgate.adopt.source import Source
from fuzzgate.engines import engine_named
from fuzzgate.engines.compiler_flags import CLANG_PACKAGES
from fuzzgate.engines.values import Toolchain
from fuzzgate.github import image
from fuzzgate.github.event import base_of_event, fetch
from fuzzgate.github.python import python_for
from fuzzgate.github.runner import compilers_key, install_toolchains, tool_cache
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
    project.write("bin/apt-get", '#!/bin/sh\necho "apt $*" >> done; [ $2 != update ]\n').chmod(
        0o755
    )
    project.write("bin/sudo", '#!/bin/sh\nexec "$@"\n').chmod(0o755)
    project.write("new/tool", "#!/bin/sh\necho setup >> done\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.root / 'bin'}{os.pathsep}{os.environ['PATH']}")
    (tmp_path / "path").touch()
    monkeypatch.setenv("GITHUB_PATH", str(tmp_path / "path"))
    script = 'echo engine >> done; echo "$PWD/new" >> "$GITHUB_PATH"'
    toolchain = Toolchain(debian_packages=["dpkg", "sudo", "not-installed"], script=script)
    monkeypatch.setattr(type(engine_named("libfuzzer")), "toolchain", lambda *_: toolchain)
    target = {"engine": "libfuzzer", "setup": "tool"}
    project.catalog({"a": target, "b": target, "c": target | {"setup": "exit 7"}})

    with pytest.raises(ToolError, match="`setup` script exited with code 7"):
        install_toolchains(project.root, load_catalog(project.root).legs, [])

    assert project.read("done").splitlines() == [
        "apt -qq update",
        "apt -qq -o Acquire::Retries=3 install -y --no-install-recommends not-installed",
        "engine",
        "setup",
    ]


def test_an_image_with_only_a_versioned_clang_needs_no_apt(project, monkeypatch):
    llvm, runtime = project.root / "llvm-18", "llvm-18/lib/clang/18/lib/linux/libclang_rt.fuzzer.a"
    for file in ("llvm-18/bin/clang", "llvm-18/bin/llvm-symbolizer", runtime):
        project.write(file, "#!/bin/sh\necho clang version 18.1.3\n").chmod(0o755)
    project.write("bin/dpkg-query", "#!/bin/sh\nexit 1\n").chmod(0o755)
    (project.root / "bin/clang-18").symlink_to(llvm / "bin/clang")
    (project.root / "bin/sh").symlink_to("/bin/sh")
    project.catalog({"t": {"engine": "libfuzzer", "build": "true"}})
    legs = load_catalog(project.root).legs
    monkeypatch.setenv("PATH", str(project.root / "bin"))
    monkeypatch.setenv("GITHUB_PATH", str(project.write("path", "")))
    monkeypatch.setenv("RUNNER_TEMP", str(project.root))

    install_toolchains(project.root, legs, [])

    links = project.read("path").strip()
    assert sorted(path.name for path in Path(links).iterdir()) == ["clang", "llvm-symbolizer"]
    keys = [compilers_key(project.root, legs), compilers_key(project.root, legs)]
    project.edit("llvm-18/bin/clang", "18.1.3", "18.1.8")
    keys.append(compilers_key(project.root, legs))
    monkeypatch.setenv("ImageVersion", "20990101.1")
    keys.append(compilers_key(project.root, legs))
    assert keys[0] == keys[1] and len(set(keys)) == 3
    (project.root / runtime).unlink()
    assert image.lacking(CLANG_PACKAGES) == ["libclang-rt-dev"]

    (llvm / "bin/llvm-symbolizer").unlink()
    for installer in ("sudo", "env"):
        script = f"#!/bin/sh\n: > '{llvm}/bin/llvm-symbolizer'\n"
        project.write(f"bin/{installer}", script).chmod(0o755)
    (project.root / "bin/bash").symlink_to("/bin/bash")
    project.write("path", "")
    install_toolchains(project.root, legs, [])
    assert Path(project.read("path").strip(), "llvm-symbolizer").exists()


def test_a_job_caches_the_tools_of_its_own_engines(project):
    project.catalog({name: {"engine": name} for name in ("go", "cargo-fuzz", "libfuzzer")})
    go, cargo, c = (tool_cache([leg]) for leg in load_catalog(project.root, check_paths=False).legs)
    assert (go[0], c[0]) == (["~/.cache/go-build", "~/go/pkg/mod"], [])
    assert {"~/.cargo/bin/cargo-fuzz", "~/.cargo/registry/cache"} < set(cargo[0])
    assert go[1] != cargo[1]


@pytest.mark.parametrize(
    ("files", "version"),
    [
        ({}, "3.12"),
        ({"pyproject.toml": 'requires-python = ">=3.8"'}, "3.12"),
        ({"pyproject.toml": '\ufeff[project]\r\nrequires-python = ">= 3.13.2"\r\n'}, "3.13"),
        ({"pyproject.toml": "requires-python = '>=3.9,<3.12' # soon"}, "3.11"),
        ({"lib/pyproject.toml": '[tool.poetry.dependencies]\npython = "^3.14"'}, "3.14"),
        ({"lib/setup.py": 'setup(name="a", python_requires="~=3.13", x=1)'}, "3.13"),
        ({"setup.cfg": "[options]\npython_requires = >=3.13\n"}, "3.13"),
        ({"other/pyproject.toml": 'requires-python = ">=3.13"'}, "3.12"),
        ({".python-version": "3.14.1\n", "setup.cfg": "python_requires = >=3.13"}, "3.14"),
        ({".python-version": "3.9\n", "setup.cfg": "python_requires = >=nonsense"}, "3.12"),
    ],
)
def test_the_python_version_is_one_that_the_targets_projects_allow(project, files, version):
    for path, text in files.items():
        project.write(path, text.encode())
    project.catalog({"t": {"engine": "atheris", "harness": "lib/fuzz/t.py"}})
    targets = load_catalog(project.root, check_paths=False).targets.values()
    assert python_for(project.root, targets) == version


@pytest.mark.parametrize(("age", "is_kept"), [(60, True), (-60, False)])
def test_a_cached_build_that_is_newer_than_the_checkout_is_dropped(project, age, is_kept):
    text = generated.workflows(generated.Settings(Source("."), "main"))[generated.GATE]
    steps = YAML(typ="safe").load(text)["jobs"]["fuzz"]["steps"]
    note, drop = (step["run"] for step in steps if "before-checkout" in step.get("run", ""))
    product = project.write(".fuzzgate/build/a/work/a.o", "")
    os.utime(product, (time.time() - age,) * 2)
    env = {"RUNNER_TEMP": str(project.root)}
    project.run("-eo", "pipefail", "-c", f"{note}\n{drop}", program=["bash"], env=env, expect=0)
    assert product.exists() == is_kept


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
