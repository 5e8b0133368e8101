"""Naming a stack overflow after its cycle, whatever led into it or was on top."""

import re
from dataclasses import replace
from functools import lru_cache

from fuzzgate.crashes.calls import Call, Owner, own, program
from fuzzgate.crashes.naming import Naming, name_crash
from fuzzgate.crashes.sites import line_place, place
from fuzzgate.model.failure import Failure
from fuzzgate.syntax import Function, Outline, Statement

# A sanitizer prints about this many frames. Looking no further also hides a deep way in.
_WINDOW = 250
_MIN_FRAMES = 12
_MAX_SITES = 12
_LOOKUP = re.compile(r"\bgetattr\(|\w\[[^\[\]]+\]\(")


def name_cycle(calls: list[Call], failure: Failure) -> Naming:
    cycle = _longest_recursion(calls[:_WINDOW])
    if not cycle or (program(calls) and not program(cycle)):
        # One huge frame, or a recursion inside the standard library.
        return name_crash(calls[calls.index(cycle[0]) :] if cycle else calls, failure)
    members = {call.name: call for call in own(cycle) or program(cycle) or cycle}
    by_name = [members[name] for name in sorted(members)]
    ordered = _dispatcher(by_name) or _hub(by_name)[:_MAX_SITES]
    places = [place(replace(call, is_entry=False), _way_back(call)) for call in ordered]
    callers = [call for call in calls[calls.index(cycle[0]) :] if call.owner is Owner.REPOSITORY]
    if ordered[0].owner is Owner.REPOSITORY or not callers:
        return Naming(places, ordered[0].name, ordered[0])
    return Naming([*places, line_place(callers[0])], ordered[0].name, callers[0])


def _longest_recursion(calls: list[Call]) -> list[Call]:
    """The longest stretch of the stack that is held together by functions that repeat."""
    last = {call.key: index for index, call in enumerate(calls)}
    longest: list[Call] = []
    start = end = 0
    for index, call in enumerate(calls):
        end = max(end, last[call.key])
        if index == end:
            longest = max(longest, calls[start : end + 1], key=len)
            start = end + 1
    return longest if len(longest) >= _MIN_FRAMES else []


def _dispatcher(members: list[Call]) -> list[Call]:
    """A hub that looks its callee up, as a visitor does, and so shows no way back by name."""
    return [call for call in members if _lookup(call) and not _ways_back(call)][:1]


def _lookup(call: Call) -> str:
    statements = call.function.walk() if call.function else ()
    return next((found.text[:200] for found in statements if _LOOKUP.search(found.text)), "")


def _hub(members: list[Call]) -> list[Call]:
    """The function at which the recursion branches, if there is one; else all of them.

    In a parser, `value -> array -> value` and `value -> object -> value` lack the same depth
    limit, and the input chooses any mix of them.
    """
    branches = [len(_ways_back(call)) for call in members]
    most = max(branches)
    return [members[branches.index(most)]] if most > 1 else members


def _way_back(call: Call) -> str:
    """The first statement that recurses. Unlike the lines in the stack, no input changes it."""
    ways = _ways_back(call)
    statements = call.function.walk() if call.function else ()
    return next((s.text[:200] for s in statements if ways & _callees(s)), "") or _lookup(call)


def _ways_back(call: Call) -> set[str]:
    """The functions of its file that this one calls, and that lead back to it."""
    if not (function := call.function and call.function.named):
        return set()
    graph = _call_graph(call.outline)
    leads_back, frontier = set(), {function.name}
    while frontier:
        leads_back |= frontier
        frontier = {name for name, callees in graph.items() if callees & frontier} - leads_back
    return graph[function.name] & leads_back


@lru_cache(maxsize=16)
def _call_graph(outline: Outline) -> dict[str, set[str]]:
    graph: dict[str, set[str]] = {}
    for function in outline.functions:
        graph.setdefault(function.name, set()).update(*map(_callees, function.walk()))
    return graph


def _callees(statement: Statement) -> set[str]:
    return (
        set() if isinstance(statement, Function) else set(re.findall(r"\b(\w+)\(", statement.text))
    )
