"""What the nightly deletes, against the fake GitHub."""

import pytest

from fuzzgate import cli
from fuzzgate.disclosure import Disclosure
from fuzzgate.github.artifacts import Unreachable
from fuzzgate.github.storage import MB, MOST_DELETIONS, clean_up
from fuzzgate.store import bundle
from fuzzgate.store.bundle import Manifest
from support import standins
from support.fake_artifacts import FORK
from support.fake_github import SPEC, Refusal

pytestmark = pytest.mark.needs(SPEC)

CORPUS = "fuzz-corpus@t"


@pytest.fixture
def add(artifacts, tmp_path):
    bundle.pack(tmp_path, [], Manifest(targets=["t"]), tmp_path / "b.zip")
    sound = (tmp_path / "b.zip").read_bytes()

    def artifact(name, days_old, mb=6, *, damaged=False, **about):
        files = {"b.zip": sound[:-9] if damaged else sound}
        return artifacts.add(name, files, days_old=days_old, size=mb * MB, **about)

    return artifact


def left(artifacts):
    return {about["id"] for about in standins.entries(artifacts.folder)}


def test_ninety_nights_of_a_corpus_leave_three_copies(artifacts, add):
    copies = [add(CORPUS, days) for days in range(90)]
    assert clean_up(Disclosure(), None, None).kept_bytes == 18 * MB
    assert left(artifacts) == set(copies[:3])


def test_a_corpus_that_has_shrunk_keeps_its_largest_copy(artifacts, add):
    copies = [add(CORPUS, days, mb) for days, mb in enumerate([1, 1, 1, 1, 50, 49])]
    clean_up(Disclosure(), None, None)
    assert left(artifacts) == {copies[0], copies[1], copies[4]}


def test_the_last_good_copy_outlasts_any_bound_and_any_newer_copy_of_no_use(artifacts, add):
    add(CORPUS, 2, head=FORK)
    add(CORPUS, 2, branch="feature")
    damaged, good = add(CORPUS, 3, damaged=True), add(CORPUS, 4)
    add(CORPUS, 5)
    waiting = add("fuzz-corpus@u", 80)
    clean_up(Disclosure(), 1, None)
    assert left(artifacts) == {damaged, good, waiting}


def test_with_no_good_copy_none_is_deleted(artifacts, add):
    copies = {add(CORPUS, days, damaged=days < 3) for days in range(8)}
    clean_up(Disclosure(), 1, None)
    assert left(artifacts) == copies


def test_nothing_is_deleted_if_a_copy_cannot_be_checked(github, add):
    for days in range(5):
        add(CORPUS, days)
    github.fail("actions/download-artifact", Refusal(403, "API rate limit exceeded"))
    with pytest.raises(Unreachable):
        clean_up(Disclosure(), 1, None)
    assert github.writes == []


@pytest.mark.parametrize(("bound", "gone"), [(70, 0), (60, 1), (55, 2), (40, 3), (1, 4)])
def test_past_the_bound_what_has_another_copy_goes_first(artifacts, add, bound, gone):
    order = [("fuzz-leg@t@1", 5), (CORPUS, 3), ("fuzz-report@attempt2", 60), ("fuzz-report", 9)]
    doomed = [add(name, days, 10) for name, days in order]
    kept = {add(name, 0, 10) for name in (CORPUS, "fuzz-leg@t", "fuzz-report")}
    kept |= {add(name, 50, 900) for name in ("release", "fuzz-reporter", "my-fuzz-leg@t")}
    clean_up(Disclosure(), bound, None)
    assert left(artifacts) == kept | set(doomed[gone:])


@pytest.mark.parametrize("merged_run", [7, None])
def test_a_shard_goes_only_once_its_run_has_saved_it(artifacts, add, merged_run):
    merged = add("fuzz-shard@t@t@1", 0, run=7)
    others = {add(CORPUS, 0, run=7), add("fuzz-shard@t@t@1", 1, run=6)}
    others |= {add("fuzz-shard@u@u@1", 0, run=7), add("fuzz-corpus@u", 1, run=6)}
    clean_up(Disclosure(), None, merged_run)
    assert left(artifacts) == others | (set() if merged_run else {merged})


def test_a_backlog_goes_within_the_rate_limit_and_the_largest_first(github, artifacts, add):
    large = add("fuzz-report", 2, 50)
    for _ in range(MOST_DELETIONS):
        add("fuzz-report", 3, 1)
    github.fail("actions/delete-artifact", Refusal(404, "Not Found"), after=True)
    assert clean_up(Disclosure(), 1, None).kept_bytes == MB
    assert len(github.writes) == MOST_DELETIONS
    assert large not in left(artifacts)


def test_the_step_warns_of_a_bound_that_it_cannot_keep_and_names_a_missing_permission(
    project, github, add, monkeypatch, capsys
):
    monkeypatch.chdir(project.root)
    project.catalog({"t": {"engine": "command", "commands": ["true"]}}, storage_mb=5)
    add(CORPUS, 0)
    add(CORPUS, 1)
    github.read_only = True
    assert cli.run(["ci", "storage"]) == 3
    assert "needs `actions: write`" in capsys.readouterr().err
    github.read_only = False
    assert cli.run(["ci", "storage"]) == 0
    assert "take 6.0 MB, which is over `storage_mb`" in capsys.readouterr().out
