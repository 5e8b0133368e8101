"""A finding in the registry: open, renamed, fixed, and back again."""

import pytest

from support.harnesses import python_target

LOOKUP = "def lookup(data):\n    return {}[data]\n"


def code(project, body, before=LOOKUP):
    project.catalog({"t": python_target(project, body, before=before)})


@pytest.fixture
def known(project):
    """The id of an open finding, which any input of two bytes or more shows."""
    code(project, "if data[1:]: lookup(data)")
    project.write("corpus/t/seed.txt", b"a")
    project.commit()
    project.write("input", b"ab")
    finding_id = project.run("triage", "t", "input", expect=1).finding["id"]
    project.run("quarantine", "add", finding_id, "--reason", "later", "--issue", "7", expect=0)
    project.commit()
    return finding_id


def statuses(result):
    return {finding["id"]: finding["status"] for finding in result.findings}


def test_an_open_finding_does_not_block_and_its_target_still_fuzzes(project, known):
    result = project.smoke(expect=0)
    assert statuses(result) == {known: "known"}
    assert result.finding["occurrences"][0]["count"] > 10
    assert project.read(f"corpus/_quarantine/t/{known}") == "ab"
    assert f"finding {known}: open since" in project.run("quarantine", "list", expect=0).stdout
    assert "KeyError in lookup" in project.run("repro", known, "--out", "none", expect=1).stdout


def test_renaming_the_function_makes_no_second_finding(project, known):
    code(project, "if data[1:]: find(data)", LOOKUP.replace("lookup", "find"))
    assert statuses(project.smoke(expect=0)) == {known: "known"}
    project.catalog({"other": {"engine": "atheris", "harness": "fuzz/t.py"}})
    assert statuses(project.smoke(expect=0)) == {known: "known"}


def test_editing_the_failing_line_makes_no_second_finding(project, known):
    code(project, "if data[1:]: lookup(data)", "\n\n" + LOOKUP.replace("{}", "dict()"))
    assert statuses(project.smoke(expect=0)) == {known: "known"}


@pytest.mark.parametrize("added", ["return [][0]", "return {}[data]"])
def test_a_new_bug_in_front_of_a_known_one_blocks(project, known, added):
    before = f"{LOOKUP}\ndef added(data):\n    {added}\n"
    code(project, "if data[1:]: added(data), lookup(data)", before)
    result = project.run("replay", "--base", "HEAD", expect=1)
    assert result.finding["status"] == "new"
    assert result.leg["retests"][0]["result"] == "not run"


def test_a_fix_is_announced_and_lifting_makes_a_regression_seed(project, known):
    code(project, "pass")
    assert f"now passes. `fuzzgate quarantine lift {known}`" in project.smoke(expect=0).stdout
    project.run("quarantine", "lift", known, expect=0)
    assert project.read(f"corpus/t/crash-keyerror-in-lookup-{known}.txt") == "ab"
    assert not (project.root / f"corpus/_quarantine/t/{known}").exists()
    assert project.smoke(expect=0).leg["replayed"] == 2

    project.commit()
    code(project, "if data[1:]: lookup(data)")
    assert statuses(project.smoke("--base", "HEAD", expect=1)) == {known: "regression"}
    project.run("quarantine", "add", known, "--reason", "again", expect=0)
    assert statuses(project.smoke(expect=0)) == {known: "known"}


def test_a_fixed_bug_that_returns_on_an_edited_line_keeps_its_id(project, known):
    project.run("quarantine", "lift", known, expect=0)
    code(project, "if data[1:]: lookup(data)", LOOKUP.replace("{}", "dict()"))
    assert statuses(project.run("replay", expect=1)) == {known: "regression"}


def test_a_changed_harness_leaves_a_fix_unproven(project, known):
    project.edit("fuzz/t.py", "parse(data)", "parse(data[:1])")
    assert project.run("replay", expect=0).leg["retests"][0]["result"] == "unproven"


