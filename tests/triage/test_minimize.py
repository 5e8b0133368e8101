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
