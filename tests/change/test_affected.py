"""`gate.targets: affected` on the real engines: what their read sets hold, and what is reported."""

import json

import pytest
from pyrage import x25519

from fuzzgate.engines.symbolizer import Symbolizer
from support.harnesses import c_target, python_target
from support.kits import afl, cargo_fuzz, jazzer

AFFECTED = {"gate": {"targets": "affected"}}
SOUND = "if (size > 0 && data[0] == 'a') sink = 1;"


def adopt(project, targets, **defaults):
    project.write("README.md", "Read me.\n")
    project.catalog(targets, defaults=defaults, **AFFECTED)
    base = project.commit()
    project.smoke(expect=0)
    return base


def planned(project, *edited):
    """The legs that an edit to these files runs."""
    for name in edited:
        project.write(name, (project.root / name).read_bytes() + b"\n")
    matrix = json.loads(project.run("matrix", "--base", "HEAD", expect=0).stdout)
    project.git("checkout", ".")
    return [job["leg"] for job in matrix["include"]]


def test_a_change_to_documents_builds_nothing_and_says_so(project):
    project.catalog({"t": {"engine": "libfuzzer", "build": "exit 1"}}, **AFFECTED)
    base = project.commit()
    project.write("README.md", "Read me.\n")

    result = project.smoke("--base", base, expect=0)

    assert (result.leg["verdict"], result.leg["stages"]) == ("unaffected", [])
    assert not (project.root / ".fuzzgate/build").exists()
    for text in (result.stdout, result.text("summary.md"), result.text("report.html")):
        assert "affects no target" in text and "only documentation changed" in text
    assert "<skipped" in result.text("junit.xml")
    for arguments in (["smoke", "t", "--base", base], ["smoke"], ["deep", "--base", base]):
        assert project.run(*arguments, expect=3).leg["verdict"] == "error"
    for arguments in ([], ["--nightly", "--base", base]):
        assert json.loads(project.run("matrix", *arguments, expect=0).stdout)["include"]
    project.catalog({"t": {"engine": "libfuzzer", "build": "exit 1"}})
    project.smoke("--base", project.commit(), expect=3)


def test_a_private_plan_says_why_it_left_a_leg_out(project):
    private = {"disclosure": "private", "encrypt_to": str(x25519.Identity.generate().to_public())}
    project.catalog({"t": {"engine": "libfuzzer", "build": "exit 1"}}, **AFFECTED, **private)
    base = project.commit()
    project.write("README.md", "Read me.\n")
    project.run("matrix", "--base", base, "--out", "plan", expect=0)

    assert "only documentation changed" in project.run("report", "plan", expect=0).stdout


def test_the_cache_gets_each_legs_newest_read_set(project):
    project.catalog({name: {"engine": "libfuzzer"} for name in "tuv"})
    days = {"reads": {"t": 2, "u": 2}, "inbox/job/reads": {"t": 1, "u": 3, "removed": 3}}
    for folder, legs in days.items():
        for leg, day in legs.items():
            taken = json.dumps({"taken": f"2030-01-0{day}T00:00:00Z"})
            project.write(f".fuzzgate/post/{folder}/{leg}.json", taken)
    project.write(".fuzzgate/post/inbox/job/reads/v.json", "damaged")

    project.run("ci", "reads", expect=0)

    for folder in (".fuzzgate/reads", ".fuzzgate/post/reads"):
        kept = {f.stem: json.loads(f.read_text()) for f in (project.root / folder).iterdir()}
        assert {leg: one["taken"][9] for leg, one in kept.items()} == {"t": "2", "u": "3"}


def test_the_verdict_takes_unaffected_legs_from_the_plan_and_never_from_their_absence(project):
    targets = {name: {"engine": "libfuzzer", "build": "true"} for name in "tu"}
    targets["u"]["seeds"] = ["*.md"]
    project.write("seed.md", "seed")
    project.catalog(targets, **AFFECTED)
    base = project.commit()

    def verdict(expect):
        project.run("matrix", "--base", base, "--out", "plan", expect=0)
        return project.run("report", "plan", "--job", "fuzz=skipped", expect=expect).report

    project.write("guide.rst", "A guide.\n")
    assert [leg["verdict"] for leg in verdict(0)["targets"]] == ["unaffected"] * 2
    project.write("seed.md", "another")
    assert [leg["verdict"] for leg in verdict(3)["targets"]] == ["unaffected", "error"]
    project.write("new.c", "int f(void) { return 1; }\n")
    report = verdict(3)
    assert report["change"] is None
    assert [leg["verdict"] for leg in report["targets"]] == ["error"] * 2
    assert all(one["runs"] and "new.c is new" in one["reason"] for one in report["selection"])


