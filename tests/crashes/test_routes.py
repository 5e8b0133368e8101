"""A route is the same for every input that comes the same way, and for no other."""

import pytest

from crashes.project import Project
from fuzzgate.model.failure import Failure, Frame, Kind

SOURCE = """
    void die(const char *text) { puts(text); abort(); } // @die
    void leaf(int v) {
      if (v > 9) die("big"); // @big
      while (v) // @loop
        mix(v); // @mix
      kept = malloc(v); // @leak
    }
    void array(int v) { value(v); } // @array
    void value(int v) {
      if (v & 1) array(v); // @nest
      if (v & 2)
        leaf(v); // @first
      if (v & 4)
        leaf(v); // @second
    }
    void all(int v) {
      each(items, [&](int item) { // @each
        value(item); // @lambda
      });
    }
    void mix(int v) { sum += v; } // @sum
"""
PROJECT = Project("p.cc", SOURCE)
OUTSIDE = ["operator()@lambda", Frame("each", "/usr/include/each.h", 9), "all@each"]
ROUTE = [
    ("value", "p.cc:13", "leaf(v) <- if(_&2)"),
    ("all::lambda", "p.cc:19", "value(item)"),
    ("all", "p.cc:18", "each(items,[&](int item)"),
]


def route(diagnosis):
    return [(call.function, str(call), call.text) for call in diagnosis.route]


@pytest.mark.parametrize("depth", [0, 1, 40])
@pytest.mark.parametrize(
    ("inner", "kind"), [(["die@die", "leaf@big"], Kind.CRASH), (["leaf@leak"], Kind.LEAK)]
)
def test_a_route_is_the_own_call_sites_outside_the_bug_at_any_depth(inner, kind, depth):
    stack = [*inner, "value@first", *["array@array", "value@nest"] * depth, *OUTSIDE]
    assert route(PROJECT.diagnose(*stack, kind=kind)) == ROUTE


@pytest.mark.parametrize("inner", [["leaf@loop"], ["mix@sum", "leaf@mix"]])
def test_a_hangs_route_does_not_depend_on_where_the_timer_struck(inner):
    outer = ["value@first", *OUTSIDE]
    assert route(PROJECT.hang([*inner, *outer], ["leaf@mix", *outer])) == ROUTE


def test_a_stack_overflow_has_no_route():
    stack = [*["array@array", "value@nest"] * 40, *OUTSIDE]
    assert PROJECT.diagnose(*stack, type="stack-overflow").route == []


def test_two_equal_call_sites_are_two_routes_that_survive_edits_around_them():
    def ids(project):
        return [project.diagnose("leaf@leak", f"value@{n}").route_id for n in ("first", "second")]

    edited = Project("p.cc", SOURCE.replace("  if (v & 2)", "  assert(v);\n\n      if (v&2)"))
    assert ids(PROJECT) == ids(edited)
    assert len(set(ids(PROJECT))) == 2


def test_a_wrapped_exceptions_route_leads_to_its_cause():
    project = Project(
        "p.py",
        """
        def first(v): return [][v] # @first
        def guarded(v):
            try:
                return [first(w) for w in v] # @try
            except IndexError as error:
                raise ValueError from error # @raise
        def load(v): guarded(v) # @load
        """,
    )
    inner = tuple(map(project.frame, ["first@first", "<listcomp>@try", "guarded@try"]))
    cause = Failure(Kind.CRASH, "IndexError", "", inner, "python")
    found = project.diagnose("guarded@raise", "load@load", type="ValueError", cause=cause)
    assert [(call.function, call.line) for call in found.route] == [("guarded", 5), ("load", 8)]
