"""The coverage of a change, through each engine's real tools.

Each change adds `reached`, which the seed runs; `rare`, which no input can; `uncalled`; and
`apart`, in a file that the target does not link. A line's comment says whether it runs.
"""

import pytest

from fuzzgate.model.change import Change, ChangedFunction
from fuzzgate.reports.change import next_step
from support.harnesses import c_target
from support.kits import afl, cargo_fuzz, jazzer

RAN, SEED, CALLER, HARNESS, OPTIONS = "ran", "a seed", "No target calls", "links or", "options"
USUAL = {"reached": RAN, "rare": SEED, "uncalled": CALLER, "apart": HARNESS}

C_HEADER = """
static inline int inlined(int n) {
  return n + 1; // ran
}
static inline int unused(int n) {
  return n + 2; // missed
}
"""
C = """
#include "t.h"
static void reached(int n) {
  if (n > 999)
    sink = 1; // missed
  sink = inlined(n); // ran
}
static void rare(void) {
  sink = 2; // missed
}
#define RARE() rare()
static void uncalled(void) {
  sink = 3; // missed
}
void old_api(void) { uncalled(); }
#if 0
void disabled(void) {
  sink = 4; // unlinked
}
#endif
"""
C_BODY = "for (size_t i = 0; i < size; i++) reached(data[i]);\nif (sink < 0) RARE();"
C_FUNCTIONS = USUAL | {"inlined": RAN, "unused": CALLER, "disabled": OPTIONS}
AFL_MAINS = {
    "persistent": "while (__AFL_LOOP(1000)) parse(data, read(0, data, sizeof data));",
    "stdin": "parse(data, read(0, data, sizeof data)); _exit(1);",
    "file": 'parse(data, fread(data, 1, sizeof data, fopen(argv[1], "rb")));',
}
RUST = """
use std::hint::black_box;

#[inline(always)]
fn reached<T: Into<u32>>(n: T) -> u32 {
    if black_box(n.into()) > 999 {
        return 1; // missed
    }
    2 // ran
}

fn rare() {
    black_box(2); // missed
}

pub fn uncalled<T>(value: T) {
    black_box(value); // missed
}

#[allow(dead_code)]
fn dead() {
    black_box(3); // missed
}

#[cfg(windows)]
fn disabled() {
    black_box(4); // unlinked
}

pub fn run(data: &[u8]) {
    if reached(data.len() as u8) == 1 {
        rare();
    }
}
"""
GO = """
package inner

var sink int

type Writer struct{}

func reached(n int) {
	if n > 999 {
		sink = 1 // missed
	} else {
		sink = 2 // ran
	}
}

func rare() {
	sink = 3 // missed
}

func uncalled() {
	sink = 4 // missed
}

func (w Writer) Flush() {
	uncalled() // missed
}

func empty() {}

func Parse(data []byte, n uint8) {
	reached(int(n))
	empty()
	if sink < 0 {
		rare()
	}
}
"""
GO_HARNESS = """
package fuzz

import (
	"testing"

	"example.org/t/inner"
)

func FuzzOne(f *testing.F) {
	f.Fuzz(func(t *testing.T, data []byte, n uint8) { inner.Parse(data, n) })
}

func FuzzTwo(f *testing.F) {
	f.Fuzz(func(t *testing.T, data []byte) { inner.Parse(data, 0) })
}

func TestFlush(t *testing.T) { inner.Writer{}.Flush() }
"""
JAVA = """
package demo;

public class Library {
  static int sink;

  public static void start() {}

  int reached(int n) {
    if (n > 999)
      return 1; // missed
    return 2; // ran
  }

  public void uncalled() {
    sink = 3; // missed
  }

  public static void run(byte[] data) {
    if (new Library().reached(data.length) < 0) Unloaded.rare();
  }
}
"""
JAVA_CLASS = "package demo;\nclass %s {\n  static int %s() {\n    return 1; // %s\n  }\n}\n"


def commit_base(project, **targets):
    project.catalog(targets)
    return project.commit()


