"""From a night's new finding to the comment that links its commit."""

import json

from bot.secrecy import KEY, PRIVATE
from bot.world import Bug
from fuzzgate.disclosure.keyring import Keyring
from fuzzgate.disclosure.private import PrivateDisclosure
from fuzzgate.github.bot.culprits import read_bisections
from support.harnesses import python_target


def tell(world, finding, conclusion, *suspects, expect=0, **fields):
    done = {"finding": finding, "conclusion": conclusion, "suspects": suspects, "builds": 3}
    folder = world.out.parent / "bisections"
    folder.mkdir(exist_ok=True)
    (folder / "one.json").write_text(json.dumps({"count": len(suspects), **done, **fields}))
    return world.run("culprits", folder, expect=expect)


def test_the_issue_gets_one_comment_that_links_the_commit_and_mentions_no_one(world):
    older, culprit = world.push(), world.push("Thanks, @someone; fixes #1")
    world.night(bug := Bug())
    for _ in range(2):
        tell(world, bug.id, "range", culprit, older)
    assert f"`fuzzgate bisect {bug.id}`" in world.issue.body
    ((_, text),) = world.issue.comments
    assert f"/acme/widget/commit/{culprit})" in text and f"/commit/{older})" in text
    assert "@" not in text and "#1" not in text


def test_no_comment_without_an_answer_or_an_issue_or_for_a_foreign_commit(world):
    commit = world.push()
    world.night(bug := Bug())
    tell(world, bug.id, "untestable", commit)
    tell(world, bug.id, "out of time", commit, count=500)
    tell(world, "0" * 12, "commit", commit)
    assert "not on this branch" in tell(world, bug.id, "commit", "a" * 40, expect=3).stderr
    assert "not a usable" in tell(world, bug.id, "commit", "@someone", expect=3).stderr
    assert world.issue.comments == []


def test_the_search_starts_from_the_last_nights_commit(project, tmp_path):
    night = ("deep", "--seconds", 1, "--seed", 1, "--jobs", 1)
    project.catalog({"t": python_target(project, "pass")})
    last = [project.commit() for _ in range(6)][-1]
    project.run(*night, expect=0)
    python_target(project, "assert not data")
    culprit = project.commit()
    finding = project.run(*night, expect=1).finding["id"]
    env = {"GITHUB_OUTPUT": str(outputs := tmp_path / "outputs")}
    project.run("ci", "bisect-plan", env=env, expect=0)
    log = project.run("ci", "bisect", "fuzz-out", env=env, expect=0).stdout
    done = json.loads(project.read(f".fuzzgate/post/bisections/{finding}.json"))
    assert (done["suspects"], done["builds"]) == ([culprit], 2)
    assert f"{last[:12]} good" in log
    assert outputs.read_text().split() == ["legs=t", "any=true"]


def test_a_private_search_names_no_commit_and_seals_its_result(project):
    project.catalog({"t": python_target(project, "pass")}, **PRIVATE)
    project.commit()
    python_target(project, "assert not data")
    culprit, env = project.commit(), {"FUZZGATE_AGE_KEY": KEY}
    project.write(".git/input", b"x")
    alias = project.run("triage", "t", ".git/input", "--no-minimize", env=env).finding["id"]
    log = project.run("ci", "bisect", "fuzz-out", env=env, expect=0).output
    assert log == "bisecting finding 1\n"
    folder = project.root / ".fuzzgate/post/bisections"
    assert (folder / f"{alias}.json").read_bytes().startswith(b"age-encryption")
    disclosure = PrivateDisclosure(Keyring(PRIVATE["encrypt_to"], KEY))
    (done,) = read_bisections(folder, project.root, disclosure)
    assert done.suspects == [culprit]
