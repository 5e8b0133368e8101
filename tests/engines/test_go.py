"""What is particular to Go, on the real tool. tests/conformance has the rest."""

import os
import shutil
import signal
import subprocess

import pytest

from fuzzgate.engines.go import encoding
from fuzzgate.model.errors import ToolError
from support.builders import running, subjects
from support.kits.go import encode
from support.project import ROOT, Project

pytestmark = [pytest.mark.needs("go"), pytest.mark.xdist_group("go")]

HARNESSES = """
package p

import (
	"bytes"
	"context"
	"log"
	"os"
	"testing"
)

var sink int
var kept [][]byte

func step() {
	for i := 0; i < len(os.Args)*1000; i++ {
		sink++
	}
}

func spin() {
	for sink >= 0 {
		step()
	}
}

// Fails on any input but the first two, in the way that $HOW names.
func FuzzMutated(f *testing.F) {
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) == 0 {
			return
		}
		if string(data) == "seed" {
			return
		}
		switch os.Getenv("HOW") {
		case "hang":
			spin()
		case "subtest":
			t.Run("inner", func(t *testing.T) { spin() })
		case "memory":
			for len(kept) < 64 {
				kept = append(kept, bytes.Repeat([]byte{1}, 16<<20))
			}
			select {}
		case "goroutine":
			go panic("elsewhere")
			select {}
		case "log":
			log.Fatalf("giving up after %d bytes", len(data))
		case "deadline":
			t.Fatal(context.DeadlineExceeded)
		case "kill":
			self, _ := os.FindProcess(os.Getpid())
			self.Kill()
			select {}
		}
	})
}

func FuzzChecks(f *testing.F) {
	if _, err := os.Stat("testdata/table.txt"); err != nil {
		f.Fatal(err)
	}
	f.Add([]byte("added"))
	f.Fuzz(func(t *testing.T, data []byte) {
		t.Parallel()
		t.Logf("trying %q", data)
		defer t.Log("done")
		switch string(data) {
		case "first failure":
			t.Errorf("wrong")
		case "second failure":
			t.Fatal("wrong")
		case "not interesting":
			t.Skip()
		}
	})
}

func FuzzTypes(f *testing.F) {
	f.Add("\\xff", []byte("b"), -1, uint8(2), 'c', 1.5, float32(2), true)
	f.Fuzz(func(*testing.T, string, []byte, int, byte, rune, float64, float32, bool) {})
}

func addSeed(fuzzer *testing.F) { fuzzer.Add(9) }

func FuzzBadSeed(f *testing.F) {
	for n := 1; n < 3; n++ {
		f.Add(n); f.Add(n + 5)
		addSeed(f)
	}
	f.Fuzz(func(t *testing.T, n int) { sink = 1 / (n - 7) })
}

func FuzzEmpty(f *testing.F) {
	f.Fuzz(func(t *testing.T, s string) { sink = int(s[0]) })
}

func FuzzSkips(f *testing.F) { f.Skip() }

func FuzzForgets(f *testing.F) {}
"""
# Apart, because Go instruments what a test imports, and the profiler's coverage is noisy.
LABELS = """
package labels

import (
	"context"
	"runtime/pprof"
	"testing"
)

func FuzzLabels(f *testing.F) {
	f.Fuzz(func(*testing.T, []byte) {
		pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("n", "seven")))
		panic("labelled")
	})
}
"""


@pytest.fixture(scope="module")
def go(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("go") / "my project")
    project.write("tools/go.mod", "module tools\n\ngo 1.18\n")
    project.write("tools/p/p_test.go", HARNESSES)
    project.write("tools/labels/labels_test.go", LABELS)
    project.write("tools/p/testdata/table.txt", "")
    with subjects(project, engine="go", package="tools/p") as subject:

        def make(func, how="", **keys):
            made = subject(func=func, **keys)
            made.harness.function.env["HOW"] = how  # The `env` key would mean another build.
            return made

        yield make