def check(project, base, functions, *arguments):
    """Holds a smoke's report to the comments in the sources, and to each function's advice."""
    result = project.smoke("--base", base, *arguments, expect=0)
    change = result.report["change"]
    assert change["not_measured"] == []
    for file in change["files"]:
        states = {"ran": file["executed"], "missed": file["missed"], "unlinked": file["unlinked"]}
        for number, line in enumerate(project.read(file["file"]).split("\n"), 1):
            assert number in states.get(line.rpartition("// ")[2], [number]), line
    said = {
        found["name"]: RAN if found["executed"] else next_step(ChangedFunction(**found), Change())
        for found in change["functions"]
    }
    for name, words in functions.items():
        assert words in said[name], name
        assert (words == SEED) == said[name].endswith("needs a seed."), name
    assert f"the fuzzers ran {change['executed']} of {change['lines']} changed" in result.stdout
    return result


def coverage_builds(project):
    """How many builds the run made, beyond the one that it fuzzed."""
    return len(list((project.root / ".fuzzgate/build").iterdir())) - 1


def change_c(project):
    c_target(project, C_BODY, before=C)
    project.write("src/t.h", C_HEADER)
    project.write("src/apart.c", "int apart(void) {\n  return 1; // unlinked\n}\n")
    project.write("corpus/t/seed", b"seed")


@pytest.mark.needs("clang", "llvm-cov")
def test_libfuzzer(project):
    target = c_target(project, "sink = size;", binary="$OUT/t")
    base = commit_base(project, t=target, u=target)
    change_c(project)
    result = check(project, base, C_FUNCTIONS, "--jobs", 4, "--verbose")
    assert "t: coverage: measuring which lines ran\n" in result.stdout
    assert coverage_builds(project) == 1


@pytest.mark.needs(*afl.KIT.needs, "llvm-cov")
@pytest.mark.parametrize("kind", ["driver", *AFL_MAINS])
def test_afl(project, kind):
    target = c_target(project, "sink = size;", engine="afl", sanitizers=["none"])
    if kind in AFL_MAINS:
        target["build"] = '$CC $CFLAGS $CFLAGS main.c src/t.c -o "$OUT/t"'
        target["args"] = ["@@"] if kind == "file" else []
        start = "#include <stdio.h>\n#include <unistd.h>\nvoid parse(char *, long);\nchar data[9];"
        project.write("main.c", f"{start}\nint main(int n, char **argv) {{ {AFL_MAINS[kind]} }}\n")
    base = commit_base(project, t=target)
    change_c(project)
    check(project, base, C_FUNCTIONS)


@pytest.mark.needs(*cargo_fuzz.NEEDS)
def test_cargo_fuzz(project):
    harnesses = dict.fromkeys("tu", "|data: &[u8]| demo::run(data)")
    target = cargo_fuzz.write_crate(project, "pub fn run(_: &[u8]) {}\n", harnesses)
    target["sanitizers"] = ["none"]
    base = commit_base(project, t=target, u=target)
    project.write("src/lib.rs", RUST)
    project.write("src/apart.rs", "pub fn apart() -> u8 {\n    1 // unlinked\n}\n")
    check(project, base, USUAL | {"dead": CALLER, "disabled": OPTIONS})
    assert coverage_builds(project) == 1


@pytest.mark.needs("go")
def test_go_with_its_harness_in_a_module_of_its_own(project):
    project.write("go.mod", "module example.org/t\n\ngo 1.18\n")
    project.write("inner/inner.go", "package inner\n\nfunc Parse([]byte, uint8) {}\n")
    needs = "require example.org/t v0.0.0\n\nreplace example.org/t => ../\n"
    project.write("fuzz/go.mod", f"module example.org/fuzz\n\ngo 1.18\n\n{needs}")
    project.write("fuzz/t_test.go", GO_HARNESS)
    targets = {name: {"engine": "go", "package": "./fuzz"} for name in ("FuzzOne", "FuzzTwo")}
    base = commit_base(project, **targets)
    project.write("inner/inner.go", GO)
    project.write("apart/a.go", "package apart\n\nfunc apart() int {\n\treturn 1 // unlinked\n}\n")
    check(project, base, USUAL | {"Flush": CALLER, "empty": RAN})
    assert coverage_builds(project) == 1


@pytest.mark.needs(*jazzer.NEEDS)
def test_jazzer(project):
    target = jazzer.write(project)
    target["build"] = jazzer.javac("src/demo/*.java fuzz/demo/Harness.java")
    base = commit_base(project, t=target)
    project.write("src/demo/Library.java", JAVA)
    project.write("src/demo/Unloaded.java", JAVA_CLASS % ("Unloaded", "rare", "missed"))
    project.write("src/demo/Apart.java", JAVA_CLASS % ("Apart", "apart", "unlinked"))
    check(project, base, USUAL)
    assert coverage_builds(project) == 0
