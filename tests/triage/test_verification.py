"""The engine's word is checked before it is believed."""

import pytest

from fuzzgate.triage.chance import STEADY_TRIES
from support.harnesses import c_target, python_target

needs_clang = pytest.mark.needs("clang")

ONCE = (
    "import os\n\ndef first_time():\n    os.chdir(os.environ['SRC'])\n"
    "    return not os.path.exists('seen') and open('seen', 'w')\n"
)


def test_one_bug_from_two_targets_is_one_finding(project):
    entry = python_target(project, "assert not data")
    project.write("fuzz/other.py", project.read("fuzz/t.py").replace("(data)\n", "(data[1:])\n"))
    project.catalog({"a": entry, "b": {**entry, "harness": "fuzz/other.py"}})
    result = project.smoke(expect=1)
    assert result.finding["targets"] == ["a", "b"]
    sizes = {
        seen["leg"]: len((result.out / seen["input"]).read_bytes())
        for seen in result.finding["occurrences"]
    }
    assert sizes == {"a": 1, "b": 2}


def test_a_failure_that_never_recurs_is_flaky_and_kept(project):
    body = "if data and first_time(): raise KeyError('only once')"
    project.catalog({"t": python_target(project, body, before=ONCE)})
    result = project.smoke(expect=0)
    assert result.finding["status"] == "flaky"
    assert "only once" in result.text(result.finding["occurrences"][0]["log"])
    assert result.input_of(result.finding) != b""


@pytest.mark.parametrize("name", ["first", "last"])
def test_a_seed_that_crashes_once_is_a_regression_wherever_it_runs(project, name):
    body = "if data == b'!' and first_time(): raise KeyError('only once')"
    project.catalog({"t": python_target(project, body, before=ONCE)})
    project.write("corpus/t/good", b"?")
    project.write(f"corpus/t/{name}", b"!")
    assert project.run("replay", expect=1).finding["status"] == "regression"


@pytest.mark.parametrize(
    ("target", "body"),
    [
        (python_target, "parse.calls = getattr(parse, 'calls', 0) + 1\nassert parse.calls != 50"),
        pytest.param(c_target, "static int calls;\nassert(++calls != 50);", marks=needs_clang),
    ],
)
def test_a_bug_that_needs_earlier_inputs_is_judged_by_a_rerun(project, target, body):
    project.catalog({"t": target(project, "0;")})
    clean = project.commit()
    target(project, body)
    finding = project.smoke("--base", clean, expect=1).finding
    assert (finding["status"], finding["occurrences"][0]["reproduces"]) == ("new", False)
    assert project.smoke("--base", project.commit(), expect=0).finding["status"] == "preexisting"


@needs_clang
def test_a_growing_cache_is_an_oom(project):
    body = "static char *cache[40];\nstatic int used;\n"
    body += "if (used < 40) memset(cache[used++] = malloc(16 << 20), 1, 16 << 20);"
    project.catalog({"t": c_target(project, body, rss_limit_mb=300)})
    findings = project.smoke(seconds=4, expect=1).findings
    assert [(finding["kind"], finding["status"]) for finding in findings] == [("oom", "new")]


def test_seeds_that_fail_only_together_are_a_regression(project):
    body = "seen.add(data)\nassert len(seen) < 2"
    project.catalog({"t": python_target(project, body, before="seen = set()")})
    project.write("corpus/t/a", b"a")
    project.write("corpus/t/b", b"b")
    assert project.run("replay", expect=1).finding["status"] == "regression"


def test_a_hang_that_is_quick_when_timed_alone_is_not_a_bug(project):
    body = "if data and first_time():\n    while True: pass"
    project.catalog({"t": python_target(project, body, before=ONCE, timeout=2)})
    project.write("corpus/t/seed", b"x")
    result = project.run("replay", expect=0)
    assert result.finding["status"] == "flaky"
    assert result.finding["occurrences"][0]["seconds"] < 2
    assert "alone, it took" in result.stdout


@pytest.mark.parametrize(
    ("target", "before", "body"),
    [
        (
            python_target,
            "def heavy():\n    for _ in range(20000): pass\n",
            "while data == b'a':\n    heavy()\nwhile data == b'b':\n    heavy()",
        ),
        pytest.param(
            c_target,
            "FN void heavy(void) { for (int i = 0; i < 20011; i++) sink += i; }",
            "while (data[0] == 'a') {\n  heavy();\n}\nwhile (data[0] == 'b') {\n  heavy();\n}",
            marks=needs_clang,
        ),
    ],
)
def test_a_hang_is_named_after_its_loop_however_busy_its_callee(project, target, before, body):
    project.catalog({"t": target(project, body, before=before, timeout=1)})
    project.write("inputs/a", b"a")
    project.write("inputs/b", b"b")
    findings = project.run("triage", "t", "inputs", "--no-minimize", expect=1).findings
    assert [finding["title"] for finding in findings] == ["hang in parse"] * 2
    assert all(finding["location"]["text"].startswith("while") for finding in findings)


def test_a_known_hang_is_not_waited_for_and_its_time_is_made_up(project):
    body = "while data == b'never':\n    pass"
    project.catalog({"t": python_target(project, body, timeout=1)})
    project.write("input", b"never")
    known = project.run("triage", "t", "input", "--no-minimize", expect=1).finding["id"]
    project.run("quarantine", "add", known, "--reason", "later", expect=0)
    project.catalog({"t": python_target(project, body, timeout=600, max_len=4)})
    assert (
        project.smoke(expect=0).leg["retests"][0]["reason"] == "only the nightly replays open hangs"
    )

    once = "if data and first_time():\n    data = b'never'\n"
    project.catalog({"t": python_target(project, once + body, before=ONCE, timeout=600, max_len=4)})
    leg = project.smoke(seconds=2, expect=0).leg
    assert 2 <= leg["hang_seconds"] < 600
    assert leg["fuzz_seconds"] >= 2


