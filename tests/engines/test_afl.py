"""What is particular to AFL++, on the real tool. tests/conformance has the rest."""

import os
import re
import shutil
import signal
import time
from pathlib import Path

import psutil
import pytest

from fuzzgate.engines.afl import AflTarget
from fuzzgate.engines.afl.discovery import DISCOVERER
from fuzzgate.engines.afl.engine import ENGINE
from fuzzgate.model.errors import ToolError
from fuzzgate.system.sources import SourceTree
from support.builders import at_work, running, subjects
from support.project import ROOT, Project

pytestmark = [pytest.mark.needs("afl-fuzz", "afl-clang-fast"), pytest.mark.xdist_group("afl")]

LIBRARY = """
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
volatile int sink;
char *volatile kept;

__attribute__((noinline, optnone)) static void fail(char how, size_t size) {
  if (how == 'c') sink = *kept;
  if (how == 'a') assert(size == 0);
  if (how == 'b') assert(size > 1 << 30);
  if (how == 'w') { fprintf(stderr, "check failed: %zu bytes\\n", size); abort(); }
  if (how == 'l') { kept = malloc(99); kept = NULL; }
  if (how == 'x') exit(0);
  if (how == 'e') exit(3);
  if (how == 'u') sink = 0x7fffffff + (int)size;
  if (how == 'h') for (;;) sink++;
  if (how == 's') sleep(2);
  if (how == 'o' && mkdir(getenv("ONCE"), 0700) == 0) sleep(5);
  if (how == 'z') { usleep(30000); if (size > 40) abort(); }
  if (how == 'm') kept = malloc(3UL << 30);
}

/* The magic words and a letter fail in that way. With $HOW, so does any input over 4 bytes. */
int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size) {
  volatile unsigned hash = 0;
  for (size_t i = 0; i < size && i < 16; i++) hash = hash * 31 + data[i];
  const char *how = getenv("HOW");
  if (size > 16 && hash == MAGIC_HASH) fail(data[16], size);
  if (how && size > 4) fail(*how, size);
  if (size % 2) sink++;
  return 0;
}
"""
MAIN = """
#include <stdio.h>
int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size);
int main(int argc, char **argv) {
  static unsigned char data[4096];
  FILE *file = argc > 2 ? fopen(argv[2], "rb") : stdin;
  LLVMFuzzerTestOneInput(data, fread(data, 1, sizeof data, file));
  return 1;
}
"""
MUTATOR = """
#include <stdlib.h>
#include <string.h>
void *afl_custom_init(void *afl, unsigned seed) { return getenv("WORD"); }
void afl_custom_deinit(void *word) {}
size_t afl_custom_fuzz(char *word, char *in, size_t size, char **out) {
  if (!*word) abort();
  return strlen(*out = word);
}
"""
BUILD = """
mkdir -p "$OUT/vendor"
$CC $CFLAGS -c lib.c -o "$OUT/lib.o"
$CC $CFLAGS $LIB_FUZZING_ENGINE "$OUT/lib.o" -o "$OUT/driver"
$CC $CFLAGS "$OUT/lib.o" main.c -o "$OUT/asan"
$CC -g lib.c main.c -o "$OUT/plain"
$CC -g -fsanitize=undefined lib.c main.c -o "$OUT/recovers"
clang lib.c main.c -o "$OUT/blind"
clang -shared -fPIC mutator.c -o "$OUT/mutator.so"
cp "$(command -v afl-fuzz)" "$OUT/vendor/"
"""
MAGIC = b"no luck finds it"


def failing(how):
    return MAGIC + how.encode()


def write_program(project):
    digest = sum(byte * 31**power for power, byte in enumerate(MAGIC[::-1])) % 2**32
    project.write("lib.c", LIBRARY.replace("MAGIC_HASH", f"{digest}u"))
    project.write("main.c", MAIN)


@pytest.fixture(scope="module")
def afl(tmp_path_factory):
    """The programs are built once, and each test's target is a prebuilt binary."""
    project = Project(tmp_path_factory.mktemp("afl") / "my project")
    write_program(project)
    project.write("mutator.c", MUTATOR)
    project.write(
        "mutator.py", f"init = deinit = bool\nfuzz = lambda *_: bytearray({failing('c')})"
    )
    with subjects(project, engine="afl") as subject:
        built = subject(build=BUILD, binary="$OUT/plain").builder.out
        shutil.copytree(built, project.root / "bin")
        yield subject


