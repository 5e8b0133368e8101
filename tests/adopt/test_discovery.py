import zipfile
from dataclasses import replace

import pytest

from fuzzgate import cli
from fuzzgate.adopt.discovery import discover, unlisted
from fuzzgate.engines.conventions import companions
from fuzzgate.engines.libfuzzer import discovery as libfuzzer
from fuzzgate.store.catalog import load_catalog
from fuzzgate.system.sources import SourceTree
from support.harnesses import c_target, python_target

HARNESS = """
    #include <stddef.h>
    #include <stdint.h>
    #include "lib/parse.h"
    int LLVMFuzzerTestOneInput(const uint8_t *data,
                               size_t size)
    {
      return parse(data, size) & 0;
    }
"""
needs_clang = pytest.mark.needs("clang")


@pytest.fixture
def adopted(project, monkeypatch):
    def init():
        monkeypatch.chdir(project.root)
        assert cli.run(["init", "--source", "git+https://example.invalid/fuzzgate@v1"]) == 0
        return load_catalog(project.root).targets

    return init


@pytest.fixture
def library(project):
    project.write("include/lib/parse.h", "int parse(const unsigned char *, unsigned long);")
    project.write(
        "src/parse.c",
        """
        #include "lib/parse.h"
        extern const int weights[];
        int checksum(int);
        static int helper(int x) { return x + 1; }
        int parse(const unsigned char *data, unsigned long size) {
          return size ? checksum(weights[helper(data[0] & 1)]) : 0;
        }
        """,
    )
    project.write("src/sum.c", "#include <math.h>\nint\nchecksum(int x)\n{\n  return cbrt(x);\n}")
    project.write("src/tables.c", "const int weights[] = {1, 2, 3};")
    project.write("src/main.c", "int main(void) { return 0; }")
    project.write("src/windows.c", "#include <windows.h>\nint helper(int x) { return 0; }")


@needs_clang
def test_harnesses_are_built_from_what_they_include_and_call(project, library, adopted):
    project.write("fuzz/png_fuzzer.c", HARNESS)
    project.write("fuzz/png.dict", '"PNG"')
    project.write("fuzz/seeds/png/one", b"1")
    linkage = HARNESS.replace('#include "lib', 'extern "C" {\n#include "lib') + "}"
    project.write(
        "tests/my gif/fuzzer.cc", b"\xef\xbb\xbf" + linkage.replace("\n", "\r\n").encode()
    )
    project.write("tests/my gif/corpus/one", b"1")
    targets = adopted()
    assert targets["png_fuzzer"].build == (
        "$CC $CFLAGS $LIB_FUZZING_ENGINE -Iinclude fuzz/png_fuzzer.c src/parse.c src/sum.c "
        'src/tables.c -lm -o "$OUT/png_fuzzer"'
    )
    assert targets["png_fuzzer"].dictionary == "fuzz/png.dict"
    legs = project.run("replay", expect=0).report["targets"]
    assert [(leg["name"], leg["replayed"]) for leg in legs] == [("png_fuzzer", 1), ("my_gif", 1)]


def test_a_library_needs_no_test_that_defines_a_name_it_uses(project, library, adopted):
    project.edit("src/sum.c", "return cbrt(x);", "return cbrt(x) + rand();")
    project.write("tests/test_sum.c", "int rand(void) { return 4; }")
    project.write("fuzz/png_fuzzer.c", HARNESS)

    (target,) = adopted().values()

    assert "src/sum.c" in target.build
    assert "test_sum.c" not in target.build


def test_what_lies_around_a_harness_is_its_own(project, adopted):
    project.write("fuzz/a_fuzzer.c", HARNESS)
    project.write(
        "fuzz/a_fuzzer.options",
        "[libfuzzer]\ndict = x.dict\ntimeout=0\nrss_limit_mb=0\n[asan]\ndetect_leaks=0\n[env]\nA=b",
    )
    project.write("dicts/x.dict", '"x"')
    with zipfile.ZipFile(project.root / "fuzz/a_fuzzer_seed_corpus.zip", "w") as seeds:
        seeds.writestr("a", "a")
    ((name, target),) = adopted().items()
    assert (name, target.dictionary) == ("a_fuzzer", "dicts/x.dict")
    assert target.seeds == ["fuzz/a_fuzzer_seed_corpus.zip"]
    assert target.env == {"A": "b", "ASAN_OPTIONS": "detect_leaks=0"}
    assert (target.timeout, target.rss_limit_mb, target.malloc_limit_mb) == (1200, 2**20, 2**20)


