"""The opt-in workflows of the comment and the upload: how `init` keeps them, and act runs them."""

import shutil
import subprocess
from dataclasses import replace

import pytest
from ruamel.yaml import YAML

from bot.secrecy import PRIVATE
from bot.world import Bug
from fuzzgate.adopt import generated
from fuzzgate.adopt.followers import Follower
from fuzzgate.adopt.source import Source
from fuzzgate.model.status import Verdict
from fuzzgate.reports.folder import OutFolder
from support import standins
from support.act import NEEDS_ACT, Hub
from support.fake_github import SPEC, TOKEN
from support.fake_github_scanning import CodeScanning

pytestmark = pytest.mark.needs(SPEC)

COMMENT, SARIF = (f".github/workflows/fuzz-{step}.yml" for step in ("comment", "sarif"))
ON = {"gate": {"comment": True}, "bot": {"sarif": True}}
PINNED, LATER = (f"git+https://github.com/acme/fuzzgate@{digit * 40}" for digit in "ab")
FOLLOWERS = (Follower("comment", COMMENT), Follower("sarif", SARIF))
INLINE = generated.Settings(Source(PINNED), "main", followers=FOLLOWERS)
FORMS = [generated.workflows(replace(INLINE, inline=inline)) for inline in (True, False)]


def load(text):
    return YAML(typ="safe").load(text)


@pytest.fixture
def init(world, monkeypatch):
    monkeypatch.setattr("fuzzgate.adopt.init.why_unreachable", lambda source: "")
    return lambda *options, expect=0: world.run("init", *options, expect=expect).stdout


@pytest.mark.parametrize("form", ["--inline", "--no-inline"])
def test_init_follows_the_keys_the_pin_the_runner_and_the_gates_name(world, init, form):
    project = world.project
    init("--source", PINNED, form, "--with", "runner=big", "--with", "lfs=true")
    assert not (project.root / COMMENT).exists()
    world.configure(**ON)
    assert f"{COMMENT} is missing" in init("--check", expect=1)
    project.edit(generated.GATE, "name: Fuzz\n", "name: Fuzzing\n")
    init("--source", LATER)
    for path, name in ((COMMENT, "Fuzzing"), (SARIF, "Fuzz nightly")):
        text = project.read(path)
        assert load(text)["on"]["workflow_run"]["workflows"] == [name]
        assert "b" * 40 in text and "big" in text and "lfs" not in text
    init("--source", LATER, "--force")
    assert load(project.read(COMMENT))["on"]["workflow_run"]["workflows"] == ["Fuzz"]

    project.edit(SARIF, "name: Fuzz sarif", "name: Alerts")
    world.configure()
    said = init("--source", LATER)
    assert f"removed  {COMMENT}" in said and not (project.root / COMMENT).exists()
    assert f"{SARIF} does nothing" in said and (project.root / SARIF).exists()


def test_private_disclosure_gets_neither_and_a_strangers_file_stays(world, init):
    world.project.write(COMMENT, theirs := "name: Theirs\n")
    world.configure(**ON)
    assert "fuzzgate-comment.yml" in init("--source", PINNED, "--force")
    world.configure(**PRIVATE | ON)
    init("--source", PINNED, "--force")
    names = {file.name for file in (world.project.root / COMMENT).parent.iterdir()}
    assert names == {"fuzz.yml", "fuzz-nightly.yml", "fuzz-comment.yml"}
    assert world.project.read(COMMENT) == theirs


@pytest.mark.parametrize(
    ("path", "write"), [(COMMENT, "pull-requests"), (SARIF, "security-events")]
)
def test_each_has_one_write_and_runs_only_its_step_from_the_default_branch(path, write):
    step = path.partition("fuzz-")[2].removesuffix(".yml")
    reusable = generated.reusable_workflows()[f".github/workflows/{step}.yml"]
    (call,) = load(FORMS[1][path])["jobs"].values()
    for text in (FORMS[0][path], reusable):
        (job,) = load(text)["jobs"].values()
        assert job["permissions"] == call["permissions"]
        assert [name for name, level in job["permissions"].items() if level == "write"] == [write]
        assert "ref" not in job["steps"][0]["with"] and "actions/cache" not in text
        _, last = (each["run"] for each in job["steps"] if "run" in each)
        assert last.startswith(f'"$RUNNER_TEMP/fuzzgate/bin/fuzzgate" {step} ')
    without = generated.workflows(replace(INLINE, followers=()))
    assert without.items() < FORMS[0].items(), "the gate and the nightly do not change"


@pytest.mark.needs("actionlint", "zizmor")
@pytest.mark.parametrize("linter", [["actionlint"], ["zizmor", "--offline"]], ids=" ".join)
def test_the_linters_find_nothing(project, linter):
    files = [
        project.write(path.replace("fuzz", f"form{number}"), texts[path].encode())
        for number, texts in enumerate(FORMS)
        for path in (COMMENT, SARIF)
    ]
    done = subprocess.run([*linter, *files], cwd=project.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


class TestUnderAct:
    pytestmark = NEEDS_ACT

    @pytest.fixture
    def hub(self, world, runner):
        world.project.git("remote", "remove", "origin")
        hub = Hub(world.project, runner, world.github, world.origin.parent)
        world.project.catalog(world.targets, **ON)
        return hub

    def follow(self, hub, world, workflow, artifact, **run):
        """As if run 77 had ended, and had uploaded the world's report."""
        about = {"name": artifact, "run": "77", "branch": "main", "head": 1}
        standins.add_entry(hub.artifacts.folder, lambda to: shutil.copytree(world.out, to), **about)
        run = {"id": 77, "run_attempt": 2, "conclusion": "failure", "head_branch": "main"} | run
        return hub.run(workflow, "workflow_run", {"workflow_run": run}, "refs/heads/main", "main")

    def test_a_forks_pull_request_gets_its_comment_through_the_caller(self, hub, world, init):
        init("--source", hub.runner.source)
        head, fork = world.push(), "stranger/widget"
        pull = world.tracker.add("stranger", "t", "", head="main", head_sha=head, fork=fork)
        world.report(Bug().having(blocks=True))
        report = OutFolder(world.out).read().model_copy(update={"verdict": Verdict.FAIL})
        (world.out / "report.json").write_text(report.model_dump_json())
        run = {"event": "pull_request", "head_sha": head, "head_repository": {"full_name": fork}}

        ran = self.follow(hub, world, "fuzz-comment.yml", "fuzz-report@attempt2", **run)

        assert ran.code == 0 and TOKEN not in ran.log, ran.log
        ((_, text),) = pull.comments
        assert "heap-buffer-overflow in read_chunk" in text and "/actions/runs/77" in text

    def test_only_the_default_branchs_own_nightly_is_uploaded_inline(self, hub, world, init):
        init("--source", hub.runner.source, "--inline")
        scanning, head = CodeScanning(world.github), world.push()
        world.report(Bug())
        for event, alerts in (("pull_request", 0), ("schedule", 1)):
            ran = self.follow(
                hub, world, "fuzz-sarif.yml", "fuzz-report", event=event, head_sha=head
            )
            assert (ran.code, len(scanning.alerts)) == (0, alerts), ran.log
