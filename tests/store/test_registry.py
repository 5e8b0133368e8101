from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fuzzgate.model.errors import UsageError
from fuzzgate.model.record import Moment
from fuzzgate.store.registry import fixed, parse_record, record_path, record_text
from support.project import ROOT

NAME = record_path("123456789e12")
TEXT = (ROOT / "corpus/record/open.yml").read_bytes()
RECORD = parse_record(TEXT, NAME)
NOW = Moment(day=date(2027, 1, 2))


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.replace(b"\n", b"\r\n"),
        TEXT.replace(b"\n", b"\r"),
        TEXT.decode().encode("utf-8-sig"),
        TEXT.decode().encode("utf-16"),
        TEXT.replace(b"'123456789e12'", b"123456789e12"),
    ],
    ids=["crlf", "cr", "bom", "utf-16", "unquoted"],
)
def test_a_record_as_people_save_it_is_read_and_edited_with_its_comments(saved):
    assert parse_record(saved, NAME) == RECORD
    edited = RECORD.model_copy(update={"status": "fixed", "reason": None})
    text = record_text(edited, saved)
    assert parse_record(text, NAME) == edited
    assert b"# a comment\n" in text


def test_a_text_is_parsed_once_and_only_for_its_own_name():
    text = TEXT + b"# once\n"
    assert parse_record(text, NAME) is parse_record(text, NAME)
    with pytest.raises(UsageError, match="differs from the file's name"):
        parse_record(text, record_path("0" * 12))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"status: open", b"status: closed", "status: should be 'open' or 'fixed'"),
        (b"status: open", b"<<<<<<< a\nstatus: open\n=======\n>>>>>>> b", "has a merge conflict"),
        (b"reason:", b"reasn:", "Did you mean `reason`?"),
        (b"version: 1", b"version: 99", "Upgrade fuzzgate"),
        (b"123456789e12'", b"123456789e13'", "differs from the file's name"),
        (b"path: corpus", b"path: ../corpus", "stays inside"),
    ],
)
def test_a_mistake_is_named_with_its_line(old, new, message):
    line = TEXT[: TEXT.index(old)].count(b"\n") + 1
    with pytest.raises(UsageError, match=f"^{NAME}:{line}: ") as raised:
        parse_record(TEXT.replace(old, new), NAME)
    assert message in str(raised.value)


@given(st.text(st.characters(exclude_categories=["Cs"])))
def test_any_title_stays_text(title):
    record = RECORD.model_copy(update={"title": title})
    assert parse_record(record_text(record), NAME) == record
    assert parse_record(record_text(record, TEXT), NAME) == record


@given(st.integers(0, len(TEXT)), st.integers(0, 6), st.text(" \n:-[]{}&*!|>'\"#?a1,%", max_size=6))
def test_a_damaged_record_is_read_or_refused(at, removed, added):
    try:
        record = parse_record(TEXT[:at] + added.encode() + TEXT[at + removed :], NAME)
    except UsageError as error:
        assert str(error).startswith(NAME)
    else:
        assert parse_record(record_text(record), NAME) == record


def test_a_promoted_seed_has_a_readable_name_and_replaces_no_other():
    name = "crash-heap-buffer-overflow-in-read_title-123456789e12"
    corpora = {"playlist": ("seeds", ["a.m3u", "b.m3u", "README", f"{name}.m3u"])}
    record, changes = fixed(RECORD, NOW, lambda _: b"input", corpora)
    assert changes == {f"seeds/{name}-2.m3u": b"input", RECORD.reproducers[0].path: None}
    assert (record.status, record.reproducers[0].path) == ("fixed", f"seeds/{name}-2.m3u")