@pytest.mark.parametrize(
    ("func", "words"),
    [
        ("FuzzCheck", "has no fuzz function FuzzCheck .*FuzzChecks"),
        ("FuzzSkips", "skips itself"),
        ("FuzzForgets", "ends before `f.Fuzz`"),
    ],
)
def test_a_function_that_would_fuzz_nothing_fails_the_check(go, func, words):
    with pytest.raises(ToolError, match=words):
        go(func)


def test_seeds_in_code_become_files_of_every_type(go):
    subject = go("FuzzTypes")
    (seed,) = subject.harness.facts.own_seeds
    assert subject.harness.decode(seed) == (
        'string("\\xff"), []byte("b"), int(-1), uint8(2), int32(99), float64(1.5), float32(2), '
        "bool(true)"
    )
    assert subject.replay(seed.read_bytes()).failure is None


def test_go_reads_every_byte_as_it_was_written(go):
    subject = go("FuzzMutated", "deadline")
    data = bytes(range(256)) + "é\ufeff\U000e0001😀".encode()
    (subject.corpus / "given").write_bytes(data)
    result, watcher = subject.fuzz()
    # Go writes the failing input anew, and only equal values found back to the corpus's own file.
    assert ([found.data for found in watcher.failing_inputs], result.started) == ([data], False)


def test_a_failing_seed_in_code_is_named_by_its_line_and_fuzzing_goes_past_it(go):
    subject = go("FuzzBadSeed")
    lines = subject.builder.root.joinpath("tools/p/p_test.go").read_text().split("\n")
    helper, loop = (
        f"tools/p/p_test.go:{number}"
        for number, line in enumerate(lines, start=1)
        if "fuzzer.Add" in line or "f.Add(n)" in line
    )
    places = subject.harness.facts.seed_places
    assert list(places.values()) == [loop, loop, helper] * 2
    title = subject.diagnose(list(places)[4].read_bytes()).title
    assert title == "integer divide by zero in p.FuzzBadSeed"
    assert subject.fuzz()[0].started


def test_a_bug_on_the_empty_input_does_not_stop_fuzzing_from_seeds(go):
    assert go("FuzzEmpty").fuzz(b"seed")[0].started


def test_failed_checks_are_told_apart_by_their_lines_and_not_by_what_is_logged(go, tmp_path):
    subject = go("FuzzChecks")
    inputs = [b"fine", b"second failure", b"not interesting", b"first failure", b"fine"]
    files = [tmp_path / str(number) for number in range(len(inputs))]
    for file, data in zip(files, inputs, strict=True):
        file.write_bytes(encode(data))
    failing = [bool(outcome.failure) for outcome in subject.harness.replay(files, 60)]
    assert failing == [False, True, False, True, False]
    first, second = subject.diagnose(b"first failure"), subject.diagnose(b"second failure")
    assert (first.title, first.message) == ("test failure in FuzzChecks", "wrong")
    assert (first.location.text, second.location.text) == ('t.Errorf("wrong")', 't.Fatal("wrong")')
    assert first.signature != second.signature


def test_a_file_that_go_would_refuse_is_named(go):
    subject = go("FuzzChecks")
    with pytest.raises(ToolError, match=r"FuzzChecks\(\[\]byte\): it holds \(int\)"):
        subject.replay(encoding.zeros(["int"]))
    raw = subject.builder.root / "tools/p/testdata/fuzz/FuzzChecks/raw"
    raw.parent.mkdir(parents=True)
    raw.write_bytes(b"raw")
    with pytest.raises(ToolError, match=r"FuzzChecks/raw is not an input.*`go test` needs"):
        next(subject.harness.replay([raw], 60))
    assert subject.harness.as_seed(b"raw") == encode(b"raw")


@pytest.mark.parametrize(
    ("how", "kind", "words"),
    [
        ("goroutine", "crash", "elsewhere"),
        ("log", "crash", "giving up after"),
        ("deadline", "crash", "context deadline exceeded"),
        ("memory", "oom", "the limit is 400 MB"),
    ],
)
def test_fuzzing_says_how_a_worker_failed(go, how, kind, words):
    subject = go("FuzzMutated", how, rss_limit_mb=400)
    (found,) = subject.fuzz(b"seed", seconds=60)[1].failing_inputs
    assert (found.failure.kind, found.failure.readable) == (kind, True)
    assert words in found.failure.message
    assert subject.replay(found.data).failure.kind == kind


