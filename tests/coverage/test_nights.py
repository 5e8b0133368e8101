"""The change from the night before, carried with the working corpus."""

import shutil
from datetime import UTC, datetime

from fuzzgate.disclosure import Disclosure
from fuzzgate.github.transfer import Transfer
from fuzzgate.model.night import Night
from fuzzgate.store.nights import swap_night
from support.harnesses import python_target


def night(day, leg="t", **figures):
    return Night(leg=leg, run=f"run {day}", started=datetime(2026, 3, day, tzinfo=UTC), **figures)


def test_the_second_nights_merged_summary_shows_the_change(project):
    state, deep = project.root / ".fuzzgate", ("deep", "--seconds", 1, "--jobs", 1, "--seed", 1)
    project.catalog({"t": python_target(project, "return len(data)")})
    first = project.run(*deep, expect=0)
    before = first.leg
    assert "night before" not in first.text("summary.md")
    # Only what the workflow caches is left.
    Transfer(state, ["t"], Disclosure()).pack_corpus()
    for gone in (state / "corpus", state / "nights"):
        shutil.rmtree(gone)
    Transfer(state, ["t"], Disclosure()).unpack("t")

    python_target(project, 'if data == b"boom":\n    [][0]\nif len(data) > 1:\n    return 1')
    project.write("corpus/t/boom", b"boom")
    project.run(*deep, expect=1)
    merged = project.run("report", "fuzz-out", "--out", "merged", expect=1)

    coverage = merged.leg["coverage"]
    assert coverage > before["coverage"]
    (row,) = (line for line in merged.text("summary.md").split("\n") if line.endswith("| 1 new |"))
    for shown in (row, merged.text("report.html")):
        assert f"{coverage} (+{coverage - before['coverage']})" in shown


def test_shards_are_joined_and_older_nights_are_forgotten(tmp_path):
    assert swap_night(tmp_path, "t", night(1, coverage=99)) is None
    for shard in ({"coverage": 7, "findings": ["a" * 12]}, {"coverage": 5, "findings": ["b" * 12]}):
        assert swap_night(tmp_path, "t", night(2, **shard)).coverage == 99
    assert swap_night(tmp_path, "t", night(3, leg="t-memory")) is None
    (tmp_path / "nights/t/torn").write_text('{"leg": ')
    before = swap_night(tmp_path, "t", night(3))
    assert (before.run, before.coverage, before.findings) == ("run 2", 7, ["a" * 12, "b" * 12])
    assert len(list((tmp_path / "nights/t").iterdir())) == 5