def test_a_failure_with_no_time_to_judge_it_is_untriaged(project):
    project.catalog({"t": python_target(project, "while data: pass", timeout=2, triage_seconds=1)})
    project.write("input", b"x")
    result = project.run("triage", "t", "input", expect=3)
    assert (result.finding["status"], result.input_of(result.finding)) == ("untriaged", b"x")


def test_ignored_failures_are_counted_and_hide_no_other(project):
    rules = [{"match": "ValueError: not ours", "reason": "a parser may refuse"}]
    body = "if len(data) == 1: raise ValueError('not ours')\n"
    body += "if data == b'other': raise ValueError('ours')"
    project.catalog({"t": python_target(project, body, ignore=rules, max_len=2)})
    result = project.smoke(expect=0)
    assert result.leg["ignored"][0]["count"] > 1
    assert "a parser may refuse" in result.stdout
    assert "a parser may refuse" in result.text("summary.md")
    project.write("corpus/t/seed", b"other")
    assert project.run("replay", expect=1).finding["message"] == "ours"


def test_only_the_configured_statuses_block(project):
    project.catalog(
        {"t": python_target(project, "assert not data")}, gate={"block": ["regression"]}
    )
    assert project.smoke(expect=0).finding["blocks"] is False


@needs_clang
def test_a_failing_input_in_the_working_corpus_is_a_finding_and_is_set_aside(project):
    file = project.write(".fuzzgate/corpus/t/any-name", b"x" * 6000)
    project.catalog(
        {"t": c_target(project, "assert(size < 5000 || data[77] != 'x');", max_len=5000)}
    )
    result = project.smoke(seconds=2, expect=1)
    assert result.leg["error"] == ""
    assert not file.exists()


@needs_clang
def test_a_hang_is_named_by_the_thread_that_runs_the_input(project):
    # With the main thread deaf, a signal to the process would reach the engine's memory watcher.
    body = "sigset_t deaf;\nsigemptyset(&deaf);\nsigaddset(&deaf, SIGABRT);\n"
    body += "sigprocmask(SIG_BLOCK, &deaf, NULL);\nwhile (size) sink++;"
    project.catalog({"t": c_target(project, body, timeout=1)})
    project.write("input", b"x")
    result = project.run("triage", "t", "input", "--no-minimize", expect=1)
    assert result.finding["title"] == "hang in parse"


def test_two_callers_of_a_deep_library_routine_are_both_found(project):
    body = "if len(data) == 1: copy.deepcopy(DEEP)\nif len(data) > 1: copy.deepcopy([DEEP])"
    before = "import copy\nDEEP = [[[[[[copy]]]]]]"
    project.catalog({"t": python_target(project, body, before=before)})
    findings = project.smoke(seconds=2, expect=1).findings
    assert len({finding["location"]["line"] for finding in findings}) == 2


@needs_clang
def test_a_frequent_bug_that_needs_earlier_inputs_is_not_verified_each_time(project):
    body = """
        static int calls;
        chdir(getenv("SRC"));
        FILE *alone = size && !calls ? fopen("replays", "a") : NULL;
        if (alone) fputc('.', alone), fclose(alone);
        assert(++calls != 50);
    """
    project.catalog({"t": c_target(project, body)})
    result = project.smoke(seconds=3, expect=1)
    reports = result.finding["occurrences"][0]["count"]
    assert len(project.read("replays")) == 3 * reports.bit_length() + STEADY_TRIES


@needs_clang
def test_a_recursion_that_never_ends_is_named_and_not_its_caller(project):
    search = "FN int {0}(int k) {{ return k ? {0}(k - 1) + {0}(k - 1) : 0; }}\n"
    before = search.format("backtrack") + search.format("expand")
    body = "if (data[0] == 'a') sink = backtrack(60);\nif (data[0] == 'b') sink = expand(60);"
    project.catalog({"t": c_target(project, body, before=before, timeout=1)})
    project.write("inputs/a", b"a")
    project.write("inputs/b", b"b")
    findings = project.run("triage", "t", "inputs", "--no-minimize", expect=1).findings
    assert sorted(f["title"] for f in findings) == ["hang in backtrack", "hang in expand"]


@needs_clang
def test_a_hang_that_was_stopped_with_no_stack_is_looked_at_again(project):
    # Every other run ends as one does that is stopped inside ASan's unwinder.
    before = 'void mute(int number) { fputs("    <empty stack>\\n", stderr); _exit(1); }'
    body = """
        chdir(getenv("SRC"));
        if (unlink("muted")) {
          fclose(fopen("muted", "w"));
          signal(SIGALRM, SIG_IGN);
          signal(SIGABRT, mute);
        }
        while (size) sink++;
    """
    env = {"ASAN_OPTIONS": "handle_abort=0"}
    project.catalog({"t": c_target(project, body, before=before, timeout=1, env=env)})
    project.write("input", b"x")
    result = project.run("triage", "t", "input", "--no-minimize", expect=1)
    assert result.finding["title"] == "hang in parse"
    assert "<empty stack>" in result.text(result.finding["occurrences"][0]["log"])
