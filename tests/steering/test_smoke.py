"""Bugs that a checksum or their size hides from a fuzzer, and that steering finds."""

import json
import zlib

import pytest

from fuzzgate import cli
from fuzzgate.runs.fuzzing import Fuzzing
from fuzzgate.runs.steering import schedule
from support.harnesses import c_target, python_target
from support.kits import go
from support.steering import steered_smoke

pytestmark = pytest.mark.needs("clang")

NESTING = """
FN size_t value(const uint8_t *data, size_t size, int depth) {
  if (depth > 100) return 0;
  return size && *data == '[' ? 1 + value(data + 1, size - 1, depth + 1) : 0;
}
"""
HASH = """
FN uint32_t hash(const uint8_t *data, size_t size) {
  uint32_t total = 0;
  for (size_t i = 0; i < size; i++) total = 31 * total + data[i];
  return total;
}
"""


def hash_of(text):
    return sum(byte * 31**place for place, byte in enumerate(reversed(text))) % 2**32


def source(result):
    return result.finding["occurrences"][0]["source"]


@pytest.fixture
def lost_depth_limit(project):
    def arrange(**keys):
        project.catalog({"t": c_target(project, "value(data, size, 0);", before=NESTING, **keys)})
        project.write("corpus/t/list", "[1]")
        base = project.commit()
        project.edit("src/t.c", "  if (depth > 100) return 0;\n", "")
        return base

    return arrange


def test_stretching_finds_a_lost_depth_limit(project, monkeypatch, lost_depth_limit):
    result = steered_smoke(project, monkeypatch, "--base", lost_depth_limit(), expect=1)

    assert (result.finding["title"], result.finding["status"]) == ("stack-overflow in value", "new")
    assert source(result).startswith("stretching")
    assert "input comes from stretching" in result.text("summary.md")
    assert "input comes from stretching" in result.text("report.html")


@pytest.mark.parametrize("keys", [{"max_len": 999}, {"args": ["-max_len=999"]}])
def test_stretching_keeps_to_the_users_max_len(project, monkeypatch, lost_depth_limit, keys):
    result = steered_smoke(project, monkeypatch, "--base", lost_depth_limit(**keys), expect=0)

    assert result.leg["steering"]["stretched"]


def test_steer_false_gives_the_engine_only_the_users_seeds(project, monkeypatch, lost_depth_limit):
    base = lost_depth_limit(steer=False)

    assert steered_smoke(project, monkeypatch, "--base", base, expect=0).leg["steering"] is None


def test_steps_are_left_out_once_they_have_had_their_share(project, monkeypatch, lost_depth_limit):
    base = lost_depth_limit()

    result = steered_smoke(project, monkeypatch, "--base", base, expect=0, most_preparing=0.001)

    assert not result.leg["steering"]["stretched"]


def test_a_fault_in_steering_does_not_end_a_cold_start_of_either_leg(project, monkeypatch):
    project.catalog(
        {
            "t": c_target(
                project,
                "sink = hash(data, size);",
                before=HASH,
                sanitizers=["address", "undefined"],
            )
        }
    )
    monkeypatch.setattr(schedule, "samples_for", lambda *_: 1 / 0)
    monkeypatch.setattr(schedule, "SHORTEST_BUDGET", 1)
    monkeypatch.chdir(project.root)

    assert cli.run(["smoke", "--seconds", "1", "--jobs", "1"]) == 0

    legs = json.loads(project.read("fuzz-out/report.json"))["targets"]
    assert ["ZeroDivisionError" in " ".join(leg["notices"]) for leg in legs] == [True, True]


def test_a_word_from_the_diff_opens_a_new_branch(project, monkeypatch):
    body = "sink = hash(data, size);"
    project.catalog({"t": c_target(project, body, before=HASH)})
    base = project.commit()
    keyword = '(const uint8_t *) "@include"'
    project.edit("src/t.c", body, f"if (hash(data, size) == hash({keyword}, 8)) abort();")

    result = steered_smoke(project, monkeypatch, "--base", base, expect=1)

    assert source(result) == "a word from the diff"


def test_samples_are_fitted_to_a_harness_that_rejects_its_own_seeds(project, monkeypatch):
    body = """
        if len(data) < 4 or data[-1] != len(data) - 1:
            return
        for word in data[:-1].split():
            KEYWORDS.get(crc32(word), int)()
    """
    functions = "".join(
        f"def keyword{n}():\n    return [n for n in range({n}) if n % 2] or None\n"
        for n in range(9)
    )
    table = ", ".join(f"{zlib.crc32(b'word%d' % n)}: keyword{n}" for n in range(9))
    before = (
        f"from zlib import crc32\n{functions}"
        f"KEYWORDS = {{{table}, {zlib.crc32(b'fatal')}: lambda: 1 / 0}}"
    )
    project.catalog({"t": python_target(project, body, before=before)})
    project.write("corpus/t/seed", "word0 word1 word2 word3 word4")
    project.write("tests/test_t.py", 'parse("word5 word6 word7")\nparse("fatal")\n')
    project.commit()

    result = steered_smoke(project, monkeypatch, expect=1)

    assert source(result) == "the literal at tests/test_t.py:2, fitted to the harness"
    assert "get much further with 1 byte at the end" in " ".join(result.leg["notices"])