@pytest.mark.parametrize("workers", [1, 2])
def test_a_hang_that_is_still_running_when_the_time_is_up_is_found(go, workers):
    result, watcher = go("FuzzMutated", "hang").fuzz(b"seed", timeout=2, workers=workers)
    assert [found.failure.kind for found in watcher.failing_inputs] == ["hang"]
    assert result.hang_seconds == 2


def test_the_quick_limit_is_half_a_second(go):
    result, watcher = go("FuzzMutated", "hang").fuzz(b"seed", quick_timeout=0.05)
    assert ([found.timeout for found in watcher.failing_inputs], result.hang_seconds) == (
        [0.5],
        0.5,
    )


@pytest.mark.parametrize("how", ["hang", "subtest"])
def test_a_hang_is_named_after_the_loop_that_never_ends(go, how):
    failure = go("FuzzMutated", how).replay(b"x", timeout=2).failure
    assert failure.samples
    assert all(
        "tools/p.spin" in [f.function for f in s] for s in (failure.frames, *failure.samples)
    )


def test_a_goroutines_labels_stay_out_of_its_stack(go, monkeypatch):
    monkeypatch.setenv("GODEBUG", "tracebacklabels=1")  # The default from Go 1.27 on.
    outcome = go("FuzzLabels", package="tools/labels").replay(b"x")
    assert (outcome.failure.message, "seven" in outcome.log) == ("labelled", False)


def test_a_killed_worker_is_an_error(go):
    with pytest.raises(ToolError, match="a worker was killed"):
        go("FuzzMutated", "kill").fuzz(b"seed", seconds=60)


def test_an_interrupt_from_elsewhere_is_not_a_pass(go):
    def interrupt(watcher):
        for child in running(os.getpid()) if watcher.executions[-1] else ():
            if "-test.fuzz=^Fuzz_coordinatorOfFuzzMutated$" in child.info["cmdline"]:
                child.send_signal(signal.SIGINT)

    with pytest.raises(ToolError, match="before it finished"):
        go("FuzzMutated").fuzz(seconds=600, on_progress=interrupt)


def test_go_is_not_left_to_end_at_a_deadline_of_its_own(go):
    """That is what makes it fail now and then with a bare `context deadline exceeded`."""
    result, watcher = go("FuzzMutated").fuzz()
    fuzztime = int(result.command.partition("-test.fuzztime=")[2].partition("s")[0])
    assert (watcher.failing_inputs, fuzztime > 600, result.coverage > 0) == ([], True, True)


def test_an_input_that_arrives_ends_the_job_so_that_the_next_one_takes_it(go, monkeypatch):
    monkeypatch.setattr("fuzzgate.engines.corpus_sync._WAIT_SECONDS", 0.1)
    monkeypatch.setattr("fuzzgate.engines.corpus_sync._MOST_SPENT_ON_RESTARTS", 10)
    subject = go("FuzzChecks")
    arrival = subject.corpus / "arrival"
    result, _ = subject.fuzz(seconds=600, on_progress=lambda _: arrival.write_text("first failure"))
    assert result.seconds < 600
    assert [found.data for found in subject.fuzz()[1].failing_inputs] == [b"first failure"]


def test_pruning_keeps_the_smallest_input_of_each_path(go, tmp_path):
    subject = go("FuzzMutated")
    for name, data in {"added": b"", "seed": b"seed", "short": b"ab", "long": b"abcdef"}.items():
        (subject.corpus / name).write_bytes(encode(data))
    (subject.corpus / "misfit").write_bytes(encoding.zeros(["int"]))
    subject.harness.prune(subject.corpus, tmp_path)
    assert {file.name for file in tmp_path.iterdir()} == {"added", "seed", "short"}


@pytest.fixture
def example(project):
    shutil.copytree(
        ROOT / "fuzz/examples/go",
        project.root,
        dirs_exist_ok=True,
        ignore=shutil.ignore_patterns(".fuzzgate", "fuzz-out"),
    )
    return project