@pytest.mark.needs("clang")
def test_c_legs_read_what_they_include_generate_from_and_open(project):
    project.write("src/limit.c", "#define LIMIT 100\n")
    project.write("tools/generate.py", "print('int generated;')\n")
    project.write("NOTES.md", "Opened as the program runs.\n")
    project.write("src/unused.c", "int unused;\n")
    opens = """
        char name[] = "OOTES_md";
        name[0]--, name[5] = '.';
        FILE *file = fopen(name, "r");
        if (file) fclose(file);
    """
    included = "#define NAME(x) #x\n#include NAME(limit.c)"
    t = c_target(project, SOUND + "if (size > LIMIT) return;", before=included, max_len=50)
    u = c_target(project, SOUND + opens, name="u")
    u["build"] = f'python3 tools/gen* > "$WORK/g.c"\n{u["build"]} "$WORK/g.c"'
    base = adopt(project, {"t": t, "u": u}, sanitizers=["none"])

    assert planned(project, "README.md", "src/unused.c") == []
    assert planned(project, "src/limit.c") == ["t"]
    assert planned(project, "tools/generate.py") == ["u"]
    assert planned(project, "NOTES.md") == ["u"]

    project.write("src/unused.c", "int unused(int n) {\n  return n + 1;\n}\n")
    report = project.smoke("--base", base, expect=0).report
    assert [leg["verdict"] for leg in report["targets"]] == ["unaffected"] * 2
    assert [(f["name"], f["executed"]) for f in report["change"]["functions"]] == [("unused", 0)]

    # A build that is up to date reads nothing, and must not pass for one that needs nothing.
    (project.root / ".fuzzgate/reads/t.json").unlink()
    project.smoke("t", expect=0)
    project.write("src/limit.c", "#define LIMIT (abort(), 0)\n")
    result = project.smoke("--base", base, expect=1)
    assert [leg["verdict"] for leg in result.report["targets"]] == ["fail", "unaffected"]


@pytest.mark.needs("clang")
def test_a_build_that_reuses_a_restored_object_still_depends_on_its_source(project):
    build = """
        [ -f "$WORK/t.o" ] || $CC $CFLAGS -c src/t.c -o "$WORK/t.o"
        $CC $CFLAGS $LIB_FUZZING_ENGINE fuzz/t.c "$WORK/t.o" -o "$OUT/t"
    """
    adopt(project, {"t": c_target(project, SOUND, build=build)}, sanitizers=["none"])
    for forgotten in ("reads/t.json", "build/*/work/.fuzzgate.json"):
        next(project.root.glob(f".fuzzgate/{forgotten}")).unlink()
    project.smoke(expect=0)

    assert "src/t.c" in json.loads(project.read(".fuzzgate/reads/t.json"))["files"]


def test_an_edge_without_an_address_is_not_put_to_the_symbolizer():
    assert Symbolizer("no-such-program").frames_at("module", -5) == ()


@pytest.mark.needs("clang")
def test_a_leg_with_code_from_elsewhere_has_no_proof(project, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(project.root))
    project.write("src/unused.c", "int unused;\n")
    project.write(".gitignore", "made.c\n")
    project.write("made.c", "int made;\n")
    names = ("setup", "ignored", "apt", "outside", "checked")
    targets = {name: c_target(project, SOUND, name=name) for name in names}
    targets["setup"]["setup"] = "make install"
    targets["apt"]["setup"] = "sudo apt-get update && sudo apt-get install -y zlib1g-dev"
    targets["ignored"]["build"] += " made.c"
    project.write("outside.sh", 'cat "$GITHUB_WORKSPACE"/src/unu* > "$WORK/copy"\n')
    targets["outside"]["build"] += "\nsh outside.sh"
    targets["checked"]["check"] = "$CC -fsyntax-only src/unu*"
    targets["script"] = {"engine": "command", "commands": "cat", "seeds": ["src/apt.c"]}
    adopt(project, targets, sanitizers=["none"])

    assert planned(project, "src/unused.c") == ["setup", "ignored", "outside", "checked", "script"]
    assert "outside.sh names the checkout" in project.read(".fuzzgate/reads/outside.json")
    assert planned(project, "src/setup.c") == ["setup", "ignored", "outside", "script"]
    assert planned(project, "README.md") == []


def test_python_legs_read_what_they_import_now_or_later(project):
    project.write("limits.py", "MOST = 3\n")
    project.write("rare.py", "")
    rarely = "if len(data) > 10**6:\n    import rare\nreturn len(data) > limits.MOST"
    t = python_target(project, rarely, before="import limits")
    adopt(project, {"t": t, "u": python_target(project, "return data or 1", name="u")})

    assert planned(project, "limits.py") == planned(project, "rare.py") == ["t"]
    assert planned(project, "u_lib.py", "README.md") == ["u"]


def test_a_leg_lists_its_files_aloud_and_only_when_that_can_help(project):
    project.catalog({"t": python_target(project, "return data or 1")}, **AFFECTED)
    project.commit()

    def lists():
        return "t: reads: listing its files" in project.smoke("--verbose", expect=0).stdout

    assert lists()
    python_target(project, "return data or 2")
    assert not lists()
    project.commit()
    assert lists()


