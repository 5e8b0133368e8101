"""Campaigns from end to end, on a property program that passes at once."""

import json
import shutil
import signal
import sys
import time

import pyrage
import pytest

from support.commands import command_target, property_entry
from support.harnesses import c_target
from support.project import Project

SMALL = ["--seconds", 2, "--checked", 1, "--seeds", 2, "--seed", 1]
ONE_BATCH = ["--session-seconds", 1]

# Files in the git folder steer the program without changing a source.
PROGRAM = """
[ -e .git/fail ] && { echo broken > "$FUZZGATE_RESULT/identity"; exit 1; }
[ -e .git/mute ] && exit
[ -e .git/edit ] && echo >> notes.txt
[ -e .git/wait ] && touch .git/waiting && sleep 30
sleep 0.1; count $2 6 4 0
"""

# Runs fuzzgate, and kills it just before or after its Nth write of a file whose path matches.
KILLER = """
import os, pathlib, re, signal, sys
from fuzzgate.cli import run
pattern, left, when = sys.argv[1], int(sys.argv[2]), sys.argv[3]
replace = pathlib.Path.replace
def counted(source, target):
    global left
    left -= bool(re.search(pattern, str(target)))
    if left or when == "after":
        replace(source, target)
    if not left:
        os.kill(os.getpid(), signal.SIGKILL)
pathlib.Path.replace = counted
sys.exit(run(sys.argv[4:]))
"""


def arrange(project):
    entry = property_entry(project, PROGRAM, build='cp .git/tool "$OUT/tool"')
    project.catalog({"t": entry})
    project.write(".git/tool", "one")
    project.write(".gitignore", "deps.lock\n")
    project.write("deps.lock", "one")
    project.write("notes.txt", "one")
    return project


def checkpoint(folder):
    return json.loads((folder / "campaign.json").read_text())


def states(folder):
    return [batch["state"] for batch in checkpoint(folder)["batches"]]


def snapshot(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.suffix != ".lock")
    return {file: file.read_bytes() for file in files}


def resume(project, *arguments, expect):
    return project.run("campaign", "--resume", "fuzz-out", *arguments, expect=expect)


def killed(project, pattern, count, when, *arguments):
    program = [sys.executable, "-c", KILLER, pattern, str(count), when]
    project.run("campaign", *arguments, program=program, expect=-signal.SIGKILL)


@pytest.fixture(scope="module")
def paused_once(tmp_path_factory):
    project = arrange(Project(tmp_path_factory.mktemp("campaign") / "my project"))
    return project, project.run("campaign", *SMALL, *ONE_BATCH, expect=4)


@pytest.fixture
def paused(paused_once, project):
    """A campaign with one batch of two, in a checkout that has moved."""
    shutil.copytree(paused_once[0].root, project.root, dirs_exist_ok=True)
    return project


def test_a_pause_is_no_pass(paused_once):
    _, result = paused_once
    assert (result.report["verdict"], result.leg["verdict"]) == ("error", "error")
    assert result.report["campaign"]["state"] == "paused"
    assert "<error" in result.text("junit.xml")
    assert "PAUSED" in result.stdout
    assert "fuzzgate campaign --resume fuzz-out" in result.stdout


def test_sittings_add_up_in_a_folder_that_travelled_as_an_artifact(paused):
    folder = (paused.root / "fuzz-out").rename(paused.root / "moved")
    (folder / ".gitignore").unlink()
    shutil.rmtree(paused.root / ".fuzzgate")
    result = paused.run("campaign", *SMALL, "--out", "moved", "--resume", "moved", expect=0)
    batches, standing = checkpoint(folder)["batches"], result.report["campaign"]
    assert (standing["state"], standing["diagnostic"]) == ("passed", True)
    assert "diagnostic" in result.stdout
    assert standing["reached"]["t"] == {
        "seconds": pytest.approx(sum(batch["seconds"] for batch in batches)),
        "checked": sum(batch["executions"] for batch in batches) * 6 // 10,
        "seeds": 2,
    }
    assert result.leg["fuzz_seconds"] == standing["reached"]["t"]["seconds"] >= 2

    paused.run("campaign", "--resume", "moved", expect=0)
    assert checkpoint(folder)["batches"] == batches


def test_the_default_minima_are_not_diagnostic(project):
    standing = arrange(project).run("campaign", *ONE_BATCH, expect=4).report["campaign"]
    assert standing["minima"] == {"seconds": 1800, "checked": 100_000, "seeds": 20}
    assert not standing["diagnostic"]


