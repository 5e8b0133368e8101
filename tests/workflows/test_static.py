"""What can be said about the workflows without running them."""

import re
import subprocess
import tomllib
from dataclasses import replace

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from ruamel.yaml import YAML

from fuzzgate.adopt import generated
from fuzzgate.adopt.followers import Follower
from fuzzgate.adopt.inputs import Inputs
from fuzzgate.adopt.source import Source
from fuzzgate.engines import ENGINES
from fuzzgate.github.transfer import CANDIDATES_ARTIFACT, CORPUS_ARTIFACT
from support import standins
from support.project import ROOT

SOURCE = Source(f"git+https://github.com/acme/fuzzgate@{'a' * 40}")
SETTINGS = generated.Settings(SOURCE, "dev/1.x")
TEXTS = generated.workflows(SETTINGS)
REUSABLE = generated.reusable_workflows()
EVERY = Inputs(runner="ubuntu-22.04", python="3.13", lfs=True, submodules=False).changed(
    ["max-parallel=2", "retention-days=5"]
)


def jobs_of(texts):
    return {
        f"{path.rpartition('/')[2]}:{name}": job
        for path, text in texts.items()
        for name, job in YAML(typ="safe").load(text)["jobs"].items()
    }


JOBS = jobs_of(TEXTS)
STEPS = [step for job in JOBS.values() for step in job["steps"]]


