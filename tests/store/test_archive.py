"""Properties of the archives that carry a corpus."""

import binascii
import tarfile
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fuzzgate.model.errors import DiskFull, ToolError
from fuzzgate.store import bundle
from fuzzgate.store.archive import Limits, extract_all, extract_only, members
from fuzzgate.store.bundle import Manifest, Section
from fuzzgate.store.corpus import files_in, input_name
from fuzzgate.system import disk
from support.project import ROOT

SEEDS = {f.stem: binascii.a2b_qp(f.read_bytes()) for f in files_in(ROOT / "corpus/archive")}
SMALL = Limits(files=20, total_mb=2, file_mb=1)
NAMES = st.lists(st.sampled_from(["corpus", "t", "u", "..", ".", "", "é"]), min_size=1, max_size=6)


@given(st.sets(st.binary(), max_size=5))
def test_what_is_packed_is_unpacked(inputs):
    with tempfile.TemporaryDirectory() as scratch:
        here, there, file = (Path(scratch, name) for name in ("here", "there", "b.zip"))
        (here / "corpus/t").mkdir(parents=True)
        for data in inputs:
            (here / "corpus/t" / input_name(data)).write_bytes(data)
        manifest = Manifest(targets=["t"])
        assert bundle.pack(here, Section, manifest, file) == len(inputs)
        there.mkdir()
        assert bundle.unpack(file, there, Section, ["t"]) == manifest
        assert {path.read_bytes() for path in files_in(there)} == inputs


@given(NAMES.map("/".join))
def test_no_name_leads_out_of_its_folder(name):
    with tempfile.TemporaryDirectory() as scratch:
        state, seeds = (Path(scratch, *"abcdef", last) for last in ("state", "seeds"))
        state.mkdir(parents=True)
        with zipfile.ZipFile(file := Path(scratch, "b.zip"), "w") as archive:
            archive.writestr(bundle.MANIFEST, "{}")
            archive.writestr(f"{name}/input", b"x")
        bundle.unpack(file, state, Section, ["t"])
        extract_all(file, seeds)
        elsewhere = {f for f in files_in(Path(scratch)) if not f.is_relative_to(seeds)}
        assert elsewhere <= {file, state / "corpus/t" / input_name(b"x")}


@given(st.sampled_from(sorted(SEEDS)), st.data())
def test_damage_is_a_clear_error_or_stays_within_the_limits(seed, data):
    content = bytearray(SEEDS[seed])
    start = data.draw(st.integers(0, len(content)))
    content[start : start + data.draw(st.integers(0, 8))] = data.draw(st.binary(max_size=8))
    with tempfile.TemporaryDirectory() as scratch, suppress(ToolError):
        (file := Path(scratch, seed)).write_bytes(content)
        assert SMALL.allow(len(member) for _, member in members(file, SMALL))


@pytest.mark.parametrize("kind", [tarfile.GNUTYPE_LONGNAME, tarfile.XHDTYPE, tarfile.REGTYPE])
@pytest.mark.parametrize("size", [-512, 2**62, 2**80])
def test_a_tar_header_with_an_absurd_size_is_refused(tmp_path, kind, size):
    header = tarfile.TarInfo("a")
    header.type, header.size = kind, size
    (tmp_path / "a.tar").write_bytes(header.tobuf(tarfile.GNU_FORMAT) + bytes(1024))
    with pytest.raises(ToolError, match=r"^a\.tar "):
        list(members(tmp_path / "a.tar", SMALL))


def test_a_zip_member_without_a_name_is_no_crash(tmp_path):
    nameless = SEEDS["artifact.zip"].replace(b"corpus.zip", b"\0orpus.zip")
    assert nameless != SEEDS["artifact.zip"]
    (tmp_path / "a.zip").write_bytes(nameless)
    try:
        assert [data for _, data in members(tmp_path / "a.zip")] == [b"one file"]
    except ToolError as error:  # Which of the two depends on Python's version.
        assert str(error).startswith("a.zip ")


def test_a_full_disk_is_not_taken_for_a_damaged_archive(tmp_path):
    with zipfile.ZipFile(file := tmp_path / "artifact.zip", "w") as archive:
        archive.writestr("bundle.zip", b"sound")
    with pytest.raises(DiskFull), disk.watching():
        extract_only(file, Path("/dev/full"), limit_mb=1)
