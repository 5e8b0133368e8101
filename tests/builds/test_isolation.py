"""A build runs in a copy of its own, again after any change that could matter, and only then."""

import os
import shutil
import subprocess

import pytest

from fuzzgate.engines.builds import builder_of
from fuzzgate.engines.command import CommandTarget
from fuzzgate.engines.incremental import build as isolation
from fuzzgate.engines.workspace import Workspace
from fuzzgate.model.catalog import Leg
from fuzzgate.model.errors import ToolError
from fuzzgate.model.events import BuildOutput
from fuzzgate.reports.text import telling_lines
from fuzzgate.system.checkout import Checkout
from support.harnesses import c_target

pytestmark = pytest.mark.needs("clang", "make")

# As so many, it does not know which object needs which header.
MAKEFILE = "-include local.mk\nt: main.o $(patsubst %.c,%.o,$(wildcard src/*.c))\n\t$(CC) $^ -o t\n"
MAKE = 'make CC=clang CPPFLAGS="-Ifirst -Iinclude $EXTRA"\ncp t "$OUT"'


class Built:
    def __init__(self, project, script=MAKE, root=".", emit=lambda _: None, **keys):
        target = CommandTarget(engine="command", commands=["$OUT/t"], build=script, **keys)
        with Workspace(Checkout.around(project.root / root), emit) as workspace:
            self.builder = builder_of(workspace, Leg.all_of("t", target)[0])
            self.builder.follow_recipe()
        self.ran = "Nothing has changed" not in self.builder.log
        self.compiled = {w for w in self.builder.log.split() if w.endswith(".c")}

    @property
    def answer(self):
        return subprocess.run([self.builder.out / "t"]).returncode


@pytest.fixture
def made(project):
    project.write("Makefile", MAKEFILE)
    project.write("main.c", "int a(void), b(void);\nint main(void) { return a() + b(); }")
    project.write("include/a.h", '#include "deep.h"\n#ifndef A\n#define A DEEP\n#endif\n')
    project.write("include/deep.h", "#define DEEP 1\n")
    project.write("src/a.c", '#include "a.h"\nint a(void) { return A; }')
    project.write("src/b.c", '#include "config.h"\nint b(void) { return B; }')
    project.write("src/config.h", "#define B 0\n")
    project.write("README", "words")
    project.write(".gitignore", "config.h\nlocal.mk\n*.o\n/t\n")
    project.commit()
    return project


def keeping_its_date(project):
    file = project.root / "src/a.c"
    before = file.stat()
    project.edit("src/a.c", "return A;", "return 2;")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


