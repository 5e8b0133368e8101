"""Habits of real C and Python harnesses: scratch files, children, threads and mutators."""

import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.builders import subjects
from support.harnesses import c_target, python_target
from support.project import ROOT

needs_clang = pytest.mark.needs("clang")
NATIVE = [
    pytest.param("libfuzzer", marks=needs_clang),
    pytest.param("afl", marks=pytest.mark.needs("afl-fuzz", "afl-clang-fast")),
]


def adopt(project, case):
    shutil.copytree(ROOT / "tests/cases" / case, project.root, dirs_exist_ok=True)
    project.run("init", expect=0)
    project.commit()


@needs_clang
def test_a_librarys_signal_handlers_hide_neither_a_crash_nor_a_hang(project):
    adopt(project, "signal-handlers")
    catalog = project.read("fuzz/targets.yml")
    project.write("fuzz/targets.yml", f"{catalog}\ndefaults: {{timeout: 2, triage_seconds: 8}}\n")
    result = project.smoke(seconds=2, expect=1)
    found = {finding["title"]: result.input_of(finding)[:1] for finding in result.findings}
    assert found == {"SEGV in lookup": b"L", "hang in skip_blanks": b"H"}
    assert all(finding["occurrences"][0]["reproduces"] for finding in result.findings)


@needs_clang
def test_a_custom_mutators_failure_is_named_and_offers_no_input(project):
    adopt(project, "mutator-crash")
    result = project.smoke(seconds=60, expect=3)
    errors = sorted(leg["error"].split(". ")[0] for leg in result.report["targets"])
    assert errors[0] == "fuzz: the custom mutator failed (KeyError: 'a rare slip in the mutator')"
    assert errors[1].startswith("fuzz: the custom mutator failed (abort")
    assert (result.findings, "fuzzgate repro" in result.output) == ([], False)


@needs_clang
def test_init_builds_a_python_extension_with_asan_and_findings_have_their_c_lines(project):
    adopt(project, "python-extension")
    result = project.smoke(seconds=4, expect=1)
    assert result.leg["sanitizer"] == "address"
    found = {f["title"]: (f["location"]["file"], f["location"]["line"]) for f in result.findings}
    assert found == {
        "SEGV in colour": ("tinyrle/core.c", 4),
        "SEGV in label": ("tinyrle/core.c", 5),
    }
    assert {frame["file"] for f in result.findings for frame in f["stack"]} == {"tinyrle/core.c"}
    assert project.git("status", "--porcelain") == ""


C_SCRATCH = """
char in_tmpdir[4096];
snprintf(in_tmpdir, sizeof in_tmpdir, "%s/input", getenv("TMPDIR"));
const char *names[] = {"scratch", "left-over", "out/scratch", "../scratch", in_tmpdir, "LITERAL"};
if (access("data/table", R_OK) || access("../src/t.c", R_OK)) abort();
for (int i = 0; i < 6; i++) {
  FILE *file = fopen(names[i], "w");
  fprintf(file, "%d", getpid());
  fclose(file);
}
usleep(size == 4 ? 1000000 : 1000);
for (int i = 0; i < 6; i++) {
  int writer = 0;
  FILE *file = fopen(names[i], "r");
  if (fscanf(file, "%d", &writer) != 1 || writer != getpid()) abort();
  fclose(file);
}
"""
PYTHON_SCRATCH = """
names = ["scratch", "left-over", "out/scratch", "../scratch", *NAMES]
assert Path("data/table").read_text() == "rows"
for name in names:
    Path(name).write_text(str(os.getpid()))
time.sleep(1 if len(data) == 4 else 0)
assert {Path(name).read_text() for name in names} == {str(os.getpid())}
"""


@pytest.fixture
def literal(project):
    """A name in /tmp, for a harness whose `dir` has data and an old scratch file."""
    for name in ("data/table", "left-over", "out/.keep"):
        project.write(f"run/{name}", "rows")
    path = Path("/tmp", f"fuzzgate-test-{uuid.uuid4().hex}")
    yield str(path)
    assert not path.exists()
    assert project.git("status", "--porcelain") == ""


def failures_side_by_side(subject):
    with ThreadPoolExecutor(3) as pool:
        outcomes = pool.map(subject.replay, [b"slow"] * 3)
        return [outcome.log for outcome in outcomes if outcome.failure]


@pytest.mark.parametrize("engine", NATIVE)
def test_processes_of_a_native_harness_share_no_scratch_file(project, literal, engine):
    entry = c_target(project, C_SCRATCH.replace("LITERAL", literal), engine=engine, dir="run")
    entry["build"] = f"cd .. && {entry['build']}"
    project.commit()
    with subjects(project, engine=engine) as subject:
        built = subject(**entry, binary="$OUT/t", max_len=3)
        assert failures_side_by_side(built) == []
        assert built.fuzz(b"a", workers=2)[1].failing_inputs == []


@pytest.mark.needs("cc")
@pytest.mark.parametrize("named_at_import", [False, True])
def test_processes_of_a_python_harness_share_no_scratch_file(project, literal, named_at_import):
    before = "import os, tempfile, time\nfrom pathlib import Path\n"
    in_tmpdir = "os.path.join(tempfile.gettempdir(), 'failing')"
    if named_at_import:
        before, in_tmpdir = f"{before}NAME = {in_tmpdir}", "NAME"
    body = PYTHON_SCRATCH.replace("NAMES", f"[{in_tmpdir}, os.environ['LITERAL']]")
    entry = python_target(project, body, before=before, dir="run")
    project.edit("fuzz/t.py", "import sys", f"import os, sys\nos.environ['LITERAL'] = '{literal}'")
    project.commit()
    with subjects(project, engine="atheris") as subject:
        assert failures_side_by_side(subject(**entry)) == []


