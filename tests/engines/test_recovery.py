"""Going on after a crash without a restart: libFuzzer's checkpoints, and Go's recovering workers.

Each harness fails on a count or on nearly any input, so nothing here waits for a fuzzer's luck.
"""

import subprocess
from contextlib import suppress
from dataclasses import dataclass

import psutil
import pytest

from fuzzgate.engines.libfuzzer.output import FuzzOutput
from fuzzgate.engines.values import FuzzJob
from fuzzgate.model.errors import ToolError
from support import new_toolchains
from support.builders import Watcher, subjects
from support.kits.cargo_fuzz import NEEDS, write_crate
from support.project import ROOT, Project

pytestmark = pytest.mark.xdist_group("recovery")

SEEDS = [b"seed %d" % number for number in range(8)]

# Notes each start and each input in $SRC/calls. Every 20th crashes, and the 205th is `rare`.
C = r"""
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#define FN __attribute__((noinline, optnone))
char *volatile kept;
static char calls[4096];
static int how(const char *word) { return !strcmp(getenv("HOW"), word); }
static long note(char letter) {
  int fd = open(calls, O_WRONLY | O_CREAT | O_APPEND, 0666);
  write(fd, &letter, 1);
  long count = lseek(fd, 0, SEEK_CUR);
  close(fd);
  return count;
}
static void *idle(void *unused) { for (;;) pause(); }
int LLVMFuzzerInitialize(int *argc, char ***argv) {
  snprintf(calls, sizeof calls, "%s/calls", getenv("SRC"));
  note('S');
  pthread_t thread;
  if (how("thread")) pthread_create(&thread, NULL, idle, NULL);
  if (how("open file")) open("state", O_RDWR | O_CREAT, 0666);
  if (how("helper") && !fork()) idle(NULL);
  if (how("ignored children")) signal(SIGCHLD, SIG_IGN);
  return 0;
}
FN void overflow(void) { kept = malloc(1); kept[1] = 0; }
FN void usual_route(void) { overflow(); }
FN void other_route(void) { overflow(); }
FN void other_bug(void) { abort(); }
FN void rare(void) {
  if (how("route")) other_route();
  if (how("bug")) other_bug();
  if (how("leak")) for (int n = 0; n < 9; n++) kept = malloc(9);
  if (how("exit")) _exit(0);
  if (how("kill")) raise(SIGKILL);
  if (how("orphan") && !fork()) idle(NULL);
  if (how("orphan")) usual_route();
  if (how("memory")) memset(kept = malloc(300 << 20), 1, 300 << 20);
  if (how("no timer")) signal(SIGALRM, SIG_IGN);
  while (how("hang") || how("no timer") || how("memory")) usleep(1000);
}
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (how("scratch") && mkdir("lock", 0777)) other_bug();
  long count = note('.');
  if (size && count > 10 && how("spoiled")) usual_route();
  if (count == 205 || (count == 206 && how("leak"))) rare();
  if (count % 20 == 0) usual_route();
  if (how("scratch")) rmdir("lock");
  return 0;
}
"""

GO = """
package p

import (
	"os"
	"strings"
	"sync"
	"testing"
)

var lock sync.Mutex
var depth, sink int

func index(data []byte) { sink = int(data[len(data)]) }
func usualRoute(data []byte) { index(data) }
func otherRoute(data []byte) { index(data) }

func FuzzOften(f *testing.F) {
	f.Fuzz(func(t *testing.T, data []byte) {
		if !strings.HasPrefix(t.Name(), "FuzzOften") {
			os.Exit(3)
		}
		switch os.Getenv("HOW") {
		case "lock":
			lock.Lock()
			defer func() {
				if len(data)%2 == 0 {
					lock.Unlock()
				}
			}()
		case "global":
			if depth++; len(data)%2 == 0 {
				if depth--; depth != 0 {
					t.Fatal("still nested")
				}
			}
		}
		switch {
		case string(data) == "by another route":
			otherRoute(data)
		case string(data) == "by another check":
			t.Fatalf("wrong: %q", data)
		case len(data)%2 == 1:
			usualRoute(data)
		}
	})
}
"""


@dataclass
class StopAfter(Watcher):
    """Ends the job in libFuzzer's own way, once it has seen enough failures."""

    failures: int = 0
    stop_file: object = None

    def failure(self, found):
        super().failure(found)
        if len(self.failing_inputs) == self.failures:
            self.stop_file.write_text("stop")


def fuzz(subject, failures=20, timeout=60):
    root = subject.builder.root
    for name in ("calls", "stop"):
        (root / name).unlink(missing_ok=True)
    watcher = StopAfter(failures=failures, stop_file=root / "stop")
    job = FuzzJob(subject.corpus, root / "seeds", 300, 1, timeout, expects_crashes=True)
    try:
        return subject.harness.fuzz(job, watcher), watcher.failing_inputs
    finally:
        assert not survivors(subject.harness.binary)


def survivors(binary):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            found += [process] if process.exe() == str(binary) else []
    # An orphan that was killed may need a moment to die.
    return psutil.wait_procs(found, timeout=60)[1]


def functions(failing):
    return [frame.function for frame in failing.failure.frames]


def with_seeds(folder):
    project = Project(folder)
    for number, seed in enumerate(SEEDS):
        project.write(f"seeds/{number}", seed)
    return project


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    """Gives a function from the harness's habit, and catalog keys, to a prebuilt program."""
    project = with_seeds(tmp_path_factory.mktemp("native"))
    project.write("t.c", C)

    def built(how, clang="clang", **keys):
        name = "t" if clang == "clang" else "newer"
        if not (project.root / name).exists():
            build = [clang, "-g", "-O1", "-fsanitize=fuzzer,address", "t.c", "-o", name]
            subprocess.run(build, cwd=project.root, check=True)
        return subject(binary=name, env={"HOW": how}, args=["-stop_file=$SRC/stop"], **keys)

    with subjects(project, engine="libfuzzer") as subject:
        yield built


