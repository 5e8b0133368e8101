"""Runs a project's workflows with act, in a network namespace that has only loopback.

    hub = Hub(project, runner, github, tmp_path)    # after `fuzzgate init --source runner.source`
    run = hub.pull_request("feature")
    assert run.results["gate"] == "success", run.log

A `Hub` is one repository on GitHub: its origin, artifacts and caches last from run to run.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from fuzzgate.adopt.generated import ACTIONS, WORKFLOWS
from support import standins
from support.fake_artifacts import FORK, OWN_REPOSITORY, FakeArtifacts
from support.fake_github import SPEC, TOKEN
from support.project import ROOT, Project

UPSTREAM = "acme/fuzzgate"
"""Where the tests' workflows find fuzzgate on GitHub."""
WHEELS = ROOT / ".toolchains/wheels"
OFFLINE_PIP = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(WHEELS), "PIP_CONFIG_FILE": os.devnull}
NEEDS_ACT = [
    pytest.mark.needs("act", "node", "unshare", "clang", "wheels", SPEC),
    # One worker runs them all, so that they share one `Runner`.
    pytest.mark.xdist_group("act"),
]

# Runs inside the namespace: brings loopback up, and hands out a socket that listens there.
_DOORMAN = """
import fcntl, os, socket, struct, sys
door, port, *command = sys.argv[1:]
with socket.socket() as control:
    fcntl.ioctl(control, 0x8914, struct.pack("16sH22x", b"lo", 0x41))  # SIOCSIFFLAGS: up
with socket.socket(fileno=int(door)) as out, socket.create_server(("127.0.0.1", int(port))) as s:
    socket.send_fds(out, [b"."], [s.fileno()])
os.execvp(command[0], command)
"""
_UNSHARE = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]


def build_wheel(folder):
    command = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, ROOT]
    subprocess.run(command, env=os.environ | OFFLINE_PIP, check=True)
    return next(folder.glob("fuzzgate-*.whl"))


def publish(folder):
    """Make a repository of this working tree's fuzzgate, and give its commit."""
    clone = Project(folder)
    shutil.copytree(ROOT / "ci/fuzzgate", folder / "ci/fuzzgate")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    return clone.commit()


class Runner:
    """What every run shares: fuzzgate's repository, the stand-ins, and the jobs' RUNNER_TEMP.

    That folder starts empty. The first job's own step installs fuzzgate there, and the cache of
    it holds for all later runs.
    """

    def __init__(self, folder):
        if subprocess.run([*_UNSHARE, "true"]).returncode:
            stop = pytest.fail if os.environ.get("CI") else pytest.skip
            stop("act runs only in a network namespace, which this user may not make. Use root.")
        self.upstream, self.actions = folder / "upstream", folder / "actions"
        self.temp, self.python = folder / "temp", folder / "python"
        self.commit = publish(self.upstream)
        self.source = f"git+https://github.com/{UPSTREAM}@{self.commit}"
        standins.write_actions(self.actions)
        self.temp.mkdir()
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", self.python], check=True)

    def write_reusable(self, folder, last_job):
        """The published workflows, and what act lacks: `job.workflow_sha`, and `--job` in them."""
        job = {"workflow_repository": UPSTREAM, "workflow_sha": self.commit}
        literal = json.dumps(f"'{json.dumps(job)}'")[1:-1]
        (folder / WORKFLOWS).mkdir(parents=True)
        for file in (ROOT / WORKFLOWS).iterdir():
            if "workflow_call:" not in file.read_text():
                continue
            workflow = YAML(typ="safe").load(file)
            names = list(workflow["jobs"])
            for later in names[names.index(last_job) + 1 :] if last_job in names else ():
                del workflow["jobs"][later]
            text = json.dumps(workflow).replace("toJSON(job)", literal)
            # A job that can write would repeat the first job's install, as the inline story's do.
            if len(names) > 1:
                text = text.replace('"CACHED": "false"', '"CACHED": "true"')
            (folder / WORKFLOWS / file.name).write_text(text)
        return folder