@pytest.mark.parametrize(
    "keys",
    [
        {"binary": "bin/driver"},
        {"binary": "bin/driver @@"},
        {"binary": "bin/plain"},
        {"binary": "bin/plain --file @@"},
        {"binary": "bin/plain", "args": ["-p rare", "--", "--file", "@@"]},
    ],
)
def test_each_kind_of_harness_gets_its_input_although_afl_exits_with_0(afl, keys):
    subject = afl(**keys, env={"HOW": "a"})
    assert subject.replay(b"seed").failure is None
    result, watcher = subject.fuzz(b"seed")
    assert {found.failure.identity for found in watcher.failing_inputs} == {"size == 0"}
    assert result.executions > 1


def test_a_leak_on_a_path_that_the_working_corpus_already_covers_is_reported(afl):
    subject = afl(binary="bin/driver")
    (subject.corpus / "old").write_bytes(failing("l"))
    _, watcher = subject.fuzz(b"seed")
    assert (failing("l"), "leak") in [
        (found.data, found.failure.kind) for found in watcher.failing_inputs
    ]


def test_a_program_that_reads_no_input_does_not_pass(afl, monkeypatch):
    monkeypatch.setattr("fuzzgate.engines.afl.fuzzing._ENOUGH_TO_FIND_A_PATH", 1)
    with pytest.raises(ToolError, match="every input took the same path"):
        afl(binary="bin/plain @@").fuzz(b"seed", b"odd")


def test_a_program_without_instrumentation_fails_the_check(afl):
    with pytest.raises(ToolError, match="not instrumented"):
        afl(binary="bin/blind")


def test_it_starts_without_a_usable_seed_and_its_finds_join_the_corpus(afl):
    subject = afl(binary="bin/driver")
    assert subject.fuzz(b"")[0].coverage > 0
    assert {len(file.name) for file in subject.corpus.iterdir()} == {40}


@pytest.mark.parametrize(("how", "kind"), [("c", "crash"), ("h", "hang")])
@pytest.mark.parametrize("seeds", [[], [b"seed"]])
def test_a_corpus_input_that_afl_skips_with_a_warning_is_reported(afl, how, kind, seeds):
    subject = afl(binary="bin/plain")
    (subject.corpus / "old").write_bytes(failing(how))
    result, watcher = subject.fuzz(*seeds, timeout=1)
    assert (failing(how), kind) in [
        (found.data, found.failure.kind) for found in watcher.failing_inputs
    ]
    assert result.started is bool(seeds)


@pytest.mark.parametrize("seed", [b"slow seed", b"fast"])
def test_a_bug_behind_30_ms_of_work_is_found(afl, seed):
    env = {"HOW": "z", "WORD": "x" * 41, "AFL_CUSTOM_MUTATOR_ONLY": "1"}
    _, watcher = afl(binary="bin/plain", mutator="bin/mutator.so", env=env).fuzz(seed, b"odd")
    assert [found.failure.type for found in watcher.failing_inputs] == ["abort"]


def test_after_a_hang_the_limit_follows_the_real_speed_of_the_corpus(afl):
    env = {"HOW": "z", "WORD": failing("h").decode(), "AFL_CUSTOM_MUTATOR_ONLY": "1"}
    subject = afl(binary="bin/plain", mutator="bin/mutator.so", env=env)
    result, watcher = subject.fuzz(b"slow seed", seconds=600)
    assert ([found.data for found in watcher.failing_inputs], result.hang_seconds) == (
        [failing("h")],
        1,
    )
    result, _ = subject.fuzz(b"slow seed")
    assert " -t " not in result.command
    assert 60 <= int(re.search(r"exec timeout of (\d+) ms", result.log)[1]) <= 1000


def test_a_seed_past_the_limit_of_afl_but_within_the_timeout_is_fuzzed(afl, tmp_path):
    subject = afl(binary="bin/plain", env={"ONCE": str(tmp_path / "slept")})
    result, watcher = subject.fuzz(b"seed", failing("o"), timeout=60)
    assert (result.started, watcher.failing_inputs) == (True, [])
    assert "exec timeout of 60000 ms" in result.log