CHANGES = {
    "a source that keeps its size and date": keeping_its_date,
    "a header of a header": lambda p: p.edit("include/deep.h", "1", "2"),
    "an ignored header": lambda p: p.edit("src/config.h", "0", "1"),
    "a new header that hides another": lambda p: p.write("first/a.h", "#define A 2"),
    "the Makefile's flags": lambda p: p.edit("Makefile", "-include", "CFLAGS = -DA=2\n-include"),
    "new, ignored settings": lambda p: p.write("local.mk", "CFLAGS = -DA=2\n"),
    "a new source": lambda p: p.write(
        "src/c.c", "void _exit(int);\n__attribute__((constructor)) void c(void) { _exit(2); }"
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_reaches_the_program(made, change):
    assert Built(made).answer == 1
    CHANGES[change](made)
    assert Built(made).answer == 2


def test_a_change_reaches_it_where_reads_are_not_recorded(made, monkeypatch):
    monkeypatch.setattr(isolation, "records_reads", lambda _: False)
    assert Built(made).answer == 1
    made.edit("include/deep.h", "1", "2")
    assert Built(made).answer == 2
    assert not Built(made).ran


def test_a_change_outside_the_checkout_reaches_it(made, tmp_path, monkeypatch):
    (outer := tmp_path / "outer.h").write_text("#define B 0")
    made.write("src/config.h", f'#include "{outer}"')
    assert Built(made).answer == 1
    outer.write_text("#define B 10")
    assert Built(made).answer == 11
    monkeypatch.setenv("EXTRA", "-DA=2")
    assert Built(made).answer == 12


def test_another_compiler_under_the_same_name_rebuilds(made, tmp_path, monkeypatch):
    (compiler := tmp_path / "bin/mine").parent.mkdir()
    monkeypatch.setenv("PATH", f"{compiler.parent}:{os.environ['PATH']}")
    for value in (1, 2):
        compiler.write_text(f'#!/bin/sh\nexec clang -DA={value} "$@"')
        compiler.chmod(0o755)
        assert Built(made, MAKE.replace("clang", "mine")).answer == value


def test_only_what_changed_is_compiled_and_the_checkout_stays_clean(made):
    first = Built(made)
    assert first.compiled == {"main.c", "src/a.c", "src/b.c"}
    assert made.root / "src/config.h" in first.builder.isolated.read
    made.edit("README", "words", "more")
    (made.root / "main.c").touch()
    (first.builder.out / "left by a run").touch()
    made.commit()
    assert not Built(made).ran
    assert [file.name for file in first.builder.out.iterdir()] == ["t"]
    made.edit("src/a.c", "A;", "A + 1;")
    again = Built(made)
    assert (again.compiled, again.answer) == ({"src/a.c"}, 2)
    assert not list(made.root.glob("[!.]*/*.o")) and not (made.root / "t").exists()
    (again.builder.out / "t").unlink()
    assert Built(made).answer == 2


def test_a_failed_build_and_a_removed_source_leave_nothing_stale(made):
    Built(made)
    made.edit("include/deep.h", "1", "2")
    made.edit("src/b.c", "B;", "nonsense;")
    for _ in range(2):
        with pytest.raises(ToolError, match="nonsense"):
            Built(made)
    made.edit("src/b.c", "nonsense;", "B;")
    assert Built(made).answer == 2
    (made.root / "src/b.c").unlink()
    with pytest.raises(ToolError, match="undefined reference"):
        Built(made)


def test_a_script_that_trusts_its_objects_or_cannot_run_twice_starts_over(made):
    script = """
        mkdir once
        test -e "$WORK/a.o" || clang -Iinclude -c src/a.c -o "$WORK/a.o"
        clang main.c src/b.c "$WORK/a.o" -o "$OUT/t"
    """
    assert Built(made, script).answer == 1
    made.edit("src/a.c", "A;", "2;")
    assert Built(made, script).answer == 2


@pytest.mark.parametrize("kept", ["work/*", "work/*.o"], ids=["by a cache", "by a killed build"])
def test_objects_that_were_left_in_work_are_not_trusted(made, tmp_path, kept):
    script = """
        test -e "$WORK/a.o" || clang -Iinclude -c src/a.c -o "$WORK/a.o"
        clang main.c src/b.c "$WORK/a.o" -o "$OUT/t"
    """
    work = Built(made, script).builder.work
    before = work.parent.rename(tmp_path / "before")
    work.mkdir(parents=True)
    for file in before.glob(kept):
        shutil.copy(file, work)
    made.edit("src/a.c", "A;", "2;")
    assert Built(made, script).answer == 2


@pytest.mark.parametrize(
    "first", ["git describe --always --dirty", 'cp -afT . "$WORK/copy"; cd "$WORK/copy"']
)
def test_a_file_that_was_only_hashed_or_copied_does_not_count_as_compiled(made, first):
    made.write("fuzz/targets.yml", "")
    script = f"{first}\n{MAKE}"
    assert Built(made, script).answer == 1
    made.edit("include/deep.h", "1", "2")
    assert Built(made, script).answer == 2


def test_an_archive_in_work_loses_the_object_of_a_renamed_source(made):
    script = """
        clang -Iinclude -c src/*.c && ar r "$WORK/lib.a" *.o
        clang main.c "$WORK/lib.a" -o "$OUT/t"
    """
    assert Built(made, script).answer == 1
    made.edit("src/a.c", "A;", "2;")
    made.git("mv", "src/a.c", "src/z.c")
    assert Built(made, script).answer == 2


def test_a_link_to_a_folder_is_a_product(made):
    builder = Built(made, 'touch "$WORK/t"; ln -s "$WORK" bin').builder
    assert builder.path("bin/t").resolve() == builder.work / "t"


def test_a_library_in_the_checkout_is_used_only_if_the_build_cannot_make_it(made):
    steps = "clang -DA=7 -Iinclude -c src/a.c && ar rc liba.a a.o"
    subprocess.run(steps, shell=True, cwd=made.root, check=True)
    link = 'clang main.c src/b.c -L. -la -o "$OUT/t"'
    assert Built(made, f"test -e liba.a || {{ {steps.replace('7', '1')}; }}\n{link}").answer == 1
    borrowing = Built(made, link)
    assert (borrowing.answer, borrowing.builder.isolated.borrowed) == (7, ["liba.a"])


def test_git_in_a_script_works_on_the_copy(made):
    made.git("tag", "v1")
    made.edit("README", "words", "not committed")
    built = Built(made, 'git describe --tags > "$OUT/version"; git reset --hard; git tag v2')
    assert (built.builder.out / "version").read_text() == "v1\n"
    assert (made.read("README"), made.git("tag")) == ("not committed", "v1")
    made.commit()
    script = built.builder.leg.target.build
    assert (Built(made, script).builder.out / "version").read_text().startswith("v1-1-")


def test_a_build_reaches_above_its_catalog_and_beside_its_repository(made, tmp_path):
    made.write("part/fuzz/targets.yml", "")
    script = 'clang ../main.c ../src/b.c ../../beside/a.c -o "$OUT/t"'
    (tmp_path / "beside").mkdir()
    for value in (3, 4):
        (tmp_path / "beside/a.c").write_text(f"int a(void) {{ return {value}; }}")
        assert Built(made, script, root="part").answer == value


def test_a_failure_shows_the_first_error_in_the_users_file(made):
    made.edit("src/a.c", "A;", "nonsense;")
    script = """
        seq 30000; clang -Iinclude -c "$SRC/src/a.c" || failed=1
        seq -f 'x.c:%g:1: warning: noise' 30000; exit $failed
    """
    events = []
    with pytest.raises(ToolError) as failure:
        Built(made, script, emit=events.append)
    assert f"code 1: {made.root}/src/a.c:2:22: error: use of undeclared" in str(failure.value)
    assert "int a(void) { return nonsense; }" in telling_lines(failure.value.log, 20)
    assert "".join(e.text for e in events if isinstance(e, BuildOutput)).count("noise") == 30000


def test_a_crashing_seed_fails_after_a_plain_make_and_in_each_leg(project):
    c_target(project, "if (size == 1) { char *p = malloc(1); sink = p[1]; free(p); }")
    project.write("Makefile", "t: src/t.o fuzz/t.o\n\t$(CC) $(CFLAGS) -fsanitize=fuzzer $^ -o t\n")
    project.write("corpus/t/crash", b"x")
    entry = {"engine": "libfuzzer", "build": "make", "binary": "t"}
    project.catalog({"t": {**entry, "sanitizers": ["undefined", "address"]}})
    subprocess.run(["make", "CC=clang"], cwd=project.root, check=True)
    result = project.run("replay", "--jobs", 1, expect=1)
    assert [leg["verdict"] for leg in result.report["targets"]] == ["pass", "fail"]
    assert result.finding["location"]["file"] == "src/t.c"
    assert "-c -o src/t.o" in result.text("logs/t-address/build.log")
    assert f"{project.root}/src/t.c:" in project.run("repro", "t-address", "corpus/t/crash").output


def test_flags_may_come_twice_and_a_suppression_holds(project):
    entry = c_target(project, "int most = INT_MAX; sink = most + (int)size;")
    project.write("corpus/t/one", b"x")
    project.write("known.txt", "signed-integer-overflow:parse\n")
    entry |= {"build": entry["build"].replace("$CFLAGS", "$CFLAGS $CXXFLAGS")}
    entry |= {"sanitizers": ["undefined"]}
    suppressed = {**entry, "binary": "$OUT/t", "env": {"UBSAN_OPTIONS": "suppressions=known.txt"}}
    project.write("corpus/u/one", b"x")
    project.catalog({"t": entry, "u": suppressed})
    legs = project.run("replay", expect=1).report["targets"]
    assert [leg["verdict"] for leg in legs] == ["fail", "pass"]