def test_a_check_in_the_checkout_or_a_name_that_is_not_utf_8_leaves_no_proof(project):
    project.write("unused.py", "")
    project.write("caf\udce9.py", "")
    checked = python_target(project, "return data or 1", check="python3 -m py_compile unu*")
    odd = python_target(project, "return data or exec('')", name="u")
    adopt(project, {"t": checked, "u": odd})

    assert planned(project, "unused.py") == ["t", "u"]
    assert "its `check` runs in the checkout" in project.read(".fuzzgate/reads/t.json")
    assert "not UTF-8" in project.read(".fuzzgate/reads/u.json")


def test_what_a_harness_loads_from_an_ignored_folder_may_come_from_any_source(project):
    project.write(".gitignore", "build/\nenv/\n*.egg-info/\n")
    project.write("src/table.c", "int table;\n")
    for name in ("build/lib/table.bin", "env/pyvenv.cfg", "demo.egg-info/PKG-INFO"):
        project.write(name, "")
    loads = {"t": "build/*/*", "u": "[de]*/*"}
    code = "import glob\nloaded = [open(name).read() for name in glob.glob({!r})]"
    targets = {
        name: python_target(project, "return data or 1", name=name, before=code.format(files))
        for name, files in loads.items()
    }
    adopt(project, targets)

    assert planned(project, "src/table.c") == ["t"]


def test_a_private_plan_with_no_leg_to_run_is_held_to_the_minimum(project):
    private = {"disclosure": "private", "encrypt_to": str(x25519.Identity.generate().to_public())}
    gate = {"targets": "affected", "min_changed_lines": 50}
    project.write("unused.py", "")
    project.catalog({"t": python_target(project, "return data or 1")}, gate=gate, **private)
    base = project.commit()
    project.smoke(expect=0)
    project.write("unused.py", "def f():\n    return 1\n")
    project.run("matrix", "--base", base, "--out", "plan", expect=0)

    assert project.run("report", "plan", expect=3).leg["verdict"] == "unaffected"


@pytest.mark.needs("go")
def test_go_legs_read_their_packages_and_what_those_embed(project):
    project.write("go.mod", "module example.org/m\n\ngo 1.18\n")
    project.write("limits/limits.go", "package limits\n\nconst Most = 3\n")
    project.write("limits/off.go", "//go:build never\n\npackage limits\n")
    project.write("limits/limits_test.go", "package limits\n")
    project.write("u/rules.md", "rules")
    heads = {
        "t": 'import "example.org/m/limits"\nvar most = limits.Most',
        "u": 'import _ "embed"\n//go:embed rules.md\nvar rules string\nvar most = len(rules)',
    }
    for name, head in heads.items():
        parse = "func Parse(b []byte) bool { return len(b) > most && b[0] == 'a' }"
        project.write(f"{name}/{name}.go", f"package {name}\n{head}\n{parse}\n")
        fuzz = "func Fuzz(f *testing.F) { f.Fuzz(func(_ *testing.T, b []byte) { Parse(b) }) }"
        project.write(f"{name}/fuzz_test.go", f'package {name}\nimport "testing"\n{fuzz}\n')
    adopt(project, {name: {"package": f"./{name}"} for name in heads}, engine="go", func="Fuzz")

    assert planned(project, "limits/limits.go") == planned(project, "limits/off.go") == ["t"]
    assert planned(project, "u/rules.md") == ["u"]
    assert planned(project, "limits/limits_test.go", "README.md") == []


@pytest.mark.needs(*cargo_fuzz.NEEDS)
def test_rust_legs_read_their_dep_info_unless_a_build_script_may_read_more(project):
    library = "mod limits;\npub fn run(b: &[u8]) { std::hint::black_box(b.len() > limits::MOST); }"
    project.write("src/limits.rs", "pub const MOST: usize = 3;\n")
    project.write("examples/show.rs", "fn main() {}\n")
    harnesses = dict.fromkeys("tu", "|data: &[u8]| demo::run(data)")
    target = cargo_fuzz.write_crate(project, library, harnesses)
    adopt(project, dict.fromkeys(harnesses, target), sanitizers=["none"])

    assert planned(project, "src/limits.rs") == ["t", "u"]
    assert planned(project, "fuzz/fuzz_targets/u.rs", "examples/show.rs") == ["u"]

    project.write("build.rs", "fn main() {}\n")
    project.commit()
    project.smoke("t", expect=0)
    assert "a build script" in project.read(".fuzzgate/reads/t.json")
    assert planned(project, "examples/show.rs") == ["t", "u"]


@pytest.mark.parametrize(
    "kit", [pytest.param(k.KIT, marks=pytest.mark.needs(*k.KIT.needs)) for k in (afl, jazzer)]
)
def test_afl_and_jazzer_legs_read_what_their_build_does(project, kit):
    project.write("bugs", "")
    project.write("corpus/t/seed", "a")
    project.write("other/Other.java", "class Other {}\n")
    adopt(project, {"t": kit.write(project)})

    assert planned(project, kit.library) == ["t"]
    assert planned(project, "other/Other.java", "README.md") == []