@pytest.mark.needs("actionlint", "zizmor")
@pytest.mark.parametrize("linter", [["actionlint"], ["zizmor", "--offline"]], ids=" ".join)
def test_the_linters_find_nothing_in_any_form(project, linter):
    forms = [
        replace(SETTINGS, inline=inline, **more)
        for inline in (True, False)
        for more in ({}, {"agent": True, "inputs": (EVERY, EVERY)})
    ]
    files = [
        project.write(path.replace("fuzz", f"form{number}"), text.encode())
        for number, form in enumerate(forms)
        for path, text in generated.workflows(form).items()
    ]
    files += ROOT.glob(".github/workflows/*.yml")
    done = subprocess.run([*linter, *files], cwd=project.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("inputs", [Inputs(runner="big", lfs=True), EVERY])
def test_callers_are_short_and_give_what_the_reusable_workflows_declare_and_need(inputs):
    settings = replace(SETTINGS, inline=False, agent=True, inputs=(inputs, inputs))
    callers = generated.workflows(settings)
    assert sum(text.count("\n") for text in callers.values()) <= 45
    for call in jobs_of(callers).values():
        path, commit = call["uses"].removeprefix("acme/fuzzgate/").split("@")
        called = YAML(typ="safe").load(REUSABLE[path])
        assert call["with"].items() >= inputs.chosen.items()
        assert commit == "a" * 40 and "concurrency" not in called
        for given, declared in (("with", "inputs"), ("secrets", "secrets")):
            assert set(call.get(given, ())) <= set(called["on"]["workflow_call"].get(declared, ()))
        # GitHub refuses to start a run whose called job asks for more, even a job that is skipped.
        asked = (pair for job in called["jobs"].values() for pair in job["permissions"].items())
        assert call["permissions"] == dict(sorted(asked))


def test_both_forms_have_the_same_steps_and_the_reusable_one_uses_every_input():
    def outline(jobs):
        return [[s.get("name") or s["uses"] for s in job["steps"]] for job in jobs.values()]

    followers = tuple(Follower(step, f"fuzz-{step}.yml") for step in ("comment", "sarif"))
    inline = generated.workflows(replace(SETTINGS, followers=followers))
    assert outline(jobs_of(REUSABLE)) == outline(jobs_of(inline))
    for text in REUSABLE.values():
        declared = YAML(typ="safe").load(text)["on"]["workflow_call"]["inputs"]
        assert set(re.findall(r"\binputs\.([\w-]+)", text)) == set(declared)


def test_a_runner_that_does_not_name_the_called_workflows_commit_gets_a_clear_error(tmp_path):
    script = next(s["run"] for s in jobs_of(REUSABLE)["comment.yml:comment"]["steps"] if "run" in s)
    env = {"FUZZGATE_SOURCE": "git+https://github.com/@", "RUNNER_TEMP": str(tmp_path)}
    done = subprocess.run(["bash", "-ec", script], env=env, capture_output=True, text=True)
    assert done.returncode == 1 and "Give the input 'source'" in done.stdout


def test_the_locks_hold_what_the_package_asks_for():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    for wanted, lock in (
        (project["project"]["dependencies"], "requirements.lock"),
        (project["build-system"]["requires"], "adopt/templates/backend.lock"),
    ):
        locked = dict(re.findall(r"(?m)^(\S+)==(\S+)", (ROOT / "ci/fuzzgate" / lock).read_text()))
        for requirement in map(Requirement, wanted):
            version = locked.get(canonicalize_name(requirement.name), "0")
            assert version in requirement.specifier, f"{requirement}: run `ci/nox -s lock`"


def test_only_the_required_check_goes_on_after_cancel_and_no_image_floats():
    unstoppable = [name for name, job in JOBS.items() if "always()" in job.get("if", "")]
    assert unstoppable == ["fuzz.yml:gate"]
    assert {job["runs-on"] for job in JOBS.values()} == {"ubuntu-24.04"}
    assert JOBS["fuzz-nightly.yml:fuzz"]["strategy"]["max-parallel"] == 8


def test_actions_are_pinned_by_commit_and_get_only_inputs_that_they_have():
    for step in (step for step in STEPS if "uses" in step):
        action = re.fullmatch(r"actions/([\w/-]+)@[0-9a-f]{40}", step["uses"])[1]
        assert set(step["with"]) <= set(standins.INPUTS[action].split())


WRITERS = {
    "fuzz-nightly.yml:storage": "fuzzgate ci storage",
    "fuzz-nightly.yml:bot": "nox -s fuzz_bot",
    "fuzz-nightly.yml:culprits": "fuzzgate culprits",
}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_job_that_can_write_runs_no_target(writer):
    writers = [name for name, job in JOBS.items() if "write" in job["permissions"].values()]
    assert writers == list(WRITERS)
    assert [name for name, job in JOBS.items() if "secrets." in str(job)] == writers[1:]
    install, command = (step["run"] for step in JOBS[writer]["steps"] if "run" in step)
    assert command.startswith(WRITERS[writer])
    assert "actions/cache" not in str(JOBS[writer]), "a job that runs targets can write a cache"
    calls = [line for line in install.splitlines() if line.startswith('"${pip')]
    locked = "--require-hashes --only-binary :all:|--no-deps --no-build-isolation"
    assert len(calls) == 3 and all(re.search(locked, call) for call in calls)


def test_no_step_that_runs_the_catalogs_code_has_a_token():
    commands = "fuzz_target|fuzz_deep|prune|setup|ci bisect "
    running = [s for s in STEPS if re.search(commands, s.get("run", ""))]
    assert len(running) == 8
    assert not any("token" in str(step).lower() for step in running)


def test_no_issue_waits_for_a_bisection_and_no_night_fails_by_one():
    nightly = {name.partition(":")[2]: job for name, job in JOBS.items() if "nightly" in name}
    assert [name for name, job in nightly.items() if "bisect" in job.get("needs", ())] == [
        "culprits"
    ]
    assert nightly["bisect"]["continue-on-error"] and nightly["culprits"]["continue-on-error"]


def test_a_night_without_a_plan_costs_no_leg_its_turn():
    (step,) = (step for step in STEPS if step.get("run") == "fuzzgate ci history")
    assert "needs.plan.result == 'success'" in step["if"]


def test_the_gate_never_saves_a_corpus():
    steps = [step for name, job in JOBS.items() if "fuzz.yml" in name for step in job["steps"]]
    saved = [step["with"]["path"] for step in steps if "cache/save" in step.get("uses", "")]
    assert set(saved) == {".fuzzgate/post/reads", "${{ runner.temp }}/fuzzgate"}
    assert "pack corpus" not in TEXTS[generated.GATE]


def test_the_required_check_always_runs_and_needs_every_other_job():
    gate = JOBS["fuzz.yml:gate"]
    others = [name.partition(":")[2] for name in JOBS if name.startswith("fuzz.yml:")][:-1]
    assert (gate["name"], gate["if"], gate["needs"]) == ("fuzz-gate", "always()", others)


def test_uploads_come_from_the_post_under_the_names_that_later_runs_look_for():
    uploads = [step["with"] for step in STEPS if "upload-artifact" in step.get("uses", "")]
    assert all(upload["path"].startswith(".fuzzgate/post/") for upload in uploads)
    looked_for = {CANDIDATES_ARTIFACT, CORPUS_ARTIFACT.format(group="${{ matrix.group }}")}
    assert looked_for <= {upload["name"] for upload in uploads}


def test_no_workflow_knows_an_engine():
    assert not re.search(rf"\b({'|'.join(ENGINES)})\b", "".join(TEXTS.values()), re.IGNORECASE)


def test_every_job_can_install_a_fuzzgate_that_is_a_submodule():
    texts = generated.workflows(generated.Settings(Source("./tools/fuzzgate"), "main")).values()
    jobs = [job for text in texts for job in YAML(typ="safe").load(text)["jobs"].values()]
    checkouts = [s for job in jobs for s in job["steps"] if "checkout@" in s.get("uses", "")]
    assert {step["with"].get("submodules") for step in checkouts} == {"recursive"}