def rewrite(file, change):
    record = json.loads(file.read_text())
    change(record)
    file.write_text(json.dumps(record))


def test_a_damaged_record_is_refused_by_name_and_left_as_it_is(paused, paused_once):
    out = paused.root / "fuzz-out"
    batch, record = out / "batches/t-0001", out / "campaign.json"
    damages = {
        "batch t-0001 is missing its log": lambda: shutil.rmtree(batch),
        "batch t-0001 is missing its report.json": (batch / "report.json").unlink,
        "batch t-0001 has an altered log": lambda: (batch / "log").write_text(""),
        "batch t-0001 has an altered report.json": lambda: rewrite(batch / "report.json", len),
        "batch t-0002 is unrecorded, and is a duplicate of t-0001": lambda: shutil.copytree(
            batch, out / "batches/t-0002"
        ),
        "batch t-0001 is unrecorded": lambda: rewrite(record, lambda r: r["batches"].clear()),
        "batch t-0001 is duplicated": lambda: rewrite(
            record, lambda r: r["batches"].extend(r["batches"])
        ),
        "batch t-0001 was altered": lambda: rewrite(
            record, lambda r: r["batches"][0].update(seconds=9000)
        ),
        "campaign.json was altered": lambda: rewrite(record, lambda r: r["minima"].update(seeds=1)),
        "Upgrade fuzzgate": lambda: rewrite(record, lambda r: r.update(schema=2)),
        "campaign.json is unusable": lambda: record.write_text("{"),
        "there is no campaign.json": record.unlink,
    }
    for complaint, damage in damages.items():
        shutil.rmtree(out)
        shutil.copytree(paused_once[1].out, out)
        damage()
        before = snapshot(out)
        assert complaint in resume(paused, expect=2).stderr
        assert snapshot(out) == before


def test_changes_are_refused_by_name_until_they_are_undone(paused):
    before, catalog = snapshot(paused.root / "fuzz-out"), paused.read("fuzz/targets.yml")
    for name in ("deps.lock", ".git/tool", "added.c"):
        paused.write(name, "two")
    paused.write("fuzz/targets.yml", f"# a comment\n{catalog}")
    paused.edit("p.sh", "6 4", "7 3")
    (paused.root / "notes.txt").unlink()
    complaints = resume(paused, expect=2).stderr.splitlines()[1:-1]
    assert sorted(line.strip() for line in complaints) == [
        "the binary t:$OUT/tool has changed",
        "the binary t:p.sh has changed",
        "the catalog fuzz/targets.yml has changed",
        "the lock file deps.lock has changed",
        "the source added.c is new",
        "the source notes.txt is gone",
        "the source p.sh has changed",
    ]
    assert snapshot(paused.root / "fuzz-out") == before
    (arrange(paused).root / "added.c").unlink()
    resume(paused, expect=0)


def test_a_paused_campaign_is_neither_replaced_nor_given_other_terms(paused):
    assert "--resume fuzz-out" in paused.run("campaign", expect=2).stderr
    assert "--seeds, --seed" in resume(paused, "--seeds", 1, "--seed", 2, expect=2).stderr


@pytest.mark.parametrize(("switch", "code"), [("fail", 1), ("mute", 3)])
def test_a_failed_campaign_cannot_resume(paused, switch, code):
    switched = paused.write(f".git/{switch}", "")
    assert resume(paused, expect=code).report["campaign"]["state"] == "failed"
    switched.unlink()
    assert "batch t-0002 failed" in resume(paused, expect=2).stderr

    old = checkpoint(paused.root / "fuzz-out")
    out = paused.run("campaign", *SMALL, *ONE_BATCH, expect=4).out
    assert checkpoint(out / "earlier" / old["id"]) == old
    assert states(out) == ["passed"]


def test_a_kill_cannot_make_a_campaign_forget_a_failure(paused):
    switched = paused.write(".git/fail", "")
    killed(paused, "batches/", 1, "before", "--resume", "fuzz-out")
    switched.unlink()
    assert "t-0002 was cut off after it found" in resume(paused, expect=2).stderr
    assert list(paused.root.glob("fuzz-out/findings/*/input"))


