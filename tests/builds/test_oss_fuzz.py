"""A `build.sh` runs unchanged, and what it leaves in `$OUT` is in force."""

import shutil

import pytest

from fuzzgate.engines.build_systems.dockerfile import Dockerfile
from fuzzgate.engines.builds import builder_of, harness_of
from fuzzgate.engines.workspace import Workspace
from fuzzgate.store.catalog import load_catalog
from fuzzgate.system.checkout import Checkout
from support.harnesses import c_target

pytestmark = pytest.mark.needs("clang")

SCRIPT = ".clusterfuzzlite/build.sh"


def in_force(project):
    """The only target, once it is built."""
    with Workspace(Checkout.around(project.root)) as workspace:
        (leg,) = load_catalog(project.root).legs
        harness_of(builder := builder_of(workspace, leg))
        return builder.leg.target


@pytest.mark.parametrize(
    ("shape", "name", "max_len", "asan"),
    [
        ("architecture", "tab_fuzzer", None, ""),
        ("asan-lines", "tab_fuzzer", None, ":allocator_may_return_null=1"),
        ("echo-e", "tab_fuzzer", 64, ""),
        ("heredoc", "tab_fuzzer", 64, ":detect_leaks=0"),
        ("mv-into-out", "tabs", None, ""),
    ],
)
def test_every_shape_of_script_builds(project, case, init, shape, name, max_len, asan):
    case("build-scripts")
    shutil.copy(project.root / f"shapes/{shape}.sh", project.root / SCRIPT)
    init()
    assert list(load_catalog(project.root).targets) == [name]
    target = in_force(project)
    assert (target.oss_fuzz, target.max_len) == (SCRIPT, max_len)
    assert target.env["ASAN_OPTIONS"].endswith(asan)


def test_options_follow_the_script_and_the_catalog_wins(project, case):
    case("build-scripts")
    project.write(SCRIPT, project.read("shapes/heredoc.sh"))
    entry = {"engine": "libfuzzer", "oss_fuzz": SCRIPT}
    project.catalog({"tab_fuzzer": entry})
    assert "-max_len=64" in str(project.smoke(expect=0).leg)
    project.edit(SCRIPT, "max_len = 64", "max_len = 32\ntimeout = 7")
    assert (in_force(project).max_len, in_force(project).timeout) == (32, 7)
    project.catalog({"tab_fuzzer": {**entry, "timeout": 60}})
    assert (in_force(project).max_len, in_force(project).timeout) == (32, 60)


@pytest.mark.needs("cmake", "make")
def test_the_target_is_what_the_script_makes_and_finds_its_data(project, case, init):
    case("cmake-and-data")
    init()
    assert list(load_catalog(project.root).targets) == ["fuzz_units"]
    assert "Nothing has changed" in project.run("check").text("logs/fuzz_units/check.log")
    project.write("input", b"k")
    crash = project.run("repro", "fuzz_units", "input", expect=1).output
    assert "src/units.c:3" in crash
    project.edit("src/units.c", "size &&", "size > 1 &&")
    result = project.smoke(expect=0)
    assert result.report["notices"] == []
    assert in_force(project).dictionary == "$OUT/words.dict"
    project.run("corpus", "prune", "fuzz_units", expect=0)
    assert project.git("status", "--short", "--untracked-files=all") == "M src/units.c\n?? input"


@pytest.mark.needs("zip")
def test_the_image_is_laid_out_and_what_it_would_fetch_is_named(project, init):
    c_target(project, "sink = size;")
    project.write("samples/a", b"a")
    project.write(
        ".clusterfuzzlite/Dockerfile",
        """
        FROM base-builder
        RUN apt-get update && apt-get install -y make \\
            zip
        RUN git clone --depth 1 https://example.invalid/samples.git $SRC/more
        ENV NAMES="one two"
        COPY . $SRC/widget
        WORKDIR widget
        COPY .clusterfuzzlite/build.sh fuzz/*.c $SRC/
        """,
    )
    project.write(
        SCRIPT,
        """
        $CC $CFLAGS -c $SRC/widget/src/t.c -o $WORK/library.o
        for name in $NAMES; do
          $CC $CFLAGS -c $(dirname $0)/t.c
          $CXX $CXXFLAGS t.o $WORK/library.o -lFuzzingEngine -o $OUT/$name
        done
        zip -r $OUT/one_seed_corpus.zip $SRC/more/*
        zip -r $OUT/two_seed_corpus.zip samples
        """,
    )
    assert "ran without $SRC/more/*" in init()
    assert load_catalog(project.root).targets["one"].setup.endswith("install -y make zip")
    legs = project.run("replay", expect=0).report["targets"]
    assert [(leg["name"], leg["replayed"]) for leg in legs] == [("one", 0), ("two", 1)]
    assert "$SRC/more/*" in legs[0]["notices"][0]
    project.edit(SCRIPT, "for name", "cd $SRC/more\nfor name")
    assert "did not take these steps of the Dockerfile: git clone" in project.run("check").output


def test_a_dockerfile_that_clones_the_project_says_where_it_goes(project):
    text = (
        "RUN git clone --depth 1 https://example.invalid/a.git && git clone https://x.invalid/b c"
    )
    project.write("fuzz/Dockerfile", f"\ufeffFROM x\r\n{text}\r\nWORKDIR c/sub\r\n".encode())
    image = Dockerfile.beside(project.root / "fuzz/build.sh")
    assert (image.project, image.workdir, len(image.left_out)) == ("/src/c", "/src/c/sub", 1)


def test_leak_checks_that_the_options_turn_off_are_off(project, case, init):
    case("leaks-off")
    init()
    assert project.smoke(expect=0).leg["replayed"] == 1


def test_a_dictionary_is_checked_with_the_build(project, case, init):
    case("dictionary")
    init()
    assert "fuzz/verb_fuzzer.dict, line 2" in project.run("check", expect=3).output
    for content in (b'\xef\xbb\xbf# words\r\nget="GET"\r\nnone=""\r\n', b""):
        project.write("fuzz/verb_fuzzer.dict", content)
        log = project.smoke(expect=0).text("logs/verb_fuzzer/fuzz.log")
        assert ("Dictionary: 1 entries" in log) == bool(content)