def test_a_hang_that_a_slow_seed_made_afl_wait_for_is_not_fuzzing_time(afl, tmp_path):
    env = {"ONCE": str(tmp_path / "slept"), "WORD": failing("h").decode()}
    env["AFL_CUSTOM_MUTATOR_ONLY"] = "1"
    subject = afl(binary="bin/plain", mutator="bin/mutator.so", env=env, timeout=3)
    result, watcher = subject.fuzz(b"seed", failing("o"), seconds=600, timeout=3)
    assert [found.data for found in watcher.failing_inputs] == [failing("h")]
    assert result.hang_seconds == 3


@pytest.mark.parametrize(
    ("binary", "how", "type"),
    [
        ("driver", "l", "memory leak"),
        ("driver", "x", "unexpected exit"),
        ("recovers", "u", "signed-integer-overflow"),
    ],
)
def test_what_afl_takes_for_a_new_path_is_found(afl, binary, how, type):
    _, watcher = afl(binary=f"bin/{binary}", env={"HOW": how}).fuzz(b"seed")
    assert {found.failure.type for found in watcher.failing_inputs} == {type}


def test_a_huge_allocation_is_an_oom(afl):
    assert afl(binary="bin/asan").diagnose(failing("m")).kind == "oom"


def test_an_exit_code_is_a_crash_only_if_afl_is_told_so(afl):
    assert afl(binary="bin/plain").replay(failing("e")).failure is None
    told = afl(binary="bin/plain", env={"AFL_CRASH_EXITCODE": "3"})
    assert told.replay(failing("e")).failure.type == "exit code 3"


def test_the_driver_runs_a_file_of_any_name_and_says_what_it_cannot_run(afl):
    subject = afl(binary="bin/driver")
    files = [subject.builder.root / name for name in ("123abc", "-runs=0", "empty")]
    for file, data in zip(files, [failing("c"), failing("c"), b""], strict=True):
        file.write_bytes(data)
    assert [bool(outcome.failure) for outcome in subject.harness.replay(files, 60)] == [1, 1, 0]
    assert subject.harness.notices == ["empty: AFL++'s driver runs no empty input."]


def test_with_no_stack_the_message_is_the_signature(afl):
    subject = afl(binary="bin/plain")
    inputs = [failing(how) + tail for how in "abw" for tail in (b"", b" and longer")]
    details = [subject.diagnose(data).signature.detail for data in inputs]
    assert (
        details[::2] == details[1::2] == ["size == 0", "size > 1 << 30", "check failed: <n> bytes"]
    )


def test_a_silent_crash_without_a_sanitizer_is_still_one_bug(afl):
    subject = afl(binary="bin/plain")
    one, other = subject.diagnose(failing("c")), subject.diagnose(failing("c") + b"more")
    assert (one.title, one.signature) == ("SEGV in fail", other.signature)


def test_a_hang_without_a_sanitizer_is_named_after_its_loop(afl):
    assert afl(binary="bin/plain").diagnose(failing("h"), timeout=1).title == "hang in fail"


@pytest.mark.parametrize(
    "replay", ["bin/asan --file @@", 'bin/asan <"{input}"; exit $?', "bin/asan"]
)
def test_a_separate_replay_command_gives_the_report(afl, replay):
    subject = afl(binary="bin/plain", replay=replay)
    assert subject.replay(b"seed").failure is None
    assert subject.diagnose(failing("l")).title == "memory leak in fail"
    assert subject.diagnose(failing("h"), timeout=1).title == "hang in fail"


def test_a_replay_command_that_cannot_run_passes_nothing(afl):
    with pytest.raises(ToolError, match="`replay` command exited with code 127"):
        afl(binary="bin/plain", replay="bin/missing @@").replay(b"seed")


@pytest.mark.parametrize("mutator", ["bin/mutator.so", "mutator.py"])
def test_a_custom_mutator_runs_with_its_variables(afl, mutator):
    env = {"WORD": failing("c").decode(), "AFL_CUSTOM_MUTATOR_ONLY": "1"}
    _, watcher = afl(binary="bin/plain", mutator=mutator, env=env).fuzz(b"seed")
    assert [found.data for found in watcher.failing_inputs] == [failing("c")]


def test_a_mutator_that_crashes_is_named(afl):
    env = {"WORD": "", "AFL_CUSTOM_MUTATOR_ONLY": "1"}
    with pytest.raises(ToolError, match="the custom mutator failed"):
        afl(binary="bin/plain", mutator="bin/mutator.so", env=env).fuzz(b"seed")


