import textwrap
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fuzzgate.model.catalog import Quarantine
from fuzzgate.model.errors import UsageError
from fuzzgate.store.catalog import load_catalog, parse_catalog
from fuzzgate.store.catalog_edit import set_quarantine, with_quarantine

CLEAN = """\
targets:
  1234e56:
    engine: libfuzzer
    timeout: 5
    env:
      VERSION: 3.10
      DEBUG: no
    build: |
      make
      make check
"""
ONE = "targets:\n  a:\n    engine: libfuzzer\n"
CONFLICT = f"{ONE}<<<<<<< HEAD\n    timeout: 1\n=======\n    timeout: 2\n>>>>>>> 12ab (fix: x)\n"


def test_scalars_keep_their_spelling():
    target = parse_catalog(CLEAN).targets["1234e56"]
    assert (target.timeout, target.smoke_seconds) == (5, 60)
    assert target.env == {"VERSION": "3.10", "DEBUG": "no"}


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace(": 5", ': "5"').replace("1234e56", "'1234e56'"),
        f"%YAML 1.1\n---\n{CLEAN}...\n",
        "x-c: &c {engine: libfuzzer, timeout: 9}\n" + CLEAN.replace("engine: libfuzzer", "<<: *c"),
        "defaults: {engine: libfuzzer, install: [.]}\n"
        + CLEAN.replace("engine: libfuzzer", "dict:"),
    ],
    ids=["crlf", "cr", "bom", "utf-16", "quoted", "markers", "merge-key", "defaults"],
)
def test_a_catalog_as_people_save_it_reads_like_a_clean_one(saved):
    assert parse_catalog(saved).targets["1234e56"].model_dump() == (
        parse_catalog(CLEAN).targets["1234e56"].model_dump()
    )


@pytest.mark.parametrize(
    ("keys", "notice"),
    [
        ("engine: libfuzzer", ""),
        ("engine: libfuzzer, sanitizers: [undefined, address]", ""),
        ("engine: libfuzzer, sanitizers: [undefined]", "without a sanitizer such as `address`"),
        ("engine: afl, sanitizers: [none]", "without a sanitizer"),
        ("engine: cargo-fuzz", ""),
        ("engine: atheris, harness: h.py", "without a sanitizer"),
        ("engine: atheris, harness: h.py, sanitizers: [address]", ""),
        ("engine: go", "with the engine go"),
        ("engine: jazzer, class: A", "with the engine jazzer"),
        ("engine: command, commands: [a], sanitizers: [address]", "with the engine command"),
        ("engine: property, generate: 'p {seed} {rounds}'", "with the engine property"),
    ],
)
def test_a_limit_that_no_leg_applies_is_named_if_it_is_given(keys, notice):
    def notices(more):
        return parse_catalog(f"targets: {{a: {{{keys}{more}}}}}").targets["a"].ineffective_keys()

    assert notices("") == []
    assert [notice in text for text in notices(", malloc_limit_mb: 64")] == [True] * bool(notice)


def test_other_keys_that_an_engine_does_not_read_are_named():
    target = parse_catalog("targets: {a: {engine: go, dict: words}}").targets["a"]
    assert target.ineffective_keys() == ["`dict` has no effect with the engine go."]


