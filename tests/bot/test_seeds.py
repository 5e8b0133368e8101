"""The rolling branch, its pull request, and the bytes that arrive."""

import base64
import subprocess

import pytest

from bot.world import BRANCH, TARGETS, Bug
from support.fake_github import SPEC, TOKEN, Refusal
from support.fake_github_git import serve_git
from support.fake_github_issues import SIGNATURE
from support.project import Project

pytestmark = pytest.mark.needs(SPEC)

BUG, OTHER = Bug(), Bug("read_header", b"other")


def clone(world, name, *options):
    folder = world.origin.parent / name
    world.project.git("clone", "-q", *options, f"file://{world.origin}", folder)
    return Project(folder)


def commit_on_branch(world, path, content):
    person = clone(world, "person", "--branch", BRANCH)
    person.write(path, content)
    commit = person.commit("A person's commit")
    person.git("push", "-q", "origin", BRANCH)
    return commit


def refuse_pushes(world, unless="false"):
    hook = world.origin / "hooks/pre-receive"
    refusal = "echo 'GH013: Repository rule violations found' >&2; exit 1"
    hook.write_text(f"#!/bin/sh\nread old new ref\n{unless} || {{ {refusal}; }}\n")
    hook.chmod(0o755)
    world.tracker.git("config", "core.hooksPath", str(hook.parent))
    return hook


def test_one_branch_and_one_pull_request_touch_only_registry_and_corpus(world):
    world.project.write("src/png.c", "uncommitted")
    world.project.git("add", "src")
    status = world.project.git("status", "--porcelain", "--branch")
    world.night(BUG)
    result = world.night(OTHER)
    assert world.paths() - world.paths("main") == {
        "corpus/.gitattributes",
        *(bug.quarantined for bug in (BUG, OTHER)),
        *(f"fuzz/findings/{bug.id}.yml" for bug in (BUG, OTHER)),
    }
    (pull,) = world.tracker.pulls
    assert BUG.id in pull.body and OTHER.id in pull.body
    assert all("will not start by themselves" in text for text in (pull.body, result.stdout))
    assert world.project.git("status", "--porcelain", "--branch") == status


@pytest.mark.parametrize("login", ["our-app[bot]", "maintainer"])
def test_an_app_token_or_a_personal_one_opens_the_pull_request(world, monkeypatch, login):
    world.github.tokens["other"], world.tracker.actions_may_open_pulls = login, False
    monkeypatch.setenv("GITHUB_TOKEN", "other\n")
    result = world.night(BUG)
    assert "will not start" not in result.stdout + world.tracker.pulls[0].body
    world.night(BUG)
    assert (world.issue.author, world.marker.runs) == (login, 2)


@pytest.mark.parametrize("corpus", [None, "seeds"])
def test_seeds_arrive_byte_for_byte_despite_ignores_and_line_ends(world, corpus):
    world.targets = TARGETS | {"png": {"engine": "libfuzzer", "corpus": corpus}}
    world.project.write(".gitattributes", "* text eol=crlf ident\n")
    world.project.write(".gitignore", "corpus/\nseeds/\n")
    world.project.git("config", "core.safecrlf", "false")
    world.configure()
    bug = BUG.but(data=b"a\r\nb\nc\r$Id$\n")
    world.night(bug)
    world.merge()
    windows = clone(world, "windows", "--config", "core.autocrlf=true")
    assert (windows.root / bug.quarantined).read_bytes() == bug.data
    world.night(passes=[bug])
    world.merge()
    windows.git("pull", "-q")
    (seed,) = (windows.root / (corpus or "corpus/png")).glob("crash-*")
    assert seed.read_bytes() == bug.data and not windows.git("status", "--porcelain")


def test_a_persons_commits_on_the_branch_survive(world):
    world.night(BUG)
    record = world.blob(f"fuzz/findings/{BUG.id}.yml") + b"# Ask upstream.\nreason: upstream\n"
    commit = commit_on_branch(world, f"fuzz/findings/{BUG.id}.yml", record)
    world.project.write("README", "moved on")
    world.push()
    world.night(BUG.but(target="gif"), OTHER)
    assert commit in world.tracker.git("rev-list", BRANCH)
    assert b"# Ask upstream." in world.blob(f"fuzz/findings/{BUG.id}.yml")
    assert (world.record(BUG).reason, world.record(BUG).targets) == ("upstream", ["gif", "png"])
    world.merge()