@needs_clang
def test_pruning_finds_the_data_beside_the_program(project, tmp_path):
    before = """
        int LLVMFuzzerInitialize(int *argc, char ***argv) {
          char path[4096];
          snprintf(path, sizeof path, "%s.data", **argv);
          if (access(path, R_OK)) abort();
          return 0;
        }
    """
    entry = c_target(project, "sink = size;", before=before, binary="$OUT/t")
    entry["build"] += '; touch "$OUT/t.data"'
    with subjects(project, engine="libfuzzer") as subject:
        built = subject(**entry)
        (built.corpus / "input").write_bytes(b"x")
        (kept := tmp_path / "kept").mkdir()
        built.harness.prune(built.corpus, kept)
    assert [file.read_bytes() for file in kept.iterdir()] == [b"x"]


IN_A_CHILD = """
if (size > 99) fwrite(data, 1, size, stderr);
if (!fork()) {
  if (size == 1) exit(0);
  if (size > 2 && size <= 99) overflow();
  _exit(0);
}
wait(NULL);
"""
OVERFLOW = """
#include <sys/wait.h>
FN void overflow(void) { char *p = calloc(8, 1); sink = p[8]; free(p); }
"""
PRINTED_REPORT = b"""
==1==ERROR: AddressSanitizer: SEGV on unknown address 0x000000000000
    #0 0x1 in elsewhere /another/project.c:1
SUMMARY: AddressSanitizer: SEGV /another/project.c:1 in elsewhere
"""


def assert_a_seed_shows(project, fuzzed):
    project.write("corpus/t/fails", b"abc")
    replayed = project.run("replay", expect=1).finding
    assert replayed["id"] == fuzzed["id"]
    assert replayed["occurrences"][0]["seeds"] == ["corpus/t/fails"]


@pytest.mark.parametrize("engine", NATIVE)
def test_a_forked_childs_report_is_a_finding_in_replay_and_in_smoke(project, engine):
    project.catalog({"t": c_target(project, IN_A_CHILD, before=OVERFLOW, engine=engine, max_len=9)})
    project.write("corpus/t/exits", b"a")
    project.write("corpus/t/passes", b"ab")
    fuzzed = project.smoke(seconds=2, expect=1).finding
    assert (fuzzed["title"], fuzzed["status"]) == ("heap-buffer-overflow in overflow", "new")
    assert fuzzed["occurrences"][0]["reproduces"]
    project.write("corpus/t/prints", PRINTED_REPORT)
    assert_a_seed_shows(project, fuzzed)


@pytest.mark.parametrize("then", ["thread.join()", "pass"])
def test_an_exception_in_a_thread_is_a_finding_in_replay_and_in_smoke(project, then):
    before = """
        import sys, threading

        def work(data):
            if len(data) > 2:
                raise KeyError(data)
            sys.exit()
    """
    body = f"thread = threading.Thread(target=work, args=[data])\nthread.start()\n{then}"
    project.catalog({"t": python_target(project, body, before=before)})
    project.write("corpus/t/passes", b"ab")
    fuzzed = project.smoke(expect=1).finding
    assert (fuzzed["title"], fuzzed["status"]) == ("KeyError in work", "new")
    assert_a_seed_shows(project, fuzzed)


LONG_CHAIN = "".join(f"def f{n}(): f{n + 1}()\n" for n in range(20)) + "def f20(): {}[0]\n"


def test_atheris_reports_each_route_to_a_line_once_whatever_its_recursion(project):
    before = f"{LONG_CHAIN}def nest(depth): nest(depth - 1) if depth else f0()\n"
    body = "if data[:1] == b'a': nest(len(data) % 9 + 1)\nif data[:1] == b'b': nest(9)"
    with subjects(project, engine="atheris") as subject:
        built = subject(**python_target(project, body, before=before))
        _, watcher = built.fuzz(b"a", b"aa", b"aaa", b"b", b"bb", b"c")
    assert sorted(data[:1] for data in {f.data for f in watcher.failing_inputs}) == [b"a", b"b"]


def test_atheris_reports_a_bounded_number_of_routes(project):
    body = "\n".join(f"if data == b'{n}': f0()" for n in range(100))
    with subjects(project, engine="atheris") as subject:
        built = subject(**python_target(project, body, before=LONG_CHAIN))
        _, watcher = built.fuzz(*(b"%d" % n for n in range(100)))
    assert len({found.data for found in watcher.failing_inputs}) == 64


@pytest.mark.needs("afl-fuzz", "afl-clang-fast")
def test_afl_reports_each_caller_of_a_failing_line(project):
    before = f"{OVERFLOW}FN void one(void) {{ overflow(); }}\nFN void two(void) {{ overflow(); }}"
    body = "if (size < 5) return;\nif (size % 2) one(); else two();"
    with subjects(project, engine="afl") as subject:
        built = subject(**c_target(project, body, before=before, engine="afl"), binary="$OUT/t")
        _, watcher = built.fuzz(b"a", seconds=2)
    assert {found.failure.frames[1].function for found in watcher.failing_inputs} == {"one", "two"}
