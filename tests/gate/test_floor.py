"""A run that executes none of the repository's code is no pass; one that executes any is."""

import textwrap

import pytest

from support.kits import cargo_fuzz, jazzer

NOTHING_RAN = "none of the repository's code ran"

# Never true, which no compiler can know.
C_NEVER = 'getenv("NOT_SET")'
C_LIBRARY = """
int parse(const unsigned char *data, unsigned long size) {
  int sum = 0;
  for (unsigned long i = 0; i < size; i++) sum += data[i] == 'a';
  return sum;
}
"""
LINK = '$CC $CFLAGS $LIB_FUZZING_ENGINE {} -o "$OUT/t"'
SHARED = '$CC $CFLAGS -shared -fPIC src/p.c -o "$OUT/libp.so"\n' + LINK.format(
    'fuzz/t.c "$OUT/libp.so"'
)


def c_project(project, body, build, harness="fuzz/t.c", engine="libfuzzer"):
    project.write("src/p.c", C_LIBRARY)
    project.write("fuzz/helper.c", C_LIBRARY.replace("parse", "help"))
    project.write("src/looping.h", "static inline" + C_LIBRARY.replace("parse", "looping"))
    project.write("src/straight.h", "static inline int twice(volatile int *n) { return *n * 2; }\n")
    source = f"""
        #include <stdlib.h>
        #include "../src/looping.h"
        #include "../src/straight.h"
        int parse(const unsigned char *, unsigned long), help(const unsigned char *, unsigned long);
        volatile int sink;
        int LLVMFuzzerTestOneInput(const unsigned char *data, unsigned long size) {{
          {body}
          return 0;
        }}
    """
    project.write(harness, source)
    project.catalog({"t": {"engine": engine, "build": build}})


def require_red(project, linked):
    error = project.smoke(expect=3).leg["error"]
    assert NOTHING_RAN in error
    assert linked in error


@pytest.mark.needs("clang")
@pytest.mark.parametrize(
    ("body", "build", "linked"),
    [
        (f"if ({C_NEVER}) parse(data, size);", LINK.format("fuzz/t.c src/p.c"), "src/p.c"),
        ("help(data, size);", LINK.format("-no-pie fuzz/*.c src/p.c"), "src/p.c"),
        (f"if ({C_NEVER}) parse(data, size);", SHARED, "src/p.c"),
        (f"if ({C_NEVER}) sink = looping(data, size);", LINK.format("fuzz/t.c"), "src/looping.h"),
    ],
    ids=["never called", "only a helper", "shared library", "header only"],
)
def test_c_code_that_is_linked_and_never_runs_is_an_error(project, body, build, linked):
    c_project(project, body, build)
    require_red(project, linked)


@pytest.mark.needs("clang")
@pytest.mark.parametrize(
    ("body", "build"),
    [
        ("parse(data, size);", SHARED),
        ("sink = looping(data, size);", LINK.format("fuzz/t.c src/p.c")),
        ("sink = twice(&sink) & 1;", LINK.format("fuzz/t.c src/p.c")),
        ("parse(data, size);", LINK.format("-s fuzz/t.c src/p.c")),
        ("help(data, size);", LINK.format("fuzz/*.c")),
    ],
    ids=["shared library", "header only", "inlined whole", "stripped", "nothing outside"],
)
def test_c_code_that_runs_in_any_form_passes(project, body, build):
    c_project(project, body, build)
    project.smoke(expect=0)


@pytest.mark.needs("afl-fuzz", "afl-clang-fast")
def test_afl_with_few_edges_is_judged_by_a_coverage_build(project):
    build = LINK.format("fuzz/t.c src/p.c")
    c_project(project, f"if ({C_NEVER}) parse(data, size);", build, engine="afl")
    require_red(project, "src/")
    c_project(project, "sink = parse(data, 1);", build, engine="afl")
    project.smoke(expect=0)


@pytest.mark.needs("clang")
def test_a_harness_among_the_code_that_it_tests_passes(project):
    c_project(project, "parse(data, size);", LINK.format("src/*.c fuzz/helper.c"), "src/t.c")
    project.smoke(expect=0)


def python_project(project, library, call):
    project.write("lib/__init__.py", "")
    project.write("lib/core.py", library)
    harness = f"""
        import os
        import sys

        import atheris

        with atheris.instrument_imports():
            from lib import core


        @atheris.instrument_func
        def test_one_input(data):
            if len(data) > 1:
                {call}


        atheris.Setup(sys.argv, test_one_input)
        atheris.Fuzz()
    """
    project.write("fuzz/t.py", harness)
    project.catalog({"t": {"engine": "atheris", "harness": "fuzz/t.py"}})


PARSE = "def parse(data):\n    return data[:1]\n"


def test_python_code_that_is_imported_and_never_called_is_an_error(project):
    python_project(project, PARSE + "TABLE = parse(b'a')", "'NOT_SET' in os.environ")
    require_red(project, "lib/core.py")


