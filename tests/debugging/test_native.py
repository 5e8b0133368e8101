"""`repro --debug` on C, C++ and Rust, with the real debuggers on a real terminal."""

import shutil
import subprocess
import sys

import pytest

from support.harnesses import c_target
from support.kits import cargo_fuzz
from support.project import FUZZGATE
from support.terminal import terminal

pytestmark = pytest.mark.needs("clang", "gdb")

BUGS = """
__attribute__((noinline)) void check(const uint8_t *data, size_t size) {
  int doubled = 2 * data[0];
  if (data[0] == 'A') sink = data[size];
  if (data[0] == 'U') sink = INT_MAX - 1 + (int)size * 9;
  if (data[0] == 'B') abort();
  if (data[0] == 'H') for (;;) sink++;
  if (data[0] == 'L') kept = malloc(99), kept = 0;
  if (data[0] == 'M') for (;;) memset(kept = malloc(1 << 20), 1, 1 << 20), usleep(500);
  if (data[0] == 'X') exit(3);
#ifdef __OPTIMIZE__
  if (data[0] == 'O') abort();
#endif
}
"""
HERE = "fuzzgate: your code is here:"


def arrange(project, letter, **keys):
    project.write("input", letter)
    entry = c_target(project, "if (size) check(data, size);", before=BUGS, **keys)
    project.catalog({"t": entry})
    return entry


def in_gdb(project, **options):
    return terminal(project, "repro", "t", "input", "--debug", prompt="(gdb) ", **options)


def assert_stopped_in_check(project, gdb, letter):
    assert f"data[0] == '{letter}'" in gdb.wait().partition(HERE)[2]
    frame = gdb.ask("frame")
    assert " check (" in frame and f"at {project.root}/src/t.c:" in frame
    assert f"= {2 * ord(letter)}" in gdb.ask("print doubled")


@pytest.mark.parametrize(
    ("letter", "keys"),
    [
        ("A", {}),
        ("U", {"sanitizers": ["undefined"]}),
        ("H", {"timeout": 1}),
        ("M", {"rss_limit_mb": 200, "sanitizers": ["none"]}),
        ("X", {"sanitizers": ["none"]}),
        pytest.param("B", {"engine": "afl"}, marks=pytest.mark.needs("afl-clang-fast")),
    ],
)
def test_gdb_stops_in_the_users_own_file_with_its_variables(project, letter, keys):
    arrange(project, letter, **keys)
    with in_gdb(project) as gdb:
        assert_stopped_in_check(project, gdb, letter)
        assert gdb.leave() == 1


def test_an_input_that_passes_stops_in_the_harness(project):
    arrange(project, "z")
    with in_gdb(project) as gdb:
        assert "The input passes" in gdb.wait()
        assert "size = 1\n" in gdb.ask("info args")
        assert gdb.leave() == 0


def test_a_leak_stops_where_it_is_allocated(project):
    arrange(project, "L")
    with in_gdb(project) as gdb:
        assert "kept = malloc(99)" in gdb.wait().partition("where the memory is allocated")[2]


@pytest.mark.needs("lldb")
def test_lldb_does_the_same(project):
    arrange(project, "A")
    with terminal(project, "repro", "t", "input", "--debugger=lldb", prompt="(lldb) ") as lldb:
        lldb.wait(HERE)
        lldb.wait("stop reason")
        lldb.child.sendline("frame variable doubled")
        lldb.wait("doubled = 130")
        lldb.child.sendline("source info")
        lldb.wait(f"{project.root}/src/t.c:")
        assert lldb.leave() == 1


def test_ctrl_c_reaches_the_debugger_and_not_nox(project):
    arrange(project, "H", timeout=1)
    project.write("noxfile.py", "import fuzzgate.sessions\nfuzzgate.sessions.register()")
    nox = [sys.executable, "-m", "nox", "-s", "fuzz_repro", "--"]
    with terminal(project, "t", "input", "--debug", prompt="(gdb) ", program=nox) as gdb:
        gdb.wait()
        gdb.child.sendline("continue")
        gdb.wait("Continuing.")
        gdb.child.sendintr()
        assert_stopped_in_check(project, gdb, "H")
        assert gdb.leave() == 1


