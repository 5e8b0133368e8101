"""Jazzer on real JVMs. Each start takes seconds, so each test makes few."""

import json
import shutil

import pytest

from support.builders import subjects
from support.kits.jazzer import NEEDS, QUICK_START, javac
from support.project import ROOT, Project

needs_java = pytest.mark.needs(*NEEDS)


def reports(project, **keys):
    source = (ROOT / "tests/crashes/programs/Reports.java").read_bytes()
    project.write("demo/Reports.java", source)
    entry = {"engine": "jazzer", "class": "demo.Reports", "build": javac("demo/Reports.java")}
    project.catalog({"t": {**entry, **keys}})


def harness(project, body, members="", **keys):
    source = f"""
    public class Harness {{
      static volatile Object sink;
      {members}
      public static void fuzzerTestOneInput(byte[] data) throws Exception {{
        {body}
      }}
    }}
    """
    project.write("Harness.java", source)
    entry = {"engine": "jazzer", "class": "Harness", "build": javac("Harness.java")}
    args = [*QUICK_START["args"], *keys.pop("args", [])]
    project.catalog({"t": {**entry, **QUICK_START, "args": args, **keys}})


def triage(project, inputs, *arguments, env=None):
    for name, data in inputs.items():
        project.write(f"inputs/{name}", data)
    return project.run("triage", "t", "inputs", "--no-minimize", *arguments, expect=1, env=env)


@needs_java
def test_causes_detectors_and_limits_are_findings_that_leave_no_files(project):
    expected = {
        "ab": ("crash", "NumberFormatException in Reports.Header.<init>"),
        "d": ("crash", "StackOverflowError in Reports.nested"),
        "f": ("oom", "OutOfMemoryError in Reports.hoard"),
        "h": ("crash", "Regular Expression Injection in Reports.search"),
    }
    options = QUICK_START["env"]["JDK_JAVA_OPTIONS"] + " -Djazzer.keep_going=0 -Djazzer.hooks=false"
    reports(project, rss_limit_mb=128, env={"JDK_JAVA_OPTIONS": options})
    project.write(".gitignore", "inputs\n")
    project.commit()
    inputs = {letter: 3 * letter.encode() for letter in "".join(expected)}
    # Like those options, these would turn findings into exit code 0, and switch the detectors off.
    result = triage(project, inputs, env={"JAZZER_KEEP_GOING": "0", "JAZZER_HOOKS": "false"})
    assert {"".join(f["sources"]): (f["kind"], f["title"]) for f in result.findings} == expected
    assert {f["location"]["file"] for f in result.findings} == {"demo/Reports.java"}
    assert result.leg["toolchain"].startswith("Jazzer 0.30.0, Java ")
    ignored = project.git("status", "--porcelain", "--ignored", "--untracked-files=all").split("\n")
    folders = {line[3:].lstrip('"').split("/")[0] for line in ignored}
    assert folders == {".fuzzgate", "fuzz-out", "inputs"}


@needs_java
def test_a_hang_is_named_by_the_main_threads_loop(project):
    members = """
      static void busy() { while (sink != Harness.class) Thread.onSpinWait(); }
      static int step(int at) { return at; }
      static void scan(byte[] data) {
        for (int at = 0; at < data.length; at = step(at)) sink = data;
      }
    """
    harness(project, "new Thread(Harness::busy).start(); scan(data);", members, timeout=2)
    result = triage(project, {"input": b"x"})
    assert result.finding["title"] == "hang in Harness.scan"
    log = result.text(f"findings/{result.finding['id']}/log")
    assert log.count('"main"') == 1
    assert "busy" not in log


@needs_java
def test_a_heap_that_is_nearly_full_is_no_oom_though_the_process_is_larger(project):
    harness(project, "sink = new byte[80][1 << 20];", rss_limit_mb=160)
    project.write("corpus/t/seed", b"x")
    assert project.run("replay", expect=0).leg["replayed"] == 1


@needs_java
def test_fuzzing_goes_on_past_a_hot_exception_with_no_restart(project):
    body = "if (data.length > 0 && data[0] % 2 == 0) sink = data[data.length];"
    # The rule names the frame, so an exception that lost its stack would be a finding.
    rule = {"match": "OutOfBoundsException in Harness.fuzzerTestOneInput", "reason": "known"}
    harness(project, body, ignore=[rule])
    leg = project.smoke(seconds=3, expect=0).leg
    assert (leg["ignored"][0]["count"], leg["restarts"]) == (1, 0)


