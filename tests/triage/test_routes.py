"""A signature groups failures, but only the base's own behaviour excuses one."""

import pytest

from support.harnesses import c_target, python_target

CALLERS = """
def field(data):
    return data[9]

def read_a(data):
    field(data)

def read_b(data):
    if len(data) > 9:
        field(data)
"""
DISPATCH = "if data[:1] == b'A':\n    read_a(data)\nif data[:1] == b'B':\n    read_b(data)"
UNGUARD = ("    if len(data) > 9:\n        field(data)", "    field(data)")


@pytest.fixture
def base(project):
    """It has a bug by way of `read_a`, and guards against it in `read_b`."""
    project.catalog({"t": python_target(project, DISPATCH, before=CALLERS)})
    return project.commit()


def triage(project, *inputs, base=None):
    paths = [project.write(f".git/inputs/{n}", data) for n, data in enumerate(inputs)]
    return project.run("triage", "t", *paths, *(["--base", base] if base else []), expect=1)


def record(project, *inputs):
    finding_id = triage(project, *inputs).finding["id"]
    project.run("quarantine", "add", finding_id, "--reason", "later", expect=0)
    return finding_id


def test_removing_another_callers_guard_is_new_and_the_report_shows_its_input(project, base):
    project.edit("t_lib.py", *UNGUARD)
    result = triage(project, b"A", b"B123", base=base)
    seen = result.finding["occurrences"][0]
    assert (result.finding["status"], result.input_of(result.finding)) == ("new", b"B")
    assert "by way of read_b" in seen["reason"]
    assert [result.input_of(other) for other in seen["other_routes"]] == [b"A"]


@pytest.mark.needs("clang")
def test_the_fuzzer_finds_a_bad_caller_beside_an_old_one(project):
    before = "FN void store(int at) { if (at > 1) { char *p = malloc(1); p[at] = 0; free(p); } }"
    old = "if (size & 1)\n  store(2);\n"
    project.catalog({"t": c_target(project, old, before=before)})
    base = project.commit()
    c_target(project, f"{old}if (size == 2)\n  store(3);", before=before)
    project.write(".fuzzgate/corpus/t/a", b"a")
    project.write(".fuzzgate/corpus/t/bb", b"bb")
    result = project.smoke("--base", base, seconds=2, expect=1)
    assert (result.finding["status"], len(result.input_of(result.finding))) == ("new", 2)


@pytest.mark.needs("clang")
def test_removing_the_guard_of_a_call_on_the_old_callers_line_is_new(project):
    before = "FN void store(int at) { char *p = malloc(1); p[at] = 0; free(p); }"
    body = "if (*data == 'A') store(2); else if (*data == 'B' && !size) store(3);"
    project.catalog({"t": c_target(project, body, before=before)})
    base = project.commit()
    project.edit("src/t.c", " && !size", "")
    result = triage(project, b"A", b"B", base=base)
    assert (result.finding["status"], result.input_of(result.finding)) == ("new", b"B")


def test_a_refactoring_of_the_route_is_still_the_old_bug(project, base):
    project.edit("t_lib.py", "read_a(data):\n    field(data)", "read_a(data):\n    helper(data)")
    project.edit("t_lib.py", "def read_b", "def helper(data):\n    field(data)\n\ndef read_b")
    assert triage(project, b"A", base=base).finding["status"] == "preexisting"


@pytest.mark.parametrize(
    ("tag", "data"),
    [("[:1] == b'Z'", b"Z12"), ("[:4] == b'HEAD'", b"HEAD"), ("[0] == 0x7f", b"\x7f")],
)
def test_another_tag_in_front_of_an_old_bug_is_the_old_bug(project, base, tag, data):
    project.edit("t_lib.py", "[:1] == b'A'", tag)
    finding = triage(project, data, base=base).finding
    assert finding["status"] == "preexisting"
    assert "similar input" in finding["occurrences"][0]["reason"]


def test_an_open_finding_excuses_only_its_recorded_routes(project, base):
    known = record(project, b"A")
    base = project.commit()
    project.edit("t_lib.py", *UNGUARD)
    assert triage(project, b"B").finding["status"] == "known"
    finding = triage(project, b"A", b"B", base=base).finding
    assert (finding["id"], finding["status"]) == (known, "new")

    project.run("quarantine", "add", known, "--reason", "that too", expect=0)
    assert triage(project, b"Aa", b"Bb", base="no-such-commit").finding["status"] == "known"


def test_an_old_route_that_the_record_lacks_is_known(project, base):
    project.edit("t_lib.py", *UNGUARD)
    record(project, b"A")
    assert triage(project, b"B", base=project.commit()).finding["status"] == "known"


def test_a_finding_is_fixed_only_when_every_witness_passes(project, base):
    project.edit("t_lib.py", *UNGUARD)
    known = record(project, b"A", b"B")
    project.edit("t_lib.py", "read_a(data):\n    field(data)", "read_a(data):\n    pass")
    assert [r["result"] for r in project.run("replay", expect=0).leg["retests"]] == ["fails"]
    project.edit("t_lib.py", "return data[9]", "return data[9:]")
    assert [r["result"] for r in project.run("replay", expect=0).leg["retests"]] == ["passes"]
    project.run("quarantine", "lift", known, expect=0)
    assert sorted(file.read_bytes() for file in (project.root / "corpus/t").iterdir()) == [
        b"A",
        b"B",
    ]


def test_past_the_limit_of_routes_the_report_says_so(project):
    body = "\n".join(f"if data[0] == {n}:\n    field(data, {n})" for n in range(34))
    project.catalog({"t": python_target(project, body, before="def field(d, n):\n    return d[9]")})
    result = triage(project, *(bytes([n]) for n in range(34)))
    assert len(result.finding["occurrences"][0]["other_routes"]) == 31
    assert "more than 32 routes" in result.stdout


def test_a_caller_that_git_takes_for_the_old_one_is_new(project):
    old = "if data[:1] == b'A': field(data)"
    project.catalog({"t": python_target(project, old, before=CALLERS)})
    base = project.commit()
    edited = "if data[:1] == b'A': field(data[:])\nif data[:1] == b'B': field(bytes(data))"
    python_target(project, edited, before=CALLERS)
    result = triage(project, b"A", b"B", base=base)
    assert (result.finding["status"], result.input_of(result.finding)) == ("new", b"B")


def test_a_bad_caller_in_front_of_the_old_one_is_new(project, base):
    python_target(project, f"if data:\n    field(data)\n{DISPATCH}", before=CALLERS)
    assert triage(project, b"A", b"C123", base=base).finding["status"] == "new"


def test_a_bad_caller_that_takes_a_recorded_reproducer_is_new_until_it_is_recorded(project, base):
    known = record(project, b"A")
    base = project.commit()
    python_target(project, f"if data:\n    field(data)\n{DISPATCH}", before=CALLERS)
    assert project.run("replay", "--base", base, expect=0).finding["status"] == "known"
    assert triage(project, b"C", base=base).finding["status"] == "new"
    assert project.smoke("--base", base, expect=1).finding["status"] == "new"
    project.run("quarantine", "add", known, "--reason", "that too", expect=0)
    assert triage(project, b"A", b"C", base=base).finding["status"] == "known"


def test_a_given_input_keeps_its_findings_id_once_the_line_is_edited(project, base):
    known = record(project, b"A")
    project.edit("t_lib.py", "return data[9]", "return data[9] + 1")
    finding = triage(project, b"A1").finding
    assert (finding["id"], finding["status"]) == (known, "known")