def test_when_afl_gives_up_its_reason_is_shown(afl):
    with pytest.raises(ToolError, match=r"afl-fuzz gave up: .*main\.c"):
        afl(binary="bin/plain", mutator="main.c").fuzz(b"seed")


@pytest.mark.parametrize(
    "keys", [{"afl_fuzz": "bin/vendor/afl-fuzz"}, {"env": {"AFL_PATH": "bin/vendor"}}]
)
def test_a_vendored_afl_fuzz_is_used(afl, keys):
    assert "bin/vendor/afl-fuzz" in afl(binary="bin/plain", **keys).fuzz(b"seed")[0].command


def fuzzers(parent):
    return [child for child in running(parent) if child.info["name"] == "afl-fuzz"]


def test_several_instances_have_one_main_and_one_status_and_need_no_root(afl):
    seen = {}

    def look(_):
        seen.update({" ".join(p.info["cmdline"]): p.info["environ"] for p in fuzzers(os.getpid())})

    result, watcher = afl(binary="bin/driver").fuzz(b"seed", seconds=3, workers=3, on_progress=look)
    roles = {tuple(re.findall(r" (-[MSp] \w+)", line)) for line in seen}
    assert roles == {("-M main",), ("-S secondary1", "-p explore"), ("-S secondary2", "-p coe")}
    assert 0 < watcher.executions[-2] <= watcher.executions[-1] == result.executions
    allowed = {"AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES", "AFL_SKIP_CPUFREQ", "AFL_TRY_AFFINITY"}
    assert all(allowed <= set(env) for env in seen.values())


@pytest.mark.parametrize("args", [["-p", "rare"], ["-prare"]])
def test_the_main_instance_gets_no_schedule_that_it_would_refuse(afl, args):
    result, _ = afl(binary="bin/driver", args=args).fuzz(b"seed", workers=2)
    main, secondary = result.log.split("== secondary1")
    assert ("(RARE)" in main, "(RARE)" in secondary) == (False, True)


def test_an_instance_that_is_stopped_from_elsewhere_is_not_a_pass(afl):
    def stop_one(watcher):
        for process in fuzzers(os.getpid())[:1] if watcher.executions[-1] else ():
            process.terminate()

    with pytest.raises(ToolError, match="before its time was up"):
        afl(binary="bin/driver").fuzz(b"seed", seconds=600, workers=2, on_progress=stop_one)


class Found(Exception):
    pass


def test_an_input_that_arrives_reaches_the_running_fuzzer(afl):
    subject = afl(binary="bin/driver")

    def deliver(watcher):
        (subject.corpus / "arrival").write_bytes(failing("c"))
        if watcher.failing_inputs:
            raise Found(watcher.failing_inputs[0].data)

    with pytest.raises(Found, match=MAGIC.decode()):
        for _ in range(2):  # A job may end early, for the next to take it.
            subject.fuzz(b"seed", seconds=600, on_progress=deliver)


@pytest.mark.parametrize("binary", ["bin/driver", "bin/plain", "bin/plain --file @@"])
def test_pruning_keeps_the_smallest_input_of_each_path(afl, binary, tmp_path):
    subject = afl(binary=binary)
    inputs = {"odd": b"x" * 21, "even": b"x" * 22, "long": b"x" * 41, "bad": failing("c")}
    for name, data in inputs.items():
        (subject.corpus / name).write_bytes(data)
    subject.harness.prune(subject.corpus, tmp_path)
    assert {file.name for file in tmp_path.iterdir()} == {"odd", "even"}


@pytest.fixture
def prebuilt(afl, project):
    shutil.copytree(afl(binary="bin/plain").builder.root / "bin", project.root / "bin")
    write_program(project)
    return project


def test_triage_takes_an_output_folder_merges_synced_crashes_and_ranks_hangs(prebuilt):
    prebuilt.catalog({"t": {"engine": "afl", "binary": "bin/asan", "timeout": 4}})
    files = {
        "main/crashes/id:000000,sig:06": failing("a"),
        "main/crashes/README.txt": failing("b"),
        "main/queue/id:000000,orig:seed": failing("b"),
        "other/crashes.2026-01-01-00:00:00/id:000000,sig:06,sync:main": failing("a") + b"!",
        "main/hangs/id:000000": failing("h"),
        "main/hangs/id:000001": failing("s"),
        "other/hangs/id:000000": b"quick",
    }
    for name, data in files.items():
        prebuilt.write(f"out/{name}", data)
    result = prebuilt.run("triage", "t", "out", "--no-minimize", expect=1)
    assert sorted((f["kind"], len(f["sources"])) for f in result.findings) == [
        ("crash", 2),
        ("hang", 1),
    ]
    assert [hang["rank"] for hang in result.leg["hangs"]] == ["real", "slow", "borderline"]
    assert "1 real, 1 slow, 1 borderline" in result.text("report.json")