def test_harnesses_share_a_dictionary_that_is_named_for_their_format(project):
    project.write("fuzz/png.dict", '"PNG"')
    tree = SourceTree(project.root)
    names = ("png_read_fuzzer", "png_write_fuzzer", "gif_read_fuzzer")
    found = [companions(tree, name, f"fuzz/{name}.c", alone=False).get("dict") for name in names]
    assert found == ["fuzz/png.dict", "fuzz/png.dict", None]


def test_a_deleted_script_that_git_still_tracks_builds_nothing(project, adopted):
    c_target(project, "")
    script = project.write(".clusterfuzzlite/build.sh", "make")
    project.commit()
    script.unlink()
    assert adopted()["t"].oss_fuzz is None


def test_an_atheris_script_installs_the_project_above_it(project, adopted):
    python_target(project, "pass")
    project.write("pyproject.toml", "[tool.ruff]")
    project.write("pkg/pyproject.toml", "[project]")
    project.write("pkg/fuzz/u.py", "from atheris import Fuzz, Setup\nSetup([], print)\nFuzz()")
    assert {name: target.install for name, target in adopted().items()} == {
        "t": None,
        "u": ["./pkg"],
    }


@pytest.mark.parametrize(
    ("listed", "wanted"),
    [
        ("atheris\nlark\n", ["-r fuzz/requirements.txt"]),
        ("# old\r\natheris==2.0.7\r\nlark>=1  # why\r\n", ["lark>=1"]),
        ("lark==1.1 \\\n    --hash=sha256:00\n    # via us\n", ["lark==1.1"]),
    ],
    ids=["plain", "an old atheris", "hashes"],
)
def test_an_atheris_script_gets_the_requirements_beside_it(project, adopted, listed, wanted):
    python_target(project, "pass")
    project.write("pyproject.toml", "[project]")
    project.write("fuzz/requirements.txt", listed.encode())
    assert adopted()["t"].install == [".", *wanted]


def test_what_only_mentions_a_harness_or_belongs_to_another_project_is_none(project):
    project.write("driver.c", "int LLVMFuzzerTestOneInput(const char *, long);\nint main() {}")
    project.write("notes.c", "/* int LLVMFuzzerTestOneInput(char *d, long n) { */")
    project.write("template.py", "TEXT = '''\nimport atheris\natheris.Setup(a, b)\n'''")
    project.write("third_party/zlib/fuzz.c", HARNESS)
    project.write("examples/c/fuzz/targets.yml", "")
    project.write("examples/c/fuzz/a.c", HARNESS)
    project.write(".gitmodules", '[submodule "x"]\npath = libs/x')
    project.write("libs/x/fuzz.c", HARNESS)
    project.write(".gitignore", "build/")
    project.write("build/copy.c", HARNESS)
    assert discover(project.root) == []


def test_harnesses_of_one_name_get_targets_of_their_own(project, adopted):
    project.write("a/parse.c", HARNESS)
    project.write("b/parse.c", HARNESS)
    c_target(project, "")
    python_target(project, "pass")
    project.write("go.mod", "module m")
    project.write("a_test.go", 'package m\nimport "testing"\nfunc FuzzA(f *testing.F) {}\n')
    project.write("FuzzA.c", HARNESS)
    targets = adopted()
    assert list(targets) == ["FuzzA", "a_parse_c", "b_parse_c", "t", "t_2", "FuzzA_2"]
    assert targets["FuzzA_2"].func == "FuzzA"
    assert unlisted(project.root, load_catalog(project.root)) == []


@pytest.mark.parametrize("pattern", ["u", "fuzz/u.c", "./fuzz/u.*", "fuzz/", "**/u.c"])
def test_a_harness_is_excluded_by_name_glob_or_folder(project, pattern):
    c_target(project, "", name="u")
    project.catalog({"t": c_target(project, "")}, exclude=[pattern])
    assert unlisted(project.root, load_catalog(project.root)) == []


@needs_clang
@pytest.mark.parametrize(("exact", "code", "said"), [(False, 0, "warning"), (True, 3, "error")])
def test_a_forgotten_harness_fails_the_gate_only_where_discovery_is_exact(
    project, monkeypatch, capsys, exact, code, said
):
    c_target(project, "", name="forgotten")
    project.catalog({"t": c_target(project, "sink = size;")})
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setattr(libfuzzer, "DISCOVERER", replace(libfuzzer.DISCOVERER, is_exact=exact))
    assert cli.run(["replay", "--out", "leg"]) == 0
    for command in (["smoke", "--seconds", "1"], ["report", "leg"]):
        assert cli.run(command) == code
        assert f"::{said} title=fuzzgate::the harness forgotten" in capsys.readouterr().out
