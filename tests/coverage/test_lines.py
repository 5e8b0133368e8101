"""`fuzzgate coverage` through each ecosystem's real tool.

In every program, a line marked `ran` is reached by a passing input, and one marked `missed` is
not. The input `B` fails, and comes before others, whose coverage must survive it.
"""

import re

import pytest

from support.harnesses import c_target, python_target
from support.kits import afl, cargo_fuzz, go, jazzer

C = """
static void large(void) {
  sink = 1; // missed
  sink = 2;
  sink = 3;
}
static void small(void) { sink = 4; } // missed
"""
C_BODY = """
if (size != 1) return;
if (data[0] == 'A')
  sink = 5; // ran
if (data[0] == 'B')
  abort(); // missed
if (data[0] == 'C')
  sink = 6; // ran
if (data[0] == 'Z') { large(); small(); }
"""
PYTHON = """
import atheris

def large():
    def inner():
        return 1
    yield inner  # missed
    yield 2

@atheris.instrument_func
def small():
    return 3  # missed
"""
PYTHON_BODY = """
if data == b"A":
    return 5  # ran
if data == b"B":
    raise KeyError  # missed
if data == b"C":
    return 6  # ran
"""
RUST = """
use std::hint::black_box;

fn large() {
    black_box(1); // missed
    black_box(|| 2)();
    black_box(3);
}

fn small() { black_box(4); } // missed

fn twice<T>(value: T) {
    black_box(value); // ran
}

pub fn run(data: &[u8]) {
    match data {
        b"A" => twice(5u8), // ran
        b"B" => panic!(), // missed
        b"C" => _ = black_box(6), // ran
        b"Z" => { large(); small(); twice("7") }
        _ => {}
    }
}
"""
GO = """
package inner

var sink int

func large() {
	sink = 1 // missed
	sink = 2
	sink = 3
}

func small() { sink = 4 } // missed

func Parse(data []byte) {
	switch string(data) {
	case "A":
		sink = 5 // ran
	case "B":
		panic("B") // missed
	case "C":
		sink = 6 // ran
	case "Z":
		large()
		small()
	}
}
"""
JAVA = """
package demo;

public class Library {
  static int sink;

  private Library() {}

  public static void start() {}

  static void large() {
    sink = 1; // missed
    sink = 2;
  }

  static void small() { sink = 4; } // missed

  public static void run(byte[] data) {
    if (data[0] == 'A')
      sink = 5; // ran
    if (data[0] == 'B')
      throw new IllegalStateException();
    if (data[0] == 'C')
      sink = 6; // ran
  }
}
"""


def write_c(project):
    target = c_target(project, C_BODY, before=C, sanitizers=["address", "undefined"])
    return target, "src/t.c"


def write_afl(project):
    return c_target(project, C_BODY, before=C, engine="afl"), "src/t.c"


def write_python(project):
    return python_target(project, PYTHON_BODY, before=PYTHON), "t_lib.py"


def write_rust(project):
    target = cargo_fuzz.write_crate(project, RUST, {"t": "|data: &[u8]| demo::run(data)"})
    return target, "src/lib.rs"


def write_go(project):
    target = go.write(project)
    project.write("inner/inner.go", GO)
    project.write("t.go", 'package t\n\nimport "example.org/t/inner"\n\nvar Parse = inner.Parse\n')
    return target, "inner/inner.go"


def write_java(project):
    target = jazzer.write(project)
    project.write("src/demo/Library.java", JAVA)
    return target, "src/demo/Library.java"


def line_hits(lcov, file):
    (record,) = (r for r in lcov.split("end_of_record\n") if f"SF:{file}\n" in r)
    return {int(line): int(hits) for line, hits in re.findall(r"DA:(\d+),(\d+)\n", record)}