BUILD_FILES = {
    "cmake": (
        "CMakeLists.txt",
        "project(p C)\nadd_library(p src/t.c)\ntarget_compile_options(p PRIVATE -O2)",
    ),
    "meson": ("meson.build", "project('p', 'c')\nlibrary('p', 'src/t.c', c_args: '-O2')"),
}


@pytest.mark.parametrize(
    "system", [pytest.param(s, marks=pytest.mark.needs(s)) for s in BUILD_FILES]
)
def test_a_projects_own_optimization_is_turned_off_too(project, system):
    arrange(project, "A")
    project.write(*BUILD_FILES[system])
    project.catalog({"t": {"engine": "libfuzzer", system: {"harnesses": {"t": "fuzz/t.c"}}}})
    with in_gdb(project) as gdb:
        assert_stopped_in_check(project, gdb, "A")


def test_a_bug_that_only_optimized_code_has_is_debugged_there(project):
    arrange(project, "O", sanitizers=["none"])
    with in_gdb(project) as gdb:
        said, _, stopped = gdb.wait().partition(HERE)
        assert "does not show without optimization, where the input passes" in said
        assert "data[0] == 'O'" in stopped


def test_a_prebuilt_program_is_debugged_as_it_is_with_todays_sources(project, tmp_path):
    arrange(project, "B")
    elsewhere = shutil.copytree(project.root, tmp_path / "elsewhere")
    build = ["clang", "-g", "-O1", "-fsanitize=fuzzer", "fuzz/t.c", "src/t.c", "-o"]
    subprocess.run([*build, project.root / "t"], cwd=elsewhere, check=True)
    shutil.rmtree(elsewhere)
    project.catalog({"t": {"engine": "libfuzzer", "binary": "t", "sanitizers": ["none"]}})
    with in_gdb(project) as gdb:
        said, _, stopped = gdb.wait().partition(HERE)
        assert "because the catalog does not say how it is built" in said
        assert f"{project.root}/src/t.c" in stopped and "data[0] == 'B'" in stopped

    assert (
        "--debug needs a terminal" in project.run("repro", "t", "input", "--debug", expect=2).stderr
    )
    (tools := tmp_path / "tools").mkdir()
    for tool in ("git", "llvm-symbolizer"):
        (tools / tool).symlink_to(shutil.which(tool))
    missing = project.run("repro", "t", "input", "--debug", env={"PATH": str(tools)}, expect=3)
    assert "needs gdb or lldb" in missing.stderr and "apt-get install gdb" in missing.stderr


def test_a_command_that_reads_standard_input_is_debugged_with_an_input_from_a_pipe(project):
    arrange(project, "B")
    main = "void check(char *, long);\nint main() { char c = getchar(); check(&c, 1); }"
    project.write("main.c", f"#include <stdio.h>\n{main}")
    build = '$CC $CFLAGS main.c src/t.c -o "$OUT/t"'
    project.catalog({"t": {"engine": "command", "build": build, "commands": ["$OUT/t"]}})
    shell = ["sh", "-c", 'printf B | "$@"', "sh", *FUZZGATE]
    with terminal(project, "repro", "t", "-", "--debug", prompt="(gdb) ", program=shell) as gdb:
        assert_stopped_in_check(project, gdb, "B")


@pytest.mark.needs(*cargo_fuzz.NEEDS)
def test_a_rust_panic_stops_with_readable_values(project):
    library = """
    pub fn run(data: &[u8]) -> u8 {
        let doubled: Vec<u8> = data.iter().map(|byte| byte * 2).collect();
        doubled[data.len()]
    }
    """
    entry = cargo_fuzz.write_crate(project, library, {"t": "|data: &[u8]| { demo::run(data); }"})
    project.catalog({"t": entry | {"sanitizers": ["none"]}})
    project.write("input", b"\x01\x02")
    with in_gdb(project) as gdb:
        stopped = gdb.wait().partition(HERE)[2]
        assert f"{project.root}/src/lib.rs:3" in stopped and "doubled[data.len()]" in stopped
        assert "{2, 4}" in gdb.ask("print doubled")
        assert gdb.leave() == 1