@dataclass
class WorkflowRun:
    number: int
    code: int
    events: list[dict]
    store: Path

    @property
    def log(self):
        return "\n".join(f"{e.get('job', '')} | {e['msg'].rstrip()}" for e in self.events)

    @property
    def results(self):
        """By job id. A matrix fails if a leg does; a job that did not run is absent."""
        ended = [(e["jobID"], e["jobResult"]) for e in self.events if "jobResult" in e]
        return dict(sorted(ended, key=lambda pair: pair[1] != "success"))

    def commands(self, *names):
        """The workflow commands that the runner obeyed."""
        return [event for event in self.events if event.get("command") in names]

    @property
    def summary(self):
        return "".join(event["content"] for event in self.commands("summary"))

    @property
    def artifacts(self):
        folder = self.store / "artifacts"
        own = (about for about in standins.entries(folder) if about["run"] == str(self.number))
        return {about["name"]: folder / str(about["id"]) / "content" for about in own}

    @property
    def report(self):
        assert "fuzz-report" in self.artifacts, self.log
        return json.loads((self.artifacts["fuzz-report"] / "report.json").read_text())


class Hub:
    def __init__(self, project, runner, github, folder):
        self.project, self.runner, self.github = project, runner, github
        self.store, self.origin, self._folder = folder / "store", folder / "origin.git", folder
        self.artifacts = FakeArtifacts(github, self.store / "artifacts")
        self._runs = self._attempt = 0
        project.git("init", "-q", "--bare", "-b", "main", self.origin)
        project.git("remote", "add", "origin", self.origin.as_uri())

    @property
    def caches(self):
        return standins.entries(self.store / "caches")

    def push(self, before, **options):
        event = {"before": before, "ref": "refs/heads/main"}
        return self.run("fuzz.yml", "push", event, "refs/heads/main", "main", **options)

    def pull_request(self, branch, *, fork=True, **options):
        merge = self._merge(branch)
        # As on GitHub, the event's base may lag behind the merge commit's first parent.
        stale = self.project.git("rev-list", "--max-parents=0", "main")
        pull = {"number": 7, "base": {"ref": "main", "sha": stale}, "head": {"ref": branch}}
        options |= {"branch": branch, "head": FORK if fork else OWN_REPOSITORY}
        event = {"number": 7, "pull_request": pull}
        return self.run("fuzz.yml", "pull_request", event, "refs/pull/7/merge", merge, **options)

    def merge_group(self, branch, **options):
        queue = "gh-readonly-queue/main/pr-7"
        event = {"merge_group": {"base_sha": self.project.git("rev-parse", "main")}}
        place = f"refs/heads/{queue}", self._merge(branch)
        return self.run("fuzz.yml", "merge_group", event, *place, branch=queue, **options)

    def night(self, event="schedule", inputs=None, **options):
        """`job="report"` stops a reusable workflow before the bot."""
        payload = {"inputs": inputs or {}}
        return self.run("fuzz-nightly.yml", event, payload, "refs/heads/main", "main", **options)

    def _merge(self, branch):
        tree = self.project.git("merge-tree", "--write-tree", "main", branch)
        return self.project.git("commit-tree", tree, "-p", "main", "-p", branch, "-m", "Merge")

    def run(
        self,
        workflow,
        event,
        payload,
        ref,
        commit,
        *,
        branch="main",
        head=OWN_REPOSITORY,
        job=None,
        secrets=None,
        lose="",
        full=False,
        again=False,
    ):
        """`lose` is a pattern of artifacts whose upload vanishes, and `full` refuses every upload.

        `again` repeats the last run.
        """
        self._runs += not again
        self._attempt = self._attempt + 1 if again else 1
        commit = self.project.git("rev-parse", commit)
        self.project.git("push", "-qf", "origin", "main", f"{commit}:refs/runs/{self._runs}")
        scratch = self._folder / f"run-{self._runs}-{self._attempt}"
        (scratch / "home").mkdir(parents=True)
        repository = {"default_branch": "main", "full_name": self.github.repository}
        (scratch / "event.json").write_text(json.dumps(payload | {"repository": repository}))
        variables = {
            **OFFLINE_PIP,
            **{name: value for name, value in self.github.env.items() if name != "GITHUB_TOKEN"},
            "GITHUB_RUN_ID": self._runs,
            "GITHUB_RUN_ATTEMPT": self._attempt,
            "GITHUB_REF": ref,
            "SHA_REF": commit,
            "GIT_CONFIG_COUNT": 1,
            "GIT_CONFIG_KEY_0": f"url.{self.runner.upstream.as_uri()}.insteadOf",
            "GIT_CONFIG_VALUE_0": f"https://github.com/{UPSTREAM}",
            "STANDIN_TEMP": self.runner.temp,
            "STANDIN_STORE": self.store,
            "STANDIN_ORIGIN": self.origin.as_uri(),
            "STANDIN_PYTHON": self.runner.python / "bin",
            "STANDIN_RUN": json.dumps({"branch": branch, "head": head}),
            "STANDIN_LOSE": lose,
            "STANDIN_FULL": "yes" if full else "",
        }
        file = self.project.root / WORKFLOWS / workflow
        command = [shutil.which("act"), event, "--json", "-C", self.project.root, "-W", file]
        command += ["-e", scratch / "event.json", *_CLOSED_ACT]
        command += _repeated("--env", variables)
        command += _repeated("--secret", {"GITHUB_TOKEN": TOKEN, **(secrets or {})})
        command += _repeated("--local-repository", self._repositories(scratch, job))
        code, output = self._in_namespace(command, scratch)
        return WorkflowRun(self._runs, code, [*map(_event, output.splitlines())], self.store)

    def _repositories(self, scratch, last_job):
        actions = {
            f"actions/{name}@{pin.split()[0]}": self.runner.actions / name
            for name, pin in ACTIONS.items()
        }
        reusable = self.runner.write_reusable(scratch / "upstream", last_job)
        return actions | {f"{UPSTREAM}@{self.runner.commit}": reusable}

    def _in_namespace(self, command, scratch):
        # Jobs get act's whole environment, so it has nothing of ours, not even our Python.
        ours = str(Path(sys.executable).parent)
        env = {
            "PATH": os.pathsep.join(folder for folder in os.get_exec_path() if folder != ours),
            "HOME": str(scratch / "home"),
            "ACT_DISABLE_VERSION_CHECK": "1",
            "DOCKER_HOST": f"unix://{scratch}/none.sock",
        }
        outside, inside = socket.socketpair()
        port = self.github.url.rpartition(":")[2]
        doorman = [sys.executable, "-c", _DOORMAN, str(inside.fileno()), port]
        with outside, inside, (scratch / "log").open("w") as log:
            act = subprocess.Popen(
                [*_UNSHARE, *doorman, *map(str, command)],
                cwd=scratch,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[inside.fileno()],
            )
            inside.close()
            try:
                with _serving(self.github, socket.recv_fds(outside, 1, 1)[1][0]):
                    act.wait(timeout=1800)
            finally:
                act.kill()
        return act.returncode, (scratch / "log").read_text()


_CLOSED_ACT = [
    *("-P", "ubuntu-24.04=-self-hosted", "--container-daemon-socket", "-"),
    *("--action-offline-mode", "--no-skip-checkout", "--no-cache-server"),
    # All jobs share one RUNNER_TEMP, in which one may install while another runs.
    *("--concurrent-jobs", "1"),
    *("--cache-server-addr", "127.0.0.1", "--artifact-server-addr", "127.0.0.1"),
    *("--env-file", os.devnull, "--secret-file", os.devnull),
    *("--var-file", os.devnull, "--input-file", os.devnull),
]


def _repeated(flag, values):
    return [word for name, value in values.items() for word in (flag, f"{name}={value}")]


def _event(line):
    return json.loads(line) if line.startswith("{") else {"msg": line}


@contextmanager
def _serving(github, descriptor):
    """Let the fake, which lives in this process, answer on the namespace's own loopback."""

    def accept():
        with suppress(OSError):
            while True:
                github.serve_connection(*listener.accept())

    with socket.socket(fileno=descriptor) as listener:
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield
        finally:
            listener.shutdown(socket.SHUT_RDWR)
