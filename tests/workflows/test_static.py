"""What can be said about the workflows without running them."""

import re
import subprocess

import pytest
from ruamel.yaml import YAML

from fuzzgate.adopt import generated
from fuzzgate.adopt.init import differences, settings_for
from fuzzgate.adopt.source import Source
from fuzzgate.engines import ENGINES
from fuzzgate.github.transfer import CANDIDATES_ARTIFACT, CORPUS_ARTIFACT
from support import standins
from support.project import ROOT

SOURCE = Source(f"git+https://example.invalid/fuzzgate@{'a' * 40}")
TEXTS = generated.workflows(generated.Settings(SOURCE, "dev/1.x"))
JOBS = {
    f"{path.rpartition('/')[2]}:{name}": job
    for path, text in TEXTS.items()
    for name, job in YAML(typ="safe").load(text)["jobs"].items()
}
STEPS = [step for job in JOBS.values() for step in job["steps"]]


@pytest.mark.needs("actionlint", "zizmor")
@pytest.mark.parametrize("linter", [["actionlint"], ["zizmor", "--offline"]], ids=" ".join)
def test_the_linters_find_nothing(project, linter):
    files = [project.write(path, text.encode()) for path, text in TEXTS.items()]
    files.append(ROOT / ".github/workflows/tests.yml")
    done = subprocess.run([*linter, *files], cwd=project.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_this_repository_has_the_workflows_that_init_writes():
    assert list(differences(ROOT, settings_for(ROOT, ".", "main", check=True))) == []


def test_actions_are_pinned_by_commit_and_get_only_inputs_that_they_have():
    for step in (step for step in STEPS if "uses" in step):
        action = re.fullmatch(r"actions/([\w/-]+)@[0-9a-f]{40}", step["uses"])[1]
        assert set(step["with"]) <= set(standins.INPUTS[action].split())


def test_only_the_bot_can_write_and_it_runs_no_target():
    writers = [name for name, job in JOBS.items() if "write" in job["permissions"].values()]
    assert writers == ["fuzz-nightly.yml:bot"]
    assert [name for name, job in JOBS.items() if "secrets." in str(job)] == writers
    scripts = [step["run"] for step in JOBS[writers[0]]["steps"] if "run" in step]
    assert [script.split()[:3] for script in scripts] == [
        ["python", "-m", "pip"],
        ["nox", "-s", "fuzz_bot"],
    ]


def test_no_step_that_runs_the_catalogs_code_has_a_token():
    running = [s for s in STEPS if re.search("fuzz_target|fuzz_deep|prune|setup", s.get("run", ""))]
    assert len(running) == 6
    assert not any("token" in str(step).lower() for step in running)


def test_the_gate_never_saves_a_corpus():
    steps = [step for name, job in JOBS.items() if "fuzz.yml" in name for step in job["steps"]]
    saved = [step["with"]["path"] for step in steps if "cache/save" in step.get("uses", "")]
    assert saved == [".fuzzgate/post/reads"]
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


def test_a_cached_build_is_restored_before_time_passes():
    cached = [job for job in JOBS.values() if "fuzz-build@" in str(job)]
    assert [job["steps"][1]["name"] for job in cached] == ["Cache builds"] * 3


def test_no_workflow_knows_an_engine():
    assert not re.search(rf"\b({'|'.join(ENGINES)})\b", "".join(TEXTS.values()), re.IGNORECASE)


def test_every_job_can_install_a_fuzzgate_that_is_a_submodule():
    texts = generated.workflows(generated.Settings(Source("./tools/fuzzgate"), "main")).values()
    jobs = [job for text in texts for job in YAML(typ="safe").load(text)["jobs"].values()]
    assert {job["steps"][0]["with"].get("submodules") for job in jobs} == {"recursive"}
