"""The bot on the reports of real runs."""

import re
import shutil

import pytest

from bot.world import BRANCH
from support.fake_github import SPEC
from support.harnesses import python_target

pytestmark = pytest.mark.needs(SPEC)

BUGGY = "if {}:\n    raise KeyError(len(data))"


def plant(world, condition="data[:1] == b'X'"):
    world.targets = {"t": python_target(world.project, BUGGY.format(condition))}
    world.project.write(".gitignore", "__pycache__/\n")
    world.configure()


def paste(world, expect):
    (command,) = re.findall(r"```sh\n(.*?)\n```", world.issue.body, re.DOTALL)
    return world.project.run("-ec", command, program=["sh"], expect=expect)


def test_a_fix_is_noticed_while_the_pull_request_stays_unmerged(world):
    plant(world)
    world.real_night()
    shutil.rmtree(world.out)
    assert "KeyError" in paste(world, expect=1).stdout
    deep, _ = world.real_night()
    assert deep.finding["status"] == "known" and world.marker.runs == 2

    world.project.edit("t_lib.py", "raise KeyError(len(data))", "pass")
    fix = world.push("fix")
    world.real_night()
    assert world.issue.state == "closed" and fix in world.issue.comments[0][1]
    assert [pull.state for pull in world.tracker.pulls] == ["open"]
    world.merge()
    assert world.project.run("replay", expect=0).leg["replayed"] == 1


def test_a_large_input_is_reproduced_from_the_branch(world):
    plant(world, "len(data) > 5000")
    guests = world.origin.parent / "guests"
    world.project.write(guests / "t/large", b"x" * 5001)
    world.targets["t"]["triage_seconds"] = 2
    world.configure()
    world.real_night("--candidates", guests)
    world.project.git("update-ref", "-d", f"refs/remotes/origin/{BRANCH}")
    world.project.git("remote", "set-branches", "origin", "main")  # As in a shallow clone.
    assert "base64" not in world.issue.body and "KeyError" in paste(world, expect=1).stdout


def test_a_changed_harness_proves_no_fix(world):
    plant(world)
    world.real_night()
    world.project.edit("fuzz/t.py", "t_lib.parse(data)", "t_lib.parse(b'.' + data)")
    world.push()
    world.real_night()
    assert world.issue.state == "open" and "fuzz/t.py has changed" in world.issue.comments[0][1]


def test_each_route_of_each_leg_survives_the_merge_and_becomes_a_reproducer(world):
    body = "if data[:1] == b'A':\n    last(data)\nif data[:1] == b'B':\n    last(data[1:])"
    entry = python_target(world.project, body, before="def last(data):\n    return data[9999]")
    world.targets = {"t": entry, "u": entry}
    world.project.write(".gitignore", "__pycache__/\n")
    world.configure()
    scratch = world.origin.parent
    for name in world.targets:
        for data in (b"A", b"B"):
            world.project.write(scratch / "guests" / name / data.decode(), data)
        options = ["--seconds", 1, "--seed", 1, "--jobs", 1, "--candidates", scratch / "guests"]
        world.project.run("deep", name, *options, "--out", scratch / "legs" / name, expect=1)
    world.project.run("report", scratch / "legs", "--out", world.out, expect=1)
    world.bot()
    kept = sorted(path for path in world.paths() if path.startswith("corpus/_quarantine/"))
    assert (world.issue.state, [*map(world.blob, kept)]) == ("open", [b"A", b"B"] * 2)
