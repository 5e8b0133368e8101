"""The corpus and the candidates on their way between runs, against the fake GitHub."""

import time
from datetime import UTC, datetime, timedelta
from itertools import permutations

import pytest

from fuzzgate.disclosure import Disclosure
from fuzzgate.github.matrix import SHARED_BUILDS, shared_group
from fuzzgate.github.transfer import Transfer
from fuzzgate.store import bundle
from fuzzgate.store.bundle import Manifest, Section
from fuzzgate.store.corpus import input_name
from support.fake_artifacts import FORK
from support.fake_github import SPEC, Refusal

pytestmark = pytest.mark.needs(SPEC)

NAME = "fuzz-corpus@t"


@pytest.fixture
def bundled(tmp_path_factory):
    def make(*inputs, section=Section.CORPUS, **manifest):
        state = tmp_path_factory.mktemp("state")
        (state / section / "t").mkdir(parents=True)
        for data in inputs:
            (state / section / "t" / input_name(data)).write_bytes(data)
        bundle.pack(state, [section], Manifest(targets=["t"], **manifest), state / "b.zip")
        return {"b.zip": (state / "b.zip").read_bytes()}

    return make


class Job(Transfer):
    def __init__(self, state, cached=None):
        super().__init__(state, ["t"], Disclosure())
        self.state, self.cache = state, state / "post/corpus/corpus.zip"
        if cached:
            self.cache.parent.mkdir(parents=True)
            self.cache.write_bytes(cached["b.zip"])

    def held(self, section=Section.CORPUS):
        return {file.read_bytes() for file in (self.state / section).glob("*/*")}


def unpacked(state, cached=None, group="t"):
    job = Job(state, cached)
    job.unpack(group)
    return job


def test_a_cached_corpus_costs_the_gate_no_call(github, bundled, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_EVENT_NAME", "pull_request")
    job = unpacked(tmp_path, bundled(b"cached"))
    assert (job.held(), job.restored.cold, job.restored.warnings) == ({b"cached"}, [], [])
    assert github.calls == []


@pytest.mark.parametrize(
    ("run", "hours", "is_newer"), [(6, 0, False), (7, 0.1, True), (6, 5, True)]
)
def test_a_night_whose_cache_was_not_saved_returns_from_its_artifact(
    artifacts, bundled, tmp_path, run, hours, is_newer
):
    saved = datetime.now(UTC) - timedelta(hours=hours, minutes=1)
    artifacts.add(NAME, bundled(b"older"), days_old=2, run=5)
    artifacts.add(NAME, bundled(b"uploaded"), run=run)
    job = unpacked(tmp_path / "job", bundled(b"cached", saved=saved, run=6))
    assert job.held() == {b"cached", b"uploaded" if is_newer else b"cached"}


def test_a_target_that_stops_sharing_a_build_takes_its_newer_corpus_along(
    artifacts, bundled, tmp_path
):
    long_ago = datetime.now(UTC) - timedelta(30)
    artifacts.add(NAME, bundled(b"before", saved=long_ago), days_old=30)
    artifacts.add(f"fuzz-corpus@{SHARED_BUILDS}", bundled(b"since"))
    job = unpacked(tmp_path / "job")
    assert (job.held(), job.restored.warnings) == ({b"before", b"since"}, [])


def test_after_eviction_the_default_branchs_newest_artifact_is_found_among_100_000(
    github, artifacts, bundled, tmp_path
):
    artifacts.add(NAME, bundled(b"older"))
    artifacts.add(NAME, bundled(b"ours"))
    artifacts.add(NAME, bundled(b"older, with a higher id"), days_old=1)
    artifacts.add(NAME, bundled(b"a fork's main"), head=FORK)
    artifacts.add(NAME, bundled(b"a branch"), branch="feature")
    other = {"name": "other", "run": "0", "branch": "main", "head": 1, "created": time.time()}
    artifacts.crowd = [other | {"id": 2**52 + number} for number in range(100_000)]
    assert unpacked(tmp_path / "job").held() == {b"ours"}
    assert len(github.calls) == 4


def test_a_flood_of_a_forks_artifacts_costs_few_calls_and_hides_nothing(
    github, artifacts, tmp_path
):
    forged = {"name": NAME, "run": "0", "branch": "main", "head": FORK, "created": time.time()}
    artifacts.crowd = [forged | {"id": number} for number in range(100_000)]
    job = unpacked(tmp_path / "job")
    assert (job.held(), job.restored.whole) == (set(), False)
    assert len(github.calls) <= 7


def test_no_corpus_anywhere_is_a_cold_start(artifacts, bundled, tmp_path):
    artifacts.add(NAME, bundled(b"expired"), days_old=91)
    job = unpacked(tmp_path / "job")
    assert (job.held(), job.restored.cold, job.restored.whole) == (set(), ["t"], True)


def test_damaged_archives_give_way_to_the_last_sound_one(artifacts, bundled, tmp_path):
    artifacts.add(NAME, bundled(b"sound"))
    artifacts.add(NAME, {"b.zip": bundled(b"cut")["b.zip"][:-30]})
    job = unpacked(tmp_path / "job", {"b.zip": b"not a zip"})
    assert job.held() == {b"sound"}
    assert len(job.restored.warnings) == 2


def test_a_corpus_that_was_out_of_reach_one_night_returns_the_next(
    github, artifacts, bundled, tmp_path
):
    artifacts.add(NAME, bundled(b"a year's work"))
    github.fail("*", Refusal(403, "API rate limit exceeded"), times=9)
    first = Job(tmp_path / "1")
    (first.state / "post/inbox").mkdir(parents=True)
    (first.state / "post/inbox/t@1.zip").write_bytes(bundled(b"tonight's")["b.zip"])
    first.unpack("t")
    assert not first.restored.whole
    Transfer(first.state, ["t"], Disclosure()).pack_corpus()
    github.mend()
    second = unpacked(tmp_path / "2", {"b.zip": first.cache.read_bytes()})
    assert (second.held(), second.restored.whole) == ({b"a year's work", b"tonight's"}, True)


@pytest.mark.parametrize("homes", list(permutations(["t", shared_group("t"), SHARED_BUILDS], 2)))
def test_a_corpus_follows_its_target_into_and_out_of_a_shared_job(
    artifacts, bundled, tmp_path, homes
):
    artifacts.add(f"fuzz-corpus@{homes[0]}", bundled(b"kept"))
    assert unpacked(tmp_path / "job", group=homes[1]).held() == {b"kept"}


@pytest.mark.parametrize(("days", "warns"), [(6, False), (8, True)])
def test_a_week_without_a_nightly_is_a_warning(artifacts, bundled, tmp_path, days, warns):
    job = unpacked(tmp_path, bundled(b"x", saved=datetime.now(UTC) - timedelta(days)))
    assert ("has not run for a week" in "".join(job.restored.warnings)) is warns


def test_candidates_are_recent_small_and_never_part_of_the_corpus(artifacts, bundled, tmp_path):
    def offer(*inputs, section=Section.CANDIDATES, **about):
        artifacts.add("fuzz-candidates", bundled(*inputs, section=section), head=FORK, **about)

    offer(b"recent")
    offer(b"stale", days_old=8)
    offer(b"for the corpus", section=Section.CORPUS)
    offer(b"beside a large one", bytes(2 << 20))
    job = Job(tmp_path / "job")
    job.fetch_candidates()
    assert (job.held(Section.CANDIDATES), job.held()) == ({b"recent"}, set())
    assert "over the limits" in job.restored.warnings[0]