def test_defaults_reach_the_engines_that_know_them():
    catalog = parse_catalog(
        """
        defaults: {sanitizers: [address, undefined], env: {A: 1, B: 1}}
        targets:
          c: {engine: libfuzzer, env: {B: 2}}
          py: {engine: atheris, harness: h.py}
        """
    )
    assert [leg.name for leg in catalog.legs] == ["c-address", "c-undefined", "py"]
    assert catalog.targets["c"].env == {"A": "1", "B": "2"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{ONE}    timout: 5", ":4: targets.a.timout: unknown key. Did you mean `timeout`?"),
        (f"{ONE}    timeout: soon", ":4: targets.a.timeout: should be a valid integer"),
        (f"{ONE}    timeout: 0", ":4: targets.a.timeout: should be greater than 0"),
        (f"{ONE}    harness: h.py", ":4: targets.a.harness: unknown key."),
        (f"{ONE}    sanitizers: [adress]", ":4: targets.a.sanitizers: libfuzzer has no sanitizer"),
        (
            f"{ONE}    quarantine:\n      reason: r\n      exitt: e",
            ":6: targets.a.quarantine.exitt: unknown key. Did you mean `exit`?",
        ),
        (
            f"{ONE}    quarantine: {{reason: r, exit: e, until: 2026-13-45}}",
            ":4: targets.a.quarantine.until",
        ),
        (f"{ONE}    quarantine: {{reason: r, exit: e, until: 1/3/2027}}", "as YYYY-MM-DD"),
        (
            f"{ONE}    ignore:\n      - {{match: '(', reason: r}}",
            ":5: targets.a.ignore.0.match: is not a regular",
        ),
        (f"{ONE}    engine: atheris", ":4: targets.a.engine: is given twice"),
        (f"{ONE}    build: !x y", ":4: targets.a.build: has the tag !x"),
        (f"{ONE}  A: {{engine: libfuzzer}}", "is taken, if case is ignored"),
        (f"{ONE}\ttimeout: 1", ":4: is not valid YAML"),
        (f"{ONE}    timeout:\xa01\n    max_len: 2", "not tabs or no-break spaces"),
        (
            f"defaults:\n  smoke_secs: 1\n{ONE}",
            ":2: defaults.smoke_secs: unknown key. Did you mean `smoke_seconds`?",
        ),
        (f"defaults:\n  timeout: x\n{ONE}", ":2: defaults.timeout: should be"),
        (f"version: 2\n{ONE}", "Upgrade fuzzgate"),
        (f"gate: {{block: [nwe]}}\n{ONE}", ":1: gate.block.0: should be"),
        (ONE.replace("targets", "target"), ":1: target: unknown key. Did you mean `targets`?"),
        (
            ONE.replace("libfuzzer", "libFuzzer"),
            ":3: targets.a.engine: unknown engine `libFuzzer`. Did you mean `libfuzzer`?",
        ),
        (
            ONE.replace("engine", "engin"),
            ":3: targets.a.engin: unknown key. Did you mean `engine`?",
        ),
        (ONE.replace("libfuzzer", "atheris"), ":2: targets.a.harness: is required"),
        (ONE.replace(" a:", " ../a:"), ":2: targets.../a: is not a safe name"),
        (ONE.replace(" a:", " _quarantine:"), "is taken"),
        ("targets: [a]", ":1: targets: must be `key: value` lines"),
        (CONFLICT, ":4: has a merge conflict"),
        (CONFLICT.replace("\n", "\r\n").encode("utf-16"), ":4: has a merge conflict"),
        (f"{ONE}    build: |\n      make\n=======\n", ":6: has a merge conflict"),
        (f"{ONE}    timeot: 1\n".replace("\n", "\r"), ":4: targets.a.timeot: unknown key"),
        ("", "nothing would be fuzzed"),
        (b"# \xe9\n", "Save it as UTF-8"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, message):
    with pytest.raises(UsageError) as raised:
        parse_catalog(text)
    assert str(raised.value).startswith("fuzz/targets.yml")
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (
            "x-0: &a0 [x, x]\n"
            + "".join(f"x-{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 20)),
            "200,000 values",
        ),
        ("x-0: &a [*a]", "32 levels"),
        ("x-0: &a {<<: *a}", "32 levels"),
        ("[" * 100_000, "32"),
        ("#" * (2 << 20), "1 MiB"),
    ],
    ids=["alias-bomb", "cycle", "merge-cycle", "nesting", "size"],
)
def test_past_a_limit_it_is_refused(text, limit):
    with pytest.raises(UsageError, match=limit):
        parse_catalog(text)


@pytest.mark.parametrize("line", ["dict: a.dict", "corpus: seeds", "seeds: '*.png'", "dir: sub"])
def test_a_path_that_matches_nothing_is_an_error(project, line):
    project.write("fuzz/targets.yml", f"{ONE}    {line}\n")
    with pytest.raises(UsageError, match=r":4: targets\.a\.\w+: nothing matches"):
        load_catalog(project.root)


TERMS = Quarantine(reason='it: "fails" # often', exit="null", until=date(2027, 3, 1))
LAYOUTS = {
    "block": "# top\ntargets:\n  a:   # why\n    # how\n    engine: libfuzzer\n"
    "  b: {engine: libfuzzer}\n",
    "flow": "targets: {a: {engine: libfuzzer, env: {A: True}}}  # end\n",
    "wide": "targets:\n    a:\n        engine: 'libfuzzer'\n        build: >\n            make",
    "merged": "x-c: &c {engine: libfuzzer}\ntargets:\n  a: &unused\n    <<: *c\n",
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("encoding", "newline"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\n"), ("utf-8", "\r")],
)
def test_a_quarantine_comes_and_goes_without_a_trace(project, layout, encoding, newline):
    saved = LAYOUTS[layout].replace("\n", newline).encode(encoding)
    file = project.write("fuzz/targets.yml", saved)
    set_quarantine(project.root, "a", Quarantine(reason="first", exit="first"))
    set_quarantine(project.root, "a", TERMS)
    assert load_catalog(project.root).targets["a"].quarantine == TERMS
    assert "\n" not in file.read_bytes().decode(encoding).replace(newline, "")
    set_quarantine(project.root, "a", None)
    assert file.read_bytes() == saved


def test_only_the_named_target_changes_where_entries_share_keys():
    text = textwrap.dedent(
        """\
        x-c: &c {engine: libfuzzer, quarantine: {reason: r, exit: e}}
        targets:
          a: *c
          b: &b
            engine: libfuzzer
          c: *b
        """
    )
    assert parse_catalog(with_quarantine(text, "a", None)).targets["a"].quarantine is None
    targets = parse_catalog(with_quarantine(text, "c", TERMS)).targets
    assert [name for name in targets if targets[name].quarantine == TERMS] == ["c"]
    with pytest.raises(UsageError, match="Edit the file by hand"):
        with_quarantine(text, "b", TERMS)


@given(st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"])).map("x{}".format))
def test_any_reason_stays_text(reason):
    terms = Quarantine(reason=reason, exit=reason)
    for layout in ("block", "flow"):
        edited = with_quarantine(LAYOUTS[layout], "a", terms)
        assert parse_catalog(edited.encode()).targets["a"].quarantine == terms


@given(
    st.integers(0, len(CLEAN)), st.integers(0, 6), st.text(" \n:-[]{}&*!|>'\"#?a1,%", max_size=6)
)
def test_a_damaged_catalog_is_read_or_refused(at, removed, added):
    try:
        assert parse_catalog(CLEAN[:at] + added + CLEAN[at + removed :]).legs
    except UsageError as error:
        assert str(error).startswith("fuzz/targets.yml")
