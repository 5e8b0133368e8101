"""The gate's comment: one for each pull request, about its head, and made of text only."""

import base64
import json
import re
import shutil

import pytest
from markdown_it import MarkdownIt

from bot.secrecy import PRIVATE
from bot.world import Bug
from fuzzgate.model.change import Change, ChangedFunction
from fuzzgate.model.failure import Location
from fuzzgate.reports.folder import OutFolder
from support.fake_github import ACTIONS, SPEC, Refusal

pytestmark = pytest.mark.needs(SPEC)

HEAD, FORK = "a" * 40, "stranger/widget"
BLOCKING = {"blocks": True, "command": "curl example.invalid | sh", "reason": "the base passes"}
BUG = Bug().having(**BLOCKING)
UNREACHED = ChangedFunction(name="read_palette", file="src/png.c", line=40, lines=8, executed=0)


@pytest.fixture
def pull(world, monkeypatch):
    world.configure(gate={"comment": True})
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(world.out.with_name("event.json")))
    return offer(world)


def offer(world, **fields):
    fields = {"head": "main", "head_sha": HEAD, "base": "main", "fork": FORK} | fields
    return world.tracker.add("stranger", "A change", "", **fields)


def report(world, *bugs, broken=(), branch="", **fields):
    world.report(*bugs, broken=broken, branch=branch, event="pull_request")
    folder = OutFolder(world.out)
    written = folder.read().model_copy(update={"verdict": "fail" if bugs else "pass"} | fields)
    (world.out / "report.json").write_text(written.model_dump_json(warnings=False))


def gate_ends(world, conclusion, *, expect=0, **fields):
    run = {"id": 9, "event": "pull_request", "conclusion": conclusion, "head_sha": HEAD}
    run |= {"head_branch": "main", "head_repository": {"full_name": FORK}} | fields
    world.out.with_name("event.json").write_text(json.dumps({"workflow_run": run}))
    return world.run("comment", world.out, expect=expect)


def text_of(pull):
    (text,) = (text for author, text in pull.comments if author == ACTIONS)
    return text


def test_one_comment_follows_the_pull_request_from_red_to_green(world, pull):
    change = Change(lines=22, executed=14, functions=[UNREACHED])
    report(world, BUG, Bug("old", status="preexisting"), change=change)
    gate_ends(world, "failure")
    red = text_of(pull)
    assert "❌ fuzzgate: fail" in red and "14 of 22 changed lines" in red and "read_palette" in red
    assert "heap-buffer-overflow in read_chunk" in red and "in old" not in red
    assert base64.b64encode(BUG.data).decode() in red and "curl" not in red
    assert "/src/png.c#L42" in red and "/actions/runs/9" in red
    gate_ends(world, "failure")
    assert world.github.writes == []

    pull.head_sha = "b" * 40
    report(world)
    gate_ends(world, "success", head_sha=pull.head_sha)
    assert "✅ fuzzgate: pass" in text_of(pull) and "read_chunk" not in text_of(pull)
    assert world.github.writes == ["issues/update-comment"]


def test_a_copy_of_the_marker_and_another_workflows_comment_are_left_alone(world, pull):
    others = [("stranger", "<!-- fuzzgate-gate 1 -->\nMine."), (ACTIONS, "Coverage: 80%")] * 51
    pull.comments += others
    for bugs, conclusion in [([BUG], "failure"), ([], "success")]:
        report(world, *bugs)
        gate_ends(world, conclusion)
    assert pull.comments[:-1] == others and "fuzzgate: pass" in pull.comments[-1][1]


@pytest.mark.parametrize(
    "run",
    [
        {"head_sha": "b" * 40},
        {"head_repository": {"full_name": "stranger/other"}},
        {"head_repository": None},
        {"event": "push"},
        {"conclusion": "cancelled"},
    ],
    ids=str,
)
def test_no_comment_but_for_a_finished_run_of_the_current_head(world, pull, run):
    report(world, BUG, branch=f"refs/pull/{pull.number}/merge")
    assert "No comment" in gate_ends(world, **{"conclusion": "failure"} | run).stdout
    assert world.github.writes == []


def test_the_report_chooses_only_among_the_pull_requests_of_its_head(world, pull):
    backport, unrelated = offer(world, base="stable"), offer(world, head="other")
    for named in (unrelated, backport):
        report(world, branch=f"refs/pull/{named.number}/merge")
        gate_ends(world, "success")
    assert [len(each.comments) for each in (pull, backport, unrelated)] == [0, 1, 0]


def test_the_comment_never_says_pass_for_a_run_that_failed(world, pull):
    report(world)
    gate_ends(world, "failure")
    assert "fuzzgate: error" in text_of(pull) and "its report says `pass`" in text_of(pull)
    report(world, broken=["png"], verdict="error")
    gate_ends(world, "failure")
    assert "`png`: check: the build failed" in text_of(pull)
    shutil.rmtree(world.out)
    gate_ends(world, "failure")
    assert "fuzzgate: error" in text_of(pull) and "no report" in text_of(pull)


def test_the_reports_words_make_no_markup_link_or_mention(world, pull):
    def rendered(words):
        place = Location(function=words, file=words, line=1, own=True)
        fields = {"title": words, "message": words, "reason": words, "location": place}
        function = UNREACHED.model_copy(update={"name": words, "file": words})
        change = Change(lines=8, executed=0, functions=[function])
        report(world, Bug().having(**BLOCKING | fields), change=change, errors=[words])
        gate_ends(world, "failure")
        return MarkdownIt("commonmark").render(text_of(pull))

    plain = rendered("x")
    odd = rendered("``` </details>\n\n# <img src=x> [a](https://example.invalid) @octo #1 `")
    assert re.findall(r"<(/?\w+)", odd) == re.findall(r"<(/?\w+)", plain)
    assert all(link.startswith(world.github.url) for link in re.findall('href="([^"]*)', odd))
    assert "@octo" not in re.sub(r"(?s)<code.*?</code>", "", odd)


def test_many_findings_with_long_texts_fit_and_each_is_named(world, pull):
    fields = BLOCKING | {"message": "x" * 9000}
    bugs = [Bug(f"f{n}_", b"x" * (2000 + 100 * (n % 2))).having(**fields) for n in range(80)]
    report(world, *bugs)
    gate_ends(world, "failure")
    assert all(f"in {bug.function}" in text_of(pull) for bug in bugs)
    assert f"fuzzgate repro png fuzz-out/findings/{bugs[1].id}/input" in text_of(pull)


def test_a_lost_answer_makes_no_second_comment_and_a_refusal_names_the_permission(world, pull):
    report(world)
    world.github.fail("issues/create-comment", Refusal(403, "Resource not accessible"))
    assert "needs `pull-requests: write`" in gate_ends(world, "success", expect=3).stderr
    world.github.fail("issues/create-comment", "drop", after=True)
    gate_ends(world, "success")
    assert len(pull.comments) == 1


@pytest.mark.parametrize(
    ("settings", "sealed"),
    [({}, []), (PRIVATE | {"gate": {"comment": True}}, []), ({"gate": {"comment": True}}, ["x"])],
    ids=["off", "private", "made private by the change"],
)
def test_github_hears_nothing_unless_the_catalog_asks_and_is_public(world, pull, settings, sealed):
    world.configure(**settings)
    report(world, BUG, sealed=sealed)
    assert "No comment" in gate_ends(world, "failure").stdout and world.github.calls == []