def test_the_default_branchs_workflows_are_not_pushed_to_the_branch(world):
    world.night(BUG)
    world.project.write(".github/workflows/release.yml", "on: push")
    world.push()
    refuse_pushes(world, unless="git diff --quiet $old $new -- .github/workflows")
    world.night(OTHER)
    assert world.record(OTHER).issue
    world.merge()
    assert {".github/workflows/release.yml", OTHER.quarantined} <= world.paths("main")


def test_workflows_are_merged_where_a_record_would_otherwise_conflict(world):
    world.night(BUG)
    world.merge()
    world.night(OTHER)
    world.project.write(".github/workflows/release.yml", "on: push")
    world.project.edit(f"fuzz/findings/{BUG.id}.yml", "status: open", "status: open # really")
    world.push()
    world.night(passes=[BUG])
    world.merge()
    assert world.record(BUG, "main").status == "fixed"


def test_a_commit_that_lands_while_the_bot_runs_survives(world):
    world.night(BUG)
    commits = []
    world.github.fail(
        "issues/list-for-repo", lambda: commits.append(commit_on_branch(world, "NOTES", "mine"))
    )
    world.night(OTHER)
    assert commits[0] in world.tracker.git("rev-list", BRANCH)
    assert {"NOTES", OTHER.quarantined} <= world.paths()


def test_a_persons_conflict_is_reported_and_costs_no_seed(world):
    world.night(BUG)
    commit_on_branch(world, "README", "theirs")
    world.project.write("README", "ours")
    world.push()
    assert "conflicts with main in README" in world.night(OTHER, expect=3).stderr
    assert (world.blob("README"), world.blob(OTHER.quarantined)) == (b"theirs", OTHER.data)


def test_the_default_branch_wins_a_conflict_over_a_record(world):
    world.night(BUG)
    world.merge()
    world.night(passes=[BUG])
    world.project.edit(f"fuzz/findings/{BUG.id}.yml", "status: open", "status: open # really")
    world.push()
    world.night()
    assert world.paths() == world.paths("main") and world.record(BUG).status == "open"


def test_a_record_that_a_person_broke_is_named_and_kept(world):
    world.night(BUG)
    commit_on_branch(world, f"fuzz/findings/{BUG.id}.yml", "status: [")
    assert f"{BUG.id}.yml" in world.night(BUG, OTHER, expect=3).stderr
    assert world.blob(f"fuzz/findings/{BUG.id}.yml") == b"status: ["
    assert len(world.tracker.issues) == 2


@pytest.mark.parametrize("squash", [False, True], ids=["merge", "squash"])
@pytest.mark.parametrize("delete_branch", [False, True], ids=["kept", "deleted"])
def test_after_a_merge_the_branch_starts_afresh(world, monkeypatch, squash, delete_branch):
    world.night(BUG)
    world.merge(squash=squash, delete_branch=delete_branch)
    world.project.git("rm", "-rq", "fuzz/findings", "corpus/_quarantine")
    world.push("Drop the finding")
    monkeypatch.chdir(clone(world, "runner", "--depth", "1").root)
    world.night()
    assert world.github.writes == []
    world.night(OTHER)
    assert BUG.quarantined not in world.paths() and OTHER.quarantined in world.paths()
    world.merge()
    assert len(world.tracker.pulls) == 2


def test_a_shallow_clone_adds_to_an_old_branch(world, monkeypatch):
    world.night(BUG)
    world.push()
    world.report(OTHER)
    world.push()
    monkeypatch.chdir(clone(world, "runner", "--depth", "1").root)
    world.bot()
    assert {BUG.quarantined, OTHER.quarantined} <= world.paths()


def test_a_run_that_missed_an_unmerged_record_is_told_what_to_fetch(world):
    assert "did not replay" not in world.night(BUG).stdout
    assert "did not replay" not in world.night(broken=["png"]).stdout
    assert f"git fetch origin '+refs/heads/{BRANCH}" in world.night().stdout
    assert "did not replay" not in world.night(passes=[BUG]).stdout


def test_a_project_below_the_top_of_its_repository(world, monkeypatch):
    world.project.write("lib/png/fuzz/targets.yml", world.project.read("fuzz/targets.yml"))
    world.push()
    monkeypatch.chdir(world.project.root / "lib/png")
    world.night(BUG)
    world.night(passes=[BUG])
    added = world.paths() - world.paths("main")
    assert len(added) == 3 and all(path.startswith("lib/png/") for path in added)
    assert "/lib/png/src/png.c#L42" in world.issue.body and BUG.id in world.tracker.pulls[0].body