def test_a_batch_during_which_a_source_changed_counts_for_nothing(paused):
    paused.write(".git/edit", "")
    result = resume(paused, expect=3)
    assert "notes.txt changed during batch t-0002" in result.leg["error"]
    assert states(result.out) == ["passed", "cut off"]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_running_campaign_holds_its_lock_and_survives_a_signal(paused, how):
    waiting = paused.write(".git/wait", "")
    first = paused.start("campaign", "--resume", "fuzz-out")
    while not (paused.root / ".git/waiting").exists():
        assert first.poll() is None
        time.sleep(0.05)
    assert "another run is writing" in resume(paused, expect=2).stderr
    first.send_signal(how)
    paused.finish(first, expect=4 if how is signal.SIGTERM else -how)
    waiting.unlink()
    result = resume(paused, expect=0)
    assert states(result.out) == ["passed", "cut off", "passed"]
    assert result.report["campaign"]["cut_off"] == ["t-0002"]


def test_a_kill_on_either_side_of_each_write_loses_only_the_running_batch(project):
    """Its writes: the new record, a batch's start, log, report and result, and the last state."""
    arrange(project)
    out, ours = project.root / "fuzz-out", r"campaign\.json|batches/"
    terms = ["--seconds", 1, "--checked", 1, "--seeds", 4, *ONE_BATCH]
    killed(project, ours, 1, "before", *terms)
    killed(project, ours, 1, "after", *terms)
    expected = []
    for count in range(1, 6):
        for when in ("before", "after"):
            killed(project, ours, count, when, "--resume", "fuzz-out", *ONE_BATCH)
            done = count - (when == "before")
            expected += [] if done == 0 else ["cut off"] if done < 4 else ["passed"]
            assert states(out) == expected
            assert json.loads((out / "report.json").read_text())["verdict"] == "error"
    reached = resume(project, expect=0).report["campaign"]["reached"]["t"]
    batches = checkpoint(out)["batches"]
    assert states(out) == [*expected, "passed"]
    assert len({batch["seed"] for batch in batches}) == len(batches)
    assert reached["seeds"] == 4
    assert reached["checked"] == sum(b["checked"] for b in batches if b["state"] == "passed")


def test_a_private_record_gives_no_way_to_a_finding(project):
    key = pyrage.x25519.Identity.generate()
    entry = property_entry(project, 'echo $1 >> .git/seeds; echo "secret words"; exit 1')
    project.catalog({"t": entry}, disclosure="private", encrypt_to=str(key.to_public()))
    result = project.run("campaign", *SMALL, expect=1)
    (clear_copy,) = project.root.glob(".fuzzgate/clear/*")
    record = b"".join(snapshot(clear_copy / "batches").values())
    finding = json.loads((clear_copy / "report.json").read_text())["findings"][0]["id"]
    public = b"".join([*snapshot(result.out).values(), result.output.encode()])
    for secret in ("secret words", project.read(".git/seeds").split()[0], finding):
        assert secret.encode() in record
        assert secret.encode() not in public


def test_a_broken_build_begins_no_campaign(project):
    project.catalog({"t": property_entry(project, PROGRAM, build="false", check="true")})
    assert not (project.run("campaign", expect=3).out / "campaign.json").exists()


def test_a_known_bug_does_not_fail_a_campaign(project):
    command_target(project, "grep -q ab")
    known = project.smoke(expect=1).finding["id"]
    project.run("quarantine", "add", known, "--reason", "later", expect=0)
    assert project.run("campaign", *SMALL, expect=0).finding["status"] == "known"


@pytest.mark.needs("clang")
def test_each_target_reaches_its_minima_also_after_the_checkout_moved(project, tmp_path):
    resting = {
        "engine": "command",
        "commands": ["true"],
        "quarantine": {"reason": "r", "exit": "e"},
    }
    targets = {"c": c_target(project, "sink = size;", name="c"), "resting": resting}
    project.catalog(targets | {"t": {"engine": "command", "commands": ["cat"]}})
    project.run("campaign", *SMALL, *ONE_BATCH, expect=4)
    moved = Project(project.root.rename(tmp_path / "another place"))
    result = resume(moved, expect=0)
    assert "left out: resting" in result.stdout
    for leg in result.report["targets"]:
        reached = result.report["campaign"]["reached"][leg["name"]]
        assert (reached["seeds"], reached["checked"]) == (2, leg["executions"])
    assert [leg["name"] for leg in result.report["targets"]] == ["c", "t"]


def test_a_folder_that_would_hide_sources_is_refused(project):
    arrange(project).write("src/code.c", "one")
    project.commit()
    for out in (".", "src"):
        assert "holds sources" in project.run("campaign", *SMALL, "--out", out, expect=2).stderr
        assert not (project.root / out / "campaign.json").exists()
