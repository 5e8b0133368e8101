"""`fuzzgate corpus`, and the bundles that carry a corpus between jobs."""

import io
import tarfile
import zipfile
from pathlib import Path

import pytest

from fuzzgate import cli
from fuzzgate.engines.libfuzzer.driver import LibFuzzerHarness
from fuzzgate.model.errors import ToolError
from fuzzgate.store import bundle
from fuzzgate.store.archive import Limits, members
from fuzzgate.store.bundle import Manifest, Section
from fuzzgate.store.corpus import input_name
from fuzzgate.system.files import link_numbered, write_atomic
from support.harnesses import c_target

BRANCHES = """
    if (size < 1) return;
    if (data[0] == 'a') sink = 1;
    if (data[0] == 'b') sink = 2;
    if (data[0] == '!') abort();
"""
INPUTS = {b"%c%d" % (letter, n) for letter in b"ab" for n in range(10)}
needs_clang = pytest.mark.needs("clang")


def held(state, section="corpus", target="t"):
    return {file.read_bytes() for file in (state / section / target).glob("*")}


def put(state, inputs, section="corpus", target="t"):
    (state / section / target).mkdir(parents=True, exist_ok=True)
    for data in inputs:
        (state / section / target / input_name(data)).write_bytes(data)


@pytest.fixture
def state(project, monkeypatch):
    project.catalog({"t": c_target(project, BRANCHES, sanitizers="none")})
    monkeypatch.chdir(project.root)
    return project.root / ".fuzzgate"


@needs_clang
def test_prune_keeps_each_branch_and_failing_inputs_and_leaves_seeds_alone(project, state):
    seed = project.write("corpus/t/seed", b"a0")
    put(state, INPUTS | {b"!"})
    assert "1 failing" in project.run("corpus", "prune", expect=0).stdout
    assert sorted(data[:1] for data in held(state)) == [b"!", b"a", b"b"]
    assert seed.read_bytes() == b"a0"


@needs_clang
def test_prune_keeps_the_failing_inputs_of_every_batch(state, monkeypatch):
    monkeypatch.setattr("fuzzgate.runs.pruning.LARGEST_BATCH", 3)
    put(state, INPUTS | {b"!1", b"!2", b"!3", b"!4"})
    assert cli.run(["corpus", "prune", "--jobs", "2"]) == 0
    assert sorted(data[:1] for data in held(state)) == [b"!"] * 4 + [b"a", b"b"]


def test_links_to_inputs_fit_in_their_inodes_and_are_alone_in_their_folder(tmp_path):
    files = [tmp_path / place / input_name(b"") for place in ("a" * 100, "b", "a" * 100)]
    for file in files:
        write_atomic(file, file.parent.name)
    for folder in (tmp_path / "inputs", tmp_path / "more"):
        links = link_numbered(files, folder)
        assert sorted(folder.iterdir()) == links
        assert [link.resolve() for link in links] == files
        assert all(len(str(link.readlink())) < 60 for link in links)


@needs_clang
def test_prune_keeps_what_only_one_leg_covers(project, state):
    body = "#if __has_feature(address_sanitizer)\nif (size && data[0] == 'b') sink = 1;\n#endif"
    project.catalog({"t": c_target(project, body, sanitizers=["none", "address"])})
    put(state, {b"a", b"aa", b"aaa", b"bbbb"})
    project.run("corpus", "prune", "t-none", expect=0)
    assert held(state) == {b"a", b"bbbb"}


@needs_clang
@pytest.mark.parametrize(("can", "code"), [(False, 0), (True, 3)], ids=["cannot", "keeps none"])
def test_a_prune_without_a_result_changes_nothing(state, monkeypatch, can, code):
    put(state, INPUTS)
    monkeypatch.setattr(LibFuzzerHarness, "prune", lambda *_: None)
    if not can:
        monkeypatch.setattr("fuzzgate.runs.pruning.harness_of", lambda _: object())
    assert cli.run(["corpus", "prune"]) == code
    assert held(state) == INPUTS


def test_a_broken_build_prunes_nothing(project, state):
    project.catalog({"t": {"engine": "libfuzzer", "build": "false"}})
    put(state, INPUTS)
    assert "as it was" in project.run("corpus", "prune", expect=3).stderr
    assert held(state) == INPUTS


@needs_clang
def test_the_corpus_has_all_its_coverage_at_every_moment_of_a_prune(state, monkeypatch):
    put(state, INPUTS)
    moments, unlink = [], Path.unlink

    def watched(path, **options):
        unlink(path, **options)
        moments.append({data[:1] for data in held(state)})

    monkeypatch.setattr(Path, "unlink", watched)
    assert cli.run(["corpus", "prune"]) == 0
    assert len(moments) >= len(INPUTS) - 2
    assert all(moment == {b"a", b"b"} for moment in moments)


def test_import_takes_files_folders_and_archives_by_content(project, state, tmp_path):
    project.write("more/deep/one", b"1")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("../../escaped", b"2")
        archive.writestr("again", b"1")
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        link, file = tarfile.TarInfo("link"), tarfile.TarInfo(str(tmp_path / "escaped"))
        link.type, link.linkname, file.size = tarfile.SYMTYPE, str(tmp_path / "a.zip"), 1
        archive.addfile(link)
        archive.addfile(file, io.BytesIO(b"3"))
    paths = ["more", tmp_path / "a.zip", tmp_path / "a.tar.gz", project.write("empty", b"")]
    result = project.run("corpus", "import", "t", *paths, expect=0)
    assert "4 inputs added, 1 there already" in result.stdout
    assert held(state) == {b"", b"1", b"2", b"3"}
    assert not list(tmp_path.rglob("escaped"))


def test_a_damaged_archive_is_refused_unless_it_is_an_input(project, state):
    project.write("broken.zip", b"PK")
    assert "cannot be unpacked" in project.run("corpus", "import", "t", "broken.zip").stderr
    project.run("corpus", "import", "t", "broken.zip", "--no-unpack", expect=0)
    assert held(state) == {b"PK"}


@pytest.mark.parametrize("limits", [Limits(files=2), Limits(total_mb=5), Limits(file_mb=1)])
def test_limits_refuse_an_archive_before_its_first_file(tmp_path, limits):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in "abc":
            archive.writestr(name, bytes(2 << 20))
    with pytest.raises(ToolError, match="over the limits"):
        next(members(tmp_path / "a.zip", limits))


@pytest.mark.parametrize("order", ["12", "21"])
def test_shards_merge_and_what_one_set_aside_stays_out(tmp_path, order):
    put(tmp_path / "1", {b"old", b"one"})
    put(tmp_path / "1", {b"crash"}, "set-aside")
    put(tmp_path / "2", {b"old", b"two", b"crash"})
    put(tmp_path / "2", {b"not asked for"}, target="u")
    for shard in order:
        bundle.pack(tmp_path / shard, Section, Manifest(targets=["t", "u"]), tmp_path / "b.zip")
        bundle.unpack(tmp_path / "b.zip", tmp_path / "all", Section, ["t"])
    assert held(tmp_path / "all") == {b"old", b"one", b"two"}
    assert held(tmp_path / "all", "set-aside") == {b"crash"}
    assert not held(tmp_path / "all", target="u")
    assert set(bundle.corpus_inputs(tmp_path / "b.zip", "t")) >= {b"old"}


def test_a_bundle_of_a_later_version_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr(bundle.MANIFEST, '{"version": 2}')
    with pytest.raises(ToolError, match="not a bundle"):
        bundle.unpack(tmp_path / "b.zip", tmp_path, Section, ["t"])