def test_an_output_folder_without_failures_has_its_queue_replayed(prebuilt):
    prebuilt.catalog({"t": {"engine": "afl", "binary": "bin/plain"}})
    prebuilt.write("out/default/fuzzer_stats", "execs_done : 1\n")
    prebuilt.write("out/default/queue/id:000000", b"seed")
    assert prebuilt.run("triage", "t", "out", expect=0).leg["replayed"] == 1


def test_a_hang_of_afl_that_ends_within_the_timeout_is_slow_and_no_finding(prebuilt):
    entry = {"engine": "afl", "binary": "bin/asan", "mutator": "bin/mutator.so"}
    env = {"WORD": failing("s").decode(), "AFL_CUSTOM_MUTATOR_ONLY": "1"}
    prebuilt.catalog({"t": {**entry, "env": env}})
    leg = prebuilt.smoke(seconds=2, expect=0).leg
    assert (leg["findings"], [hang["rank"] for hang in leg["hangs"]]) == ([], ["slow"])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["stop", "kill"])
def test_a_stopped_run_keeps_its_crash_and_frees_its_shared_memory(prebuilt, number):
    prebuilt.catalog({"t": {"engine": "afl", "binary": "bin/driver", "env": {"HOW": "a"}}})
    prebuilt.write("corpus/t/seed", b"seed")
    run = prebuilt.start("deep", "--seconds", 600, "--jobs", 2)
    while run.poll() is None and not list(prebuilt.root.glob("fuzz-out/findings/*/input")):
        time.sleep(0.1)
    makers = {str(process.pid) for process in fuzzers(at_work(run))}
    run.send_signal(number)
    result = prebuilt.finish(run, expect=3 if number == signal.SIGTERM else -number)
    if number == signal.SIGTERM:
        assert any(finding["message"] == "size == 0" for finding in result.findings)
    assert list(prebuilt.root.glob("fuzz-out/findings/*/input"))
    assert not any(map(psutil.pid_exists, map(int, makers)))
    segments = Path("/proc/sysvipc/shm").read_text().splitlines()
    assert len(makers) == 2 and makers.isdisjoint(line.split()[4] for line in segments)


def test_the_example_is_discovered_and_holds_its_bug(project):
    leftovers = shutil.ignore_patterns(".fuzzgate", "fuzz-out")
    shutil.copytree(ROOT / "fuzz/examples/afl", project.root, dirs_exist_ok=True, ignore=leftovers)
    (found,) = DISCOVERER.discover(SourceTree(project.root))
    build = '$CC $CFLAGS fuzz/rle.c src/rle.c -o "$OUT/rle"'
    assert (found.name, found.keys["build"]) == ("rle", build)
    assert project.smoke(seconds=2, expect=1).finding["title"].endswith(" in rle_decode")


@pytest.mark.parametrize(
    ("pattern", "governor", "topics"),
    [("core", None, []), ("|/bin/handler", "powersave", ["core pattern", "CPU governor"])],
)
def test_doctor_is_told_of_core_pattern_and_governor(monkeypatch, pattern, governor, topics):
    monkeypatch.setattr("fuzzgate.engines.afl.engine.kernel_setting", lambda _: pattern)
    monkeypatch.setattr("fuzzgate.engines.afl.engine.cpu_governor", lambda: governor)
    advice = ENGINE.advice(AflTarget(engine="afl"))
    assert [" ".join(text.split()[1:3]) for text in advice] == topics


@pytest.mark.parametrize("flag", ["-V5", "-i", "-n", "-M main"])
def test_a_flag_that_would_undo_the_gate_is_refused(flag):
    with pytest.raises(ValueError, match="fuzzgate decides"):
        AflTarget(engine="afl", args=[flag])
    assert AflTarget(engine="afl", args=["--", flag]).args