@pytest.mark.parametrize(
    ("library", "call"),
    [
        ("TABLE = tuple(range(256))", "core.TABLE[data[0]]"),
        (f"import re\nWORD = re.compile(b'a+')\n{PARSE}", "core.WORD.match(data)"),
        (
            f"import collections\nclass Tally(collections.Counter): pass\n{PARSE}",
            "core.Tally(data)",
        ),
        (
            "import threading\n" + PARSE,
            "(t := core.threading.Thread(target=core.parse, args=[data])).start(); t.join()",
        ),
    ],
    ids=["only data", "a pattern", "inherited methods", "a thread"],
)
def test_python_code_that_runs_in_any_form_passes(project, library, call):
    python_project(project, library, call)
    project.smoke(expect=0)


@pytest.mark.needs("clang")
def test_a_python_package_whose_work_is_native_passes(project):
    library = f"import ctypes, os\nnative = ctypes.CDLL(os.environ['OUT'] + '/p.so').parse\n{PARSE}"
    python_project(project, library, "core.native(data, len(data))")
    project.write("p.c", C_LIBRARY)
    build = 'clang -shared -fPIC p.c -o "$OUT/p.so"'
    project.catalog({"t": {"engine": "atheris", "harness": "fuzz/t.py", "build": build}})
    project.smoke(expect=0)


@pytest.mark.needs("go")
def test_go_code_must_run_for_an_input_and_not_only_in_init(project):
    library = """
        package core

        var Kept []byte
        var start = Count([]byte("a"))

        func Copy(data []byte) { Kept = append(make([]byte, 1, 64), data...) }

        func Count(data []byte) (count int) {
            for range data {
                count++
            }
            return
        }
    """
    calls = {
        "FuzzNever": 'if os.Getenv("NOT_SET") != "" { core.Count(data) }',
        "FuzzAllocates": "core.Copy(data)",
        "FuzzCounts": "core.Count(data)",
    }
    function = "func {}(f *testing.F) {{ f.Fuzz(func(t *testing.T, data []byte) {{ {} }}) }}\n"
    head = 'package fuzz\nimport ("os"; "testing"; "example.org/t/core")\n'
    project.write("go.mod", "module example.org/t\n\ngo 1.18\n")
    project.write("core/core.go", library)
    project.write("fuzz/t_test.go", head + "".join(function.format(*c) for c in calls.items()))
    project.catalog({name: {"engine": "go", "package": "fuzz"} for name in calls})
    never, *others = project.smoke(expect=3, seconds=2).report["targets"]
    assert NOTHING_RAN in never["error"]
    assert "core/core.go" in never["error"]
    assert [leg["verdict"] for leg in others] == ["pass", "pass"]


@pytest.mark.needs(*cargo_fuzz.NEEDS)
def test_rust_code_must_run_also_where_it_is_inlined(project):
    library = """
        #[inline(never)]
        pub fn count(data: &[u8]) -> usize { data.iter().filter(|b| **b == 1).count() }
        #[inline(always)]
        pub fn first(data: &[u8]) -> Option<u8> { data.first().map(|b| std::hint::black_box(*b)) }
    """
    never = 'if std::env::var("NOT_SET").is_ok() { std::hint::black_box(demo::count(data)); }'
    bodies = {"never": never, "inlined": f"{never} demo::first(data);"}
    closures = {name: f"|data: &[u8]| {{ {body} }}" for name, body in bodies.items()}
    entry = cargo_fuzz.write_crate(project, library, closures)
    project.catalog(dict.fromkeys(bodies, entry))
    never, inlined = project.smoke(expect=3).report["targets"]
    assert NOTHING_RAN in never["error"]
    assert "src/lib.rs" in never["error"]
    assert inlined["verdict"] == "pass"


@pytest.mark.needs(*jazzer.KIT.needs)
def test_a_class_of_the_repository_must_be_used(project):
    library = "package lib; public class Core { public static void parse(byte[] data) {} }"
    harness = textwrap.dedent("""
        public class {} {{
          public static void fuzzerTestOneInput(byte[] data) {{ if ({}) lib.Core.parse(data); }}
        }}
    """)
    project.write("src/lib/Core.java", library)
    project.write("fuzz/Never.java", harness.format("Never", 'System.getenv("NOT_SET") != null'))
    project.write("fuzz/Always.java", harness.format("Always", "data.length > 0"))
    entry = {"engine": "jazzer", "build": 'javac -g -d "$OUT" src/lib/*.java fuzz/*.java'}
    project.catalog({name: {**entry, "class": name} for name in ("Never", "Always")})
    never, always = project.smoke(expect=3, seconds=2).report["targets"]
    assert NOTHING_RAN in never["error"]
    assert "src/lib/Core.java" in never["error"]
    assert always["verdict"] == "pass"
