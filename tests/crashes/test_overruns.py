"""One missing length check is one bug, whichever access the input's length lets fail."""

import pytest

from crashes.project import Project
from fuzzgate.model.failure import Frame


def diagnoses(body, *above):
    if "#" in body:
        project, failure = Project("p.py", f"def f(p, i, j):\n{body}"), "IndexError"
    else:
        project = Project("p.c", f"int f(char *p, int i, int j) {{\n{body}\n}}")
        failure = "heap-buffer-overflow"
    return [project.diagnose(*above, f"f@{mark}", type=failure) for mark in "ab"]


@pytest.mark.parametrize(
    "body",
    [
        "return (int)p[0] << 16 | // @a\n p[1] << 8 |\n p[2]; // @b",
        "h->kind = p[i]; // @a\n\n/* flags */\nh->flags = p[i + 1]; // @b",
        "x = p[0]; // @a\nassert(i);\ny = p[1]; // @b",
        "i = *p++; // @a\nj = *p++; // @b",
        "if (p[0] == 1 && // @a\n p[1] == 2) // @b\n return 1;",
        "  kind = p[0] # @a\n  flags = p[1] # @b",
    ],
)
def test_consecutive_accesses_to_one_buffer_are_one_bug(body):
    a, b = diagnoses(body)
    assert a.signature == b.signature
    assert a.location.line < b.location.line


@pytest.mark.parametrize(
    "body",
    [
        "x = p[i]; // @a\ny = p[j]; // @b",
        "x = p[0]; // @a\ny = q[1]; // @b",
        "x = widths[p[0]]; // @a\ny = heights[p[1]]; // @b",
        "x = p[0]; // @a\np += i;\ny = p[1]; // @b",
        "if (i) x = p[0]; // @a\nif (j) x = p[1]; // @b",
        "if (i)\n x = p[0]; // @a\ny = p[1]; // @b",
        "x = p[i]; // @a\nwhile (p[i]) // @b\n i++;",
        "memcpy(x, y, p[0]); // @a\nmemcpy(y, x, p[1]); // @b",
        "  if i:\n    kind = p[0] # @a\n  flags = p[1] # @b",
    ],
)
def test_accesses_that_need_checks_of_their_own_stay_apart(body):
    a, b = diagnoses(body)
    assert a.signature != b.signature


def test_only_the_failing_frame_is_moved():
    a, b = diagnoses("x = p[0]; // @a\ny = p[1]; // @b", Frame("__asan_memcpy"))
    assert a.signature != b.signature


def through(accessor, body):
    project = Project("p.c", f"{accessor} // @it\nvoid f(char *p, int i) {{\n{body}\n}}")
    return [project.diagnose("get@it", f"f@{mark}", type="heap-buffer-overflow") for mark in "ab"]


U16 = "int get(const char *p) { return (int)p[0] << 8 | p[1]; }"
BRANCHES = "if (i)\n w = get(p); // @a\nelse\n h = get(p); // @b"


@pytest.mark.parametrize(
    "accessor",
    [
        U16,
        "__attribute__((noinline)) int get(const char *p) { assert(p); return p[0] | p[1]; }",
        "int get(const char *p) { MY_CHECK(p); return p[0] | p[1]; }",
        "int get(const char *p) { if (!p) abort(); return p[0] | p[1]; }",
        "int get(const char *p) { int v; memcpy(&v, p, sizeof v); return v; }",
        "void get(char *to, char *from, int n) { memcpy(to, from, n); }",
    ],
)
def test_an_accessor_that_cannot_know_the_size_overflows_for_its_caller(accessor):
    a, b = through(accessor, BRANCHES)
    assert a.signature != b.signature
    assert (a.title, a.location.line) == ("heap-buffer-overflow in f", 4)


@pytest.mark.parametrize(
    "function",
    [
        "int get(const char *p, int size) { return p[3]; }",
        "int get(const char *p, int size) { return p[size]; }",
        "int get(const char *p) { return widths[p[0]]; }",
        "int get(struct reader *r) { return r->data[0]; }",
        "void get(char *from, int n) { char name[8]; memcpy(name, from, n); }",
        "void get(char *to, char *from, int n) { memcpy(to, from, n + 1); }",
    ],
)
def test_a_function_that_could_have_checked_has_one_bug_whoever_calls(function):
    a, b = through(function, BRANCHES)
    assert a.signature == b.signature


@pytest.mark.parametrize(
    ("between", "is_one"), [("", True), ("k = get16(p + 2);", True), ("if (i < 4) return;", False)]
)
def test_consecutive_calls_of_accessors_lack_one_check(between, is_one):
    a, b = through(U16, f"w = get(p); // @a\n{between}\nh = get(p + 4); // @b")
    assert (a.signature == b.signature) == is_one
