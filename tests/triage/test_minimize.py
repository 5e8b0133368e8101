import pytest
from hypothesis import given
from hypothesis import strategies as st

from fuzzgate.engines.abilities import Parts
from fuzzgate.triage.shrink import Shrinker
from support.harnesses import c_target, python_target

FILLER = b"0123456789abcdef" * 4


def shrink(data, accepts, parts=None):
    accepted = []

    def oracle(candidates):
        index = next((n for n, candidate in enumerate(candidates) if accepts(candidate)), None)
        accepted.extend([] if index is None else [candidates[index]])
        return index

    shrinker = Shrinker(data, parts or Parts([data]), oracle)
    shrinker.run()
    return shrinker.best, len(accepted)


@given(st.binary(max_size=200), st.binary(max_size=200), st.integers(1, 5))
def test_no_single_byte_can_go_from_the_result(before, after, modulus):
    data = before + b"key" + after

    def accepts(candidate):
        return b"key" in candidate and len(candidate) % modulus == len(data) % modulus

    best, _ = shrink(data, accepts)
    assert accepts(best)
    assert not any(accepts(best[:at] + best[at + 1 :]) for at in range(len(best)))


def test_accepted_candidates_are_few_because_each_costs_a_process():
    best, accepted = shrink(b"." * 500_000 + b"key" + b"." * 500_000, lambda data: b"key" in data)
    assert best == b"key"
    assert accepted <= 40


def test_the_second_half_of_a_block_is_not_tried_once_the_first_has_gone():
    tried = []
    best, _ = shrink(b"." * 1023 + b"!", lambda data: tried.append(data) or b"!" in data)
    assert best == b"!"
    assert {data for data in tried if b"!" not in data} == {b""}


def test_each_part_shrinks_inside_its_encoding():
    parts = Parts([b"xxAxx", b"yyByy"], b"|".join)
    assert shrink(b"xxAxx|yyByy", lambda d: b"A" in d and b"B" in d, parts)[0] == b"A|B"


@pytest.mark.needs("clang")
@pytest.mark.parametrize(
    ("bug", "kind"),
    [
        ("kept = malloc(32); kept = NULL;", "leak"),
        ("kept = malloc(3ul << 30); free(kept);", "oom"),
        ("for (;;) sink++;", "hang"),
    ],
)
def test_every_kind_keeps_its_bug_beside_a_crash(project, bug, kind):
    body = f"if (memchr(data, '!', size)) {{ {bug} }}\nelse if (size) abort();"
    project.catalog({"t": c_target(project, body, timeout=1)})
    project.write("input", FILLER[:9] + b"!" + FILLER[:6])
    result = project.run("triage", "t", "input", expect=1)
    assert (result.finding["kind"], result.input_of(result.finding)) == (kind, b"!")
    assert result.text(result.finding["occurrences"][0]["original"]) == project.read("input")


STARTS = """
#include <pthread.h>
static pid_t first;
static pthread_t helper;
static void *idle(void *nothing) { for (;;) pause(); }
FN static void bug(void) { abort(); }
int LLVMFuzzerInitialize(int *argc, char ***argv) {
  FILE *starts = fopen(getenv("STARTS"), "a");
  fputc('.', starts);
  fclose(starts);
  first = getpid();
  if (getenv("THREAD")) pthread_create(&helper, NULL, idle, NULL);
  if (getenv("FILE")) kept = (char *)fopen("/proc/self/exe", "r");
  return 0;
}
"""
FORKED = """
int is_fork = getpid() != first, has_mark = !!memchr(data, '!', size);
if (is_fork && getenv("THREAD")) has_mark = size == 65;
if (is_fork && getenv("FILE")) has_mark = size == 65;
if (is_fork && getenv("NEVER")) has_mark = 0;
if (is_fork && getenv("ALWAYS")) has_mark = 1;
if (is_fork && getenv("KILL") && size < 20) kill(getppid(), SIGKILL);
if (is_fork && getenv("MARK") && size == 65) fclose(fopen("seen", "w"));
if (!access("seen", F_OK) && size < 65) has_mark = 0;
if (has_mark) bug();
"""


@pytest.mark.needs("clang")
def test_forks_save_starts_and_never_change_the_result(project):
    starts = project.root.parent / "starts"
    project.catalog({"t": c_target(project, FORKED, before=STARTS, sanitizers=["address"])})
    project.write("input", FILLER[:40] + b"!" + FILLER[40:])

    def starts_with(oddity):
        starts.write_text("")
        env = {"STARTS": str(starts), oddity: "1"}
        result = project.run("minimize", "t", "input", "-o", "small", "--jobs", 1, env=env)
        assert (result.stdout.split(":")[0], project.read("small")) == ("minimal", "!"), oddity
        return len(starts.read_text())

    # Asked for its flags, the first replay, the server, and two proofs each of before and after.
    assert starts_with("PLAIN") == 7
    for oddity in ("THREAD", "FILE", "NEVER", "ALWAYS", "KILL", "MARK"):
        assert starts_with(oddity) > 7, oddity


def test_a_slow_input_stays_well_past_the_limit(project):
    body = "for _ in data:\n    time.sleep(0.4)"
    project.catalog({"t": python_target(project, body, before="import time", timeout=1)})
    project.write("input", b"12345678")
    project.run("minimize", "t", "input", "-o", "small", expect=0)
    assert len(project.read("small")) == 4


def test_a_budget_ends_it_with_the_best_so_far(project):
    project.catalog({"t": python_target(project, "assert b'!' not in data")})
    project.write("input", FILLER + b"!" + FILLER)
    result = project.run("minimize", "t", "input", "-o", "small", "--attempts", 3, expect=0)
    assert result.stdout.startswith("budget exhausted")
    assert "!" in project.read("small")
    assert len(project.read("small")) < len(project.read("input"))


def test_an_input_that_does_not_fail_twice_is_inconclusive(project):
    once = "os.chdir(os.environ['SRC'])\n"
    once += "if not os.path.exists('seen'):\n    open('seen', 'w')\n    raise KeyError"
    project.catalog({"t": python_target(project, once, before="import os")})
    project.write("input", FILLER)
    for _ in range(2):
        assert (
            "inconclusive" in project.run("minimize", "t", "input", "-o", "small", expect=3).output
        )
    assert project.read("small") == FILLER.decode()
    project.run("minimize", "t", "input", "-o", "input", expect=2)