def test_a_pull_request_that_a_person_closed_waits_for_something_new(world):
    world.night(BUG)
    world.tracker.close(world.tracker.pulls[0], None)
    world.night()
    assert world.github.writes == []
    world.night(OTHER)
    assert [pull.state for pull in world.tracker.pulls] == ["closed", "open"]


def test_seeds_can_go_straight_to_the_default_branch(world):
    world.configure(bot={"commit": "direct"})
    world.report(BUG)
    later = world.push("meanwhile")
    world.bot()
    assert world.blob(BUG.quarantined, "main") == BUG.data and world.record(BUG, "main").issue
    assert later in world.tracker.git("rev-list", "main")
    assert world.tracker.pulls == [] and not world.tracker.tip(BRANCH)


def test_a_refused_push_names_the_setting_and_the_issue_is_still_filed(world):
    hook = refuse_pushes(world)
    stderr = world.night(BUG, expect=3).stderr
    assert "contents: write" in stderr and "Settings > Rules" in stderr and "GH013" in stderr
    assert base64.b64encode(BUG.data).decode() in world.issue.body and not world.tracker.pulls
    hook.unlink()
    world.bot()
    assert world.record(BUG).issue.endswith(f"/{world.issue.number}")


def require_signatures(world):
    """On every branch, as a ruleset can."""
    commits = "$(git rev-list $new --not --branches)"
    signed = f"for c in {commits}; do git cat-file commit $c | grep -q ^gpgsig || exit; done"
    return refuse_pushes(world, unless=f"[ ${{ref#refs/heads/}} = $ref ] || ({signed})")


@pytest.mark.parametrize("commit", ["pull-request", "direct"])
def test_commits_pass_a_rule_that_requires_signatures(world, monkeypatch, commit):
    world.configure(bot={"commit": commit})
    world.github.tokens["personal"] = "maintainer"
    monkeypatch.setenv("GITHUB_TOKEN", "personal")
    hook = require_signatures(world)
    refused = world.night(BUG, expect=3)
    assert "GH013" in refused.stderr and "FUZZGATE_SIGNING_TOKEN" in refused.stdout

    monkeypatch.setenv("FUZZGATE_SIGNING_TOKEN", TOKEN)
    world.bot()
    hook.unlink()
    world.pull()
    world.push("The branch falls behind, so the bot's next commit is a merge")
    require_signatures(world)
    world.night(OTHER)
    branch = "main" if commit == "direct" else BRANCH
    assert [world.blob(bug.quarantined, branch) for bug in (BUG, OTHER)] == [BUG.data, OTHER.data]
    assert SIGNATURE in world.tracker.git("cat-file", "commit", branch)
    assert "refs/fuzzgate" not in world.refs()


def test_a_server_that_signs_nothing_costs_no_seed(world):
    world.github.fail("git/create-commit", Refusal(404, "Not Found"))
    assert world.night(BUG).stdout.count("the commit is unsigned") == 1
    assert world.blob(BUG.quarantined) == BUG.data and "refs/fuzzgate" not in world.refs()


def test_a_forbidden_pull_request_names_the_setting_and_the_issue_is_still_filed(world):
    world.tracker.actions_may_open_pulls = False
    stderr = world.night(BUG, expect=3).stderr
    assert "Allow GitHub Actions to create and approve pull requests" in stderr
    assert f"/compare/main...{BRANCH}" in stderr and world.marker.key == BUG.id
    world.tracker.actions_may_open_pulls = True
    world.night()
    assert len(world.tracker.pulls) == 1


def test_the_token_pushes_and_appears_in_no_log_or_file(world):
    world.project.write("noxfile.py", "import fuzzgate.sessions\nfuzzgate.sessions.register()\n")
    world.push()
    world.project.git("remote", "set-url", "origin", serve_git(world.github, world.origin))
    world.project.git(
        "config", f"http.{world.github.url}/.extraheader", "AUTHORIZATION: basic eA=="
    )
    world.report(BUG)
    arguments = ["-v", "-s", "fuzz_bot", "--", world.out]
    output = world.project.run(*arguments, program=["nox"], expect=0).output
    assert world.blob(BUG.quarantined) == BUG.data
    assert "nox -s fuzz_repro -- png" in world.issue.body and "Reproduce it" not in output
    for secret in (TOKEN, base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()):
        assert secret not in output
        assert subprocess.run(["grep", "-rqF", secret, world.origin.parent]).returncode == 1