def test_a_cold_start_keeps_only_samples_with_new_coverage_and_a_warm_one_skips_them(
    project, monkeypatch
):
    body = f"if (hash(data, size) == {hash_of(b'a useful sample')}u) sink++;"
    project.catalog({"t": c_target(project, body, before=HASH)})
    project.write("corpus/t/seed", "a useless first")
    project.write("tests/useful", "a useful sample")
    project.write("tests/useless", "a useless other")
    project.commit()

    cold = steered_smoke(project, monkeypatch, expect=0).leg

    corpus = {file.read_bytes() for file in (project.root / ".fuzzgate/corpus/t").iterdir()}
    assert corpus & {b"a useful sample", b"a useless other"} == {b"a useful sample"}
    assert "reach nothing that random bytes do not" in " ".join(cold["notices"])
    assert project.git("status", "--porcelain") == ""
    assert steered_smoke(project, monkeypatch, expect=0).leg["steering"] is None


RARE = b"the one that gets there"
RARE_IN_C = f"""
    if (hash(data, size) == {hash_of(RARE)}u) {{
      sink += 1;
      sink++;
    }}
"""
RARE_IN_PYTHON = f"""
    if crc32(data) == {zlib.crc32(RARE)}:
        data += b"1"
"""
RARE_IN_GO = f"""
package t

import "hash/crc32"

var sink int

func Parse(data []byte) {{
	if crc32.ChecksumIEEE(data) == {zlib.crc32(RARE)} {{
		sink += 1
	}}
}}
"""


def in_c(project, **keys):
    return c_target(project, RARE_IN_C, before=HASH, **keys), "src/t.c", "corpus/t"


def in_afl(project):
    return in_c(project, engine="afl")


def in_python(project):
    entry = python_target(project, RARE_IN_PYTHON, before="from zlib import crc32")
    return entry, "t_lib.py", "corpus/t"


def in_go(project):
    entry = go.write(project)
    project.write("t.go", RARE_IN_GO)
    return entry | {"corpus": "seeds"}, "t.go", "seeds"


@pytest.mark.parametrize(
    "write",
    [
        in_c,
        in_python,
        pytest.param(in_go, marks=pytest.mark.needs("go")),
        pytest.param(in_afl, marks=pytest.mark.needs("afl-fuzz")),
    ],
)
def test_the_input_that_reaches_the_change_is_favoured(project, monkeypatch, write):
    entry, library, corpus = write(project)
    project.catalog({"t": entry})
    for number, seed in enumerate([RARE, *(b"far %d" % n for n in range(7))]):
        project.write(f"{corpus}/{number}", seed)
    base = project.commit()
    project.edit(library, "+= ", "+= 2 * ")
    focused = []
    run_phase = Fuzzing._run_phase

    def watched(fuzzing, phase, *others):
        focused.extend(f.read_bytes() for f in (phase.focus.files() if phase.focus else []))
        run_phase(fuzzing, phase, *others)

    monkeypatch.setattr(Fuzzing, "_run_phase", watched)

    result = steered_smoke(project, monkeypatch, "--base", base, expect=0)

    assert RARE in focused
    assert result.leg["steering"]["focus"]
    assert result.report["change"]["executed"] == 1


@pytest.mark.needs("go")
def test_a_sample_on_which_go_hangs_is_a_finding(project, monkeypatch):
    project.catalog({"t": go.write(project) | {"timeout": 1}})
    project.write("t.go", RARE_IN_GO.replace("sink += 1", "for {\n}"))
    project.write("testdata/sample", RARE)
    project.commit()
    # Go's own limit of 10 s outlasts a step.
    monkeypatch.setattr(schedule, "_LONGEST_STEP", 9)

    result = steered_smoke(project, monkeypatch, expect=1)

    assert (result.finding["kind"], source(result)) == ("hang", "the file testdata/sample")


def test_a_night_gives_producers_the_diff_since_the_night_before(project):
    producers = {"reader": {"command": 'cp "${FUZZ_DIFF:-/dev/null}" ../diff'}}
    project.catalog({"t": python_target(project, "return data or 1")}, producers=producers)
    project.commit()
    project.run("deep", "--seconds", 1, expect=0)
    assert project.read("../diff") == ""

    project.edit("t_lib.py", "or 1", "or 2")
    project.commit()
    project.run("deep", "--seconds", 1, expect=0)

    assert "+    return data or 2" in project.read("../diff")