@pytest.mark.parametrize(
    ("write", "tool", "prefix"),
    [
        pytest.param(write_c, "llvm-cov", "", marks=pytest.mark.needs("clang", "llvm-cov")),
        pytest.param(write_afl, "llvm-cov", "", marks=pytest.mark.needs(*afl.KIT.needs)),
        pytest.param(write_python, "coverage.py", ""),
        pytest.param(write_rust, "llvm-cov", "demo::", marks=pytest.mark.needs(*cargo_fuzz.NEEDS)),
        pytest.param(write_go, "go tool cover", "", marks=pytest.mark.needs("go")),
        pytest.param(write_java, "JaCoCo", "demo.Library.", marks=pytest.mark.needs(*jazzer.NEEDS)),
    ],
)
def test_lines_and_unreached_functions(project, write, tool, prefix):
    target, library = write(project)
    project.catalog({"t": {**target, "corpus": "seeds"}})
    project.write("seeds/a", b"A")
    project.write("seeds/b", b"B")
    project.commit()
    project.write(".fuzzgate/.gitignore", "*")
    project.write(".fuzzgate/corpus/t/c", b"C")

    result = project.run("coverage", expect=0)

    lines, hits = result.leg["lines"], line_hits(result.text("coverage/t.lcov"), library)
    marks = enumerate(project.read(library).split("\n"), 1)
    wanted = {n: text.endswith(" ran") for n, text in marks if text.endswith((" ran", " missed"))}
    assert {number: hits[number] > 0 for number in wanted} == wanted
    assert (lines["tool"], lines["inputs"], lines["failing"]) == (tool, 2, 1)
    unreached = [(f["function"], f["file"]) for f in lines["unreached"] if f["file"] == library]
    assert unreached == [(f"{prefix}large", library), (f"{prefix}small", library)]
    assert not any(row["file"].startswith(("/", ".")) for row in lines["files"])
    assert lines["total"] == len(re.findall("^DA:", result.text("coverage/t.lcov"), re.M))
    assert f"{lines['reached']} of {lines['total']} lines" in result.stdout
    assert f"never reached: {prefix}large (" in result.stdout
    assert f"<code>{prefix}large</code>" in result.text("report.html")
    assert project.git("status", "--porcelain") == ""


@pytest.mark.needs("clang++", "llvm-cov")
def test_a_template_is_one_function_and_names_are_legible(project):
    project.write(
        "t.cc",
        """
        template <class T> T twice(T value) { return value + value; }
        namespace demo { int never(int value) { return twice(value); } }
        extern "C" int LLVMFuzzerTestOneInput(const char *, unsigned long size) {
          return twice(size) * 0;
        }
        """,
    )
    project.write("corpus/t/a", b"A")
    build = '$CXX $CXXFLAGS $LIB_FUZZING_ENGINE t.cc -o "$OUT/t"; "$OUT/t" corpus/t/a'
    project.catalog({"t": {"engine": "libfuzzer", "build": build}})
    lines = project.run("coverage", expect=0).leg["lines"]
    assert [found["function"] for found in lines["unreached"]] == ["demo::never(int)"]
    assert not list(project.root.glob("*.profraw"))


def test_an_installed_copy_counts_as_the_repositorys_code_also_once_merged(project, tmp_path):
    target = python_target(project, PYTHON_BODY, before=PYTHON)
    installed = tmp_path / "site-packages"
    installed.mkdir()
    (installed / "t_lib.py").write_text(project.read("t_lib.py"))
    project.write("corpus/t/a", b"A")
    project.catalog({"t": {**target, "env": {"PYTHONPATH": str(installed)}}})
    result = project.run("coverage", expect=0)
    assert sorted(row["file"] for row in result.leg["lines"]["files"]) == ["fuzz/t.py", "t_lib.py"]
    merged = project.run("report", "fuzz-out", "--out", "merged", expect=0)
    assert merged.text(merged.leg["lines"]["lcov"]) == result.text("coverage/t.lcov")


def test_another_engine_says_that_it_has_none(project):
    project.catalog({"t": {"engine": "command", "commands": ["cat"]}})
    result = project.run("coverage", expect=0)
    assert "there is no line coverage for the command engine" in result.stdout
    assert result.leg["lines"] is None


def test_with_nothing_to_measure_it_says_what_to_do(project):
    project.catalog({"t": python_target(project, PYTHON_BODY)})
    assert "Run `fuzzgate smoke t` first" in project.run("coverage", expect=3).stdout
    project.write("corpus/t/b", b"B")
    assert "every input fails" in project.run("coverage", expect=3).stdout


@pytest.mark.needs("clang", "llvm-cov")
def test_a_build_that_ignores_the_flags_is_an_error(project):
    build = 'clang -fsanitize=fuzzer fuzz/t.c src/t.c -o "$OUT/t"'
    project.write("corpus/t/a", b"A")
    project.catalog({"t": {**c_target(project, "sink = size;"), "build": build}})
    assert "t was not built for coverage" in project.run("coverage", expect=3).stdout