needs_clang = pytest.mark.needs("clang")
NEW_CLANG = {"clang": str(ROOT / ".toolchains" / new_toolchains.CLANG)}


@needs_clang
@pytest.mark.parametrize(
    ("how", "build"),
    [
        ("", {}),
        pytest.param("", NEW_CLANG, marks=pytest.mark.needs(new_toolchains.CLANG)),
        ("scratch", {}),
        ("ignored children", {}),
    ],
)
def test_one_start_serves_many_crashes_and_each_is_reported(native, how, build):
    subject = native(how, **build)
    result, failing = fuzz(subject)
    calls = (subject.builder.root / "calls").read_text()
    assert calls.count("S") == 1
    assert len(failing) == len(calls) // 20 >= 20
    assert {tuple(functions(one)[:2]) for one in failing} == {("overflow", "usual_route")}
    assert len({one.data for one in failing}) > len(failing) / 2
    assert 0.8 * calls.count(".") < result.executions <= calls.count(".")
    assert "fuzzgate-" not in result.log.replace("/fuzzgate-", "")


@needs_clang
@pytest.mark.parametrize(
    ("how", "function"), [("route", "other_route"), ("bug", "other_bug"), ("leak", "rare")]
)
def test_what_happens_once_among_many_crashes_is_reported(native, how, function):
    _, failing = fuzz(native(how))
    assert len(failing) >= 20
    assert sum(function in functions(one) for one in failing) == 1


@needs_clang
@pytest.mark.parametrize("how", ["thread", "open file", "helper"])
def test_a_process_with_state_outside_its_memory_is_not_forked(native, how):
    result, failing = fuzz(native(how))
    assert ([functions(one)[0] for one in failing], result.executions) == (["overflow"], 19)


@needs_clang
@pytest.mark.parametrize(
    ("how", "kind"),
    [("hang", "hang"), ("no timer", "hang"), ("memory", "oom"), ("orphan", "crash")],
)
def test_a_fork_is_held_to_the_limits_and_that_ends_the_job(native, how, kind):
    timeout = 1 if kind == "hang" else 60
    result, failing = fuzz(native(how, rss_limit_mb=250), timeout=timeout)
    assert [one.failure.kind for one in failing] == ["crash"] * 10 + [kind]
    assert (result.hang_seconds > 0) == (kind == "hang")


@needs_clang
@pytest.mark.parametrize("how", ["exit", "kill"])
def test_earlier_crashes_are_no_proof_that_a_job_finished(native, how):
    with pytest.raises(ToolError, match="before it finished, and reported no failure"):
        fuzz(native(how))


@needs_clang
def test_a_checkpoint_from_which_every_fork_fails_at_once_is_given_up(native):
    _, failing = fuzz(native("spoiled"), failures=100)
    assert len(failing) == 16


@pytest.mark.needs(*NEEDS)
def test_a_panic_does_not_restart_a_rust_target(tmp_path):
    project = with_seeds(tmp_path)
    library = "pub fn run(data: &[u8]) { assert!(data.len() < 2 || data.len() == 6) }"
    keys = write_crate(project, library, {"t": "|data: &[u8]| demo::run(data)"})
    with subjects(project, **keys) as subject:
        _, failing = fuzz(subject(bin="t", args=["-stop_file=$SRC/stop"]), failures=10)
    assert len(failing) >= 10
    assert {one.failure.message for one in failing} == {"data.len() < 2 || data.len() == 6"}


def test_a_dead_forks_executions_count_once_and_its_reloads_do_not():
    output = FuzzOutput()
    output.read(b"#100\tINITED cov: 5\nstat::number_of_executed_units: 130\n")
    output.go_back_to(100)
    output.read(b"#100\tINITED cov: 5\nReload: read 7 new units.\n")
    output.read(b"stat::number_of_executed_units: 127\n")
    output.go_back_to(100)
    output.read(b"#100\tINITED cov: 5\n#105\tDONE cov: 5\n")
    assert (output.executions, output.corpus_executions) == (100 + 30 + 20 + 5, 100)


@pytest.fixture(scope="module")
def go(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("go"))
    project.write("go.mod", "module example.org/p\n\ngo 1.18\n")
    project.write("p_test.go", GO)
    with subjects(project, engine="go", func="FuzzOften") as subject:
        yield lambda how: subject(env={"HOW": how})


@pytest.mark.needs("go")
def test_a_go_worker_goes_on_and_reports_each_route_and_check(go):
    subject = go("")
    rare = [b"by another route", b"by another check"]
    frequent = [b"x" * length for length in range(1, 60, 2)]
    result, watcher = subject.fuzz(b"ok", *frequent, *rare, workers=2, expects_crashes=True)
    failing = {one.data: one for one in watcher.failing_inputs}
    assert result.started
    assert "example.org/p.otherRoute" in functions(failing[rare[0]])
    assert failing[rare[1]].failure.message == 'wrong: "by another check"'
    assert len(frequent) < sum(one.count for one in watcher.failing_inputs) < result.executions


@pytest.mark.needs("go")
@pytest.mark.parametrize("how", ["lock", "global"])
def test_a_go_worker_that_a_failure_has_harmed_stops_and_blames_no_other_input(go, how):
    subject = go(how)
    _, watcher = subject.fuzz(b"ok", b"odd", b"even", expects_crashes=True)
    (failing,) = watcher.failing_inputs
    assert (failing.data, failing.failure.type) == (b"odd", "index out of range")
    assert not subject.harness.function.can_recover