@needs_java
def test_going_on_past_a_failing_line_still_reports_each_of_its_callers(project):
    members = """
      static void fail(byte[] data) { sink = data[-1]; }
      static void first(byte[] data) { fail(data); }
      static void second(byte[] data) { fail(data); }
    """
    body = "if (data.length == 1) first(data); if (data.length == 2) second(data);"
    harness(project, body, members)
    keys = json.loads(project.read("fuzz/targets.yml"))["targets"]["t"]
    with subjects(project, **keys) as subject:
        _, watcher = subject().fuzz(b"a", b"b", b"cc", b"passes")
    callers = [found.failure.frames[1].function for found in watcher.failing_inputs]
    assert callers == ["Harness.first", "Harness.second"]


@needs_java
def test_pruning_keeps_a_failing_input_although_a_merge_ignores_exceptions(project):
    harness(project, "if (data.length > 0) sink = 1 / (data[0] - 'z');")
    for data in (b"a", b"b", b"c", b"zzz"):
        project.write(f".fuzzgate/corpus/t/{data.decode()}", data)
    project.run("corpus", "prune", expect=0)
    kept = {file.read_bytes() for file in (project.root / ".fuzzgate/corpus/t").iterdir()}
    assert b"zzz" in kept
    assert len(kept) == 2


@needs_java
def test_a_known_failure_on_every_input_is_not_fuzzing(project):
    body = "if (data.length < 9) sink = data; sink = data[-1];"
    harness(project, body, ignore=[{"match": "OutOfBounds", "reason": "known"}])
    assert "before fuzzing begins" in project.smoke(expect=3).leg["error"]


@needs_java
def test_fuzzing_with_no_instrumented_class_does_not_pass(project):
    harness(project, "sink = data;", args=["--instrumentation_includes=other.**"])
    assert "coverage" in project.smoke(expect=3).output


@pytest.fixture(scope="module")
def compiled_once(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("jazzer") / "my project")


@needs_java
@pytest.mark.xdist_group("jazzer-check")
@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"class": "Missing"}, "as it loaded Missing"),
        ({"class": "Harness$Empty"}, "fuzzerTestOneInput"),
        ({"class": "Harness$BadStart"}, "as it loaded Harness$BadStart"),
        ({"classpath": ["$OUT", "lib/*.jar"]}, "nothing matches `lib/*.jar`"),
        ({"args": ["--no_such_flag=1"]}, "no_such_flag"),
    ],
)
def test_the_check_fails_where_the_harness_cannot_run(compiled_once, keys, said):
    members = """
      static class Empty {}
      public static class BadStart {
        public static void fuzzerInitialize() { sink = 1 / 0; }
        public static void fuzzerTestOneInput(byte[] data) {}
      }
    """
    harness(compiled_once, "sink = data;", members, **keys)
    assert said in compiled_once.run("check", expect=3).output


@pytest.mark.parametrize("flag", ["--keep_going=5", "--ignore=ab", "--hooks=false", "-fork=2"])
def test_flags_that_would_hide_findings_are_refused(project, flag):
    harness(project, "", args=[flag])
    assert flag.partition("=")[0] in project.run("check", expect=2).output


@needs_java
def test_a_base_that_would_run_todays_classes_excuses_nothing(project):
    classes = project.root / "classes"
    build = f"javac -d '{classes}' Harness.java"
    harness(project, "sink = data;", build=build, classpath=str(classes))
    base = project.commit()
    project.edit("Harness.java", "sink = data;", "sink = data[1];")
    result = triage(project, {"input": b"x"}, "--base", base)
    assert result.finding["status"] == "new"
    assert "outside the earlier commit's files" in result.output


@needs_java
def test_init_adopts_the_example_which_holds_its_planted_bug(project):
    shutil.copytree(ROOT / "fuzz/examples/java", project.root, dirs_exist_ok=True)
    project.write("input", b"a=%4")
    shown = project.run("repro", "query", "input", expect=1).stdout
    assert "StringIndexOutOfBoundsException in Query.unescape" in shown
    (project.root / "fuzz/targets.yml").unlink()
    project.run("init", expect=0)
    project.run("check", expect=0)