@pytest.mark.parametrize("by", ["command", "hand"])
def test_marking_it_fixed_without_fixing_it_blocks(project, known, by):
    if by == "hand":
        project.edit(f"fuzz/findings/{known}.yml", "status: open", "status: fixed")
    else:
        project.run("quarantine", "lift", known, expect=0)
    assert statuses(project.run("replay", "--base", "HEAD", expect=1)) == {known: "regression"}


def test_an_incomplete_fix_blocks_only_the_change_that_brings_the_bug_back(project, known):
    code(project, "pass")
    project.run("quarantine", "lift", known, expect=0)
    fixed = project.commit()
    code(project, "if len(data) == 3: lookup(data)")
    incomplete = project.commit()
    assert statuses(project.smoke("--base", incomplete, expect=0)) == {known: "preexisting"}
    assert statuses(project.smoke("--base", fixed, expect=1)) == {known: "regression"}


def test_a_failing_seed_blocks_until_a_record_names_it(project, known):
    project.write("corpus/t/long.txt", b"abc")
    assert statuses(project.run("replay", "--base", "HEAD", expect=1)) == {known: "regression"}
    merged = project.commit()
    assert statuses(project.run("replay", "--base", merged, expect=0)) == {known: "preexisting"}
    assert statuses(project.run("replay", expect=1)) == {known: "regression"}
    project.run("quarantine", "add", known, "--reason", "later", expect=0)
    assert statuses(project.run("replay", expect=0)) == {known: "known"}


def test_past_its_last_day_it_is_no_longer_known(project, known):
    project.run("quarantine", "add", known, "--reason", "later", "--until", "2020-01-01", expect=0)
    result = project.run("replay", expect=1)
    assert statuses(result) == {known: "new"}
    assert "expired on 2020-01-01" in result.stdout
    project.run("quarantine", "add", known, "--reason", "once more", expect=0)
    assert statuses(project.run("replay", expect=0)) == {known: "known"}


def test_an_unknown_id_is_wrong_usage(project, known):
    for command in (["repro"], ["quarantine", "lift"], ["quarantine", "add", "--reason", "r"]):
        assert "000000000000" in project.run(*command, "000000000000", expect=2).stderr


def test_a_finding_is_known_in_a_moved_file_without_its_reproducer_being_replayed(project):
    project.catalog({"t": python_target(project, "if data: {}['key']")})
    project.write("input", b"x")
    known = project.run("triage", "t", "input", expect=1).finding["id"]
    project.run("quarantine", "add", known, "--reason", "later", expect=0)
    (project.root / "t_lib.py").rename(project.root / "moved.py")
    project.edit("moved.py", "def parse", "def read")
    project.edit("fuzz/t.py", "t_lib.parse", "moved.read")
    project.edit("fuzz/t.py", "t_lib", "moved")
    finding = project.run("triage", "t", "input", expect=1).finding
    assert (finding["id"], finding["status"]) == (known, "known")


LAMBDAS = """
    #include <stdint.h>
    #include <stdlib.h>
    volatile int sink;
    %s
    extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
      if (size == 1) first(data);
      if (size == 2) second(data);
      return 0;
    }
"""
WITH_LAMBDA = """
    __attribute__((noinline)) void %s(const uint8_t *data) {
      auto at = [&](int index) %s {
        return data[index];
      };
      sink = at(5);
    }
"""


@pytest.mark.needs("clang")
@pytest.mark.parametrize("attribute", ["", "__attribute__((noinline))"])
def test_a_second_lambda_with_the_same_line_is_another_bug(project, attribute):
    project.write(
        "t.cc", LAMBDAS % "".join(WITH_LAMBDA % (n, attribute) for n in ("first", "second"))
    )
    build = '$CXX $CXXFLAGS $LIB_FUZZING_ENGINE t.cc -o "$OUT/t"'
    project.catalog({"t": {"engine": "libfuzzer", "build": build}})
    inputs = [project.write(f".git/{size}", b"x" * size) for size in (1, 2)]
    known = project.run("triage", "t", inputs[0], "--no-minimize", expect=1).finding["id"]
    project.run("quarantine", "add", known, "--reason", "later", expect=0)
    found = statuses(project.run("triage", "t", *inputs, "--no-minimize", expect=1))
    assert (found.pop(known), list(found.values())) == ("known", ["new"])