def test_the_example_holds_its_bug_and_stays_clean(example):
    example.commit()
    result = example.smoke(seconds=2, expect=1)
    assert result.finding["title"] == "index out of range in frame.Decode"
    assert [leg["replayed"] for leg in result.report["targets"]] == [1, 2]
    assert example.git("status", "--porcelain") == ""


def test_a_failing_seed_in_code_is_reported_by_its_line_and_stays_known_if_that_moves(example):
    file = "frame/frame_test.go"
    example.edit(file, "\tf.Fuzz(", '\tf.Add([]byte("\\x02\\x00"))\n\tf.Fuzz(')
    line = example.read(file).partition("f.Fuzz(")[0].count("\n")
    result = example.run("replay", "FuzzDecode", expect=1)
    assert f"the repository's own test input {file}:{line} fails" in result.stdout
    example.run("quarantine", "add", result.finding["id"], "--reason", "later", expect=0)
    example.write(file, "// A new first line.\n" + example.read(file))
    assert example.smoke("FuzzDecode", expect=0).leg["executions"]


def test_typed_arguments_are_minimized_and_promoted_to_a_seed_that_go_test_runs(example):
    bug = 'if strings.Contains(greeting, "\\x00") && ours == 7 {\n\t\tpanic("no")\n\t}\n\t'
    example.edit("version/version.go", "name, number, _ :=", f"{bug}name, number, _ :=")
    example.write("input", b"go test fuzz v1\nstring(\"wire\\x00/\\xff\")\nbyte('\\a')\n")
    result = example.run("triage", "FuzzAgree", "input", expect=1)
    assert result.input_of(result.finding) == b"go test fuzz v1\nstring(\"\\x00\")\nbyte('\\a')\n"
    example.run("quarantine", "add", result.finding["id"], "--reason", "later", expect=0)
    example.run("quarantine", "lift", result.finding["id"], expect=0)
    plain = subprocess.run(
        ["go", "test", "-vet=off", "./version"], cwd=example.root, capture_output=True, text=True
    )
    assert (
        f"--- FAIL: FuzzAgree/crash-panic-in-version-agree-{result.finding['id']}" in plain.stdout
    )


def adopt_case(project, name):
    """Gives the variables with which Go finds the case's modules without a registry."""
    shutil.copytree(ROOT / "tests/cases" / name, project.root, dirs_exist_ok=True)
    project.run("init", expect=0)
    return {"GOMODCACHE": str(ROOT / ".toolchains/go-modules"), "GOPROXY": "off"}


@pytest.mark.needs("go-modules")
def test_a_check_for_leaked_goroutines_finds_none_of_ours(project):
    assert project.smoke(env=adopt_case(project, "goleak"), expect=0).leg["replayed"] == 1


@pytest.mark.needs("go-modules")
def test_a_failed_testify_assertion_gives_both_values(project):
    env = adopt_case(project, "testify")
    for name, upper in {"equal": "false", "greater": "true"}.items():
        values = f'string("a")\nuint8(200)\nfloat64(2)\nbool({upper})\nint32(99)'
        project.write(f"inputs/{name}", f"go test fuzz v1\n{values}\n")
    result = project.run("triage", "FuzzPad", "inputs", "--no-minimize", env=env, expect=1)
    assert sorted(finding["message"] for finding in result.findings) == [
        '"0" is not greater than or equal to "1"; shrank "a"',
        'Not equal: expected: "a" actual : "a?"',
    ]


def test_a_base_that_would_build_todays_module_excuses_nothing(example):
    example.write("lib/go.mod", "module example.org/lib\n")
    example.write("lib/lib.go", "package lib\n")
    replace = f'require example.org/lib v0.0.0\nreplace example.org/lib => "{example.root}/lib"\n'
    example.write("go.mod", example.read("go.mod") + replace)
    example.edit("frame/frame.go", 'import "errors"', 'import "errors"\nimport _ "example.org/lib"')
    example.write("input", b"\x02\x00")
    base = example.commit()
    result = example.run("triage", "FuzzDecode", "input", "--base", base, "--no-minimize", expect=1)
    assert "it would use today's" in result.finding["occurrences"][0]["reason"]
    assert result.input_of(result.finding) == encode(b"\x02\x00")
