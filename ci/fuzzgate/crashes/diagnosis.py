"""A failure, read against the source: which bug it is, and how to describe it."""

import re
from dataclasses import replace

from fuzzgate.crashes import failure_types as types
from fuzzgate.crashes.accessors import first_of_run, past_accessor
from fuzzgate.crashes.calls import Call, Owner, program, resolve
from fuzzgate.crashes.causes import root_cause
from fuzzgate.crashes.cycles import name_cycle
from fuzzgate.crashes.hangs import name_hang
from fuzzgate.crashes.naming import Naming, name_crash
from fuzzgate.crashes.overruns import first_access
from fuzzgate.crashes.routes import route_to
from fuzzgate.crashes.runtimes import RUNTIMES
from fuzzgate.crashes.text import one_line
from fuzzgate.crashes.wrappers import quoted_cause
from fuzzgate.model.failure import Diagnosis, Failure, Kind, Location, Signature, Sources

_MAX_STACK = 24
_MAX_TITLE = 140
_MAX_CONDITION = 60


def diagnose(failure: Failure, sources: Sources, *, scope: str, input_digest: str) -> Diagnosis:
    """`scope`, the target's name, and `input_digest` name a failure that nothing else can."""
    root = root_cause(failure, sources)
    runtime = RUNTIMES[root.runtime]
    calls = resolve(root.frames, runtime, sources)
    overflows_stack = root.type in runtime.stack_overflows
    naming = name_cycle(calls) if overflows_stack else _name(root, calls, sources)
    signature = Signature(
        kind=root.kind,
        type=types.family(root),
        sites=naming.sites,
        detail=_detail(root, naming, calls, scope) if root.readable else input_digest,
    )
    return Diagnosis(
        title=_title(root, naming, calls, scope),
        kind=root.kind,
        impact=types.impact(root, overflows_stack=overflows_stack),
        signature=signature,
        message=_message(failure, root),
        location=naming.location,
        stack=_stack(calls),
        dependency=_dependency(calls),
        route=[] if overflows_stack else route_to(naming.location, calls),
    )


def _name(failure: Failure, calls: list[Call], sources: Sources) -> Naming:
    runtime = RUNTIMES[failure.runtime]
    if failure.kind is Kind.HANG:
        return name_hang([calls, *(resolve(stack, runtime, sources) for stack in failure.samples)])
    if types.family(failure) == types.BAD_ACCESS and (outer := past_accessor(calls)) is not calls:
        start = first_of_run(outer[0], program(calls)[0])
        sites = name_crash([start, *outer[1:]], failure.kind).sites
        return replace(name_crash(outer, failure.kind), sites=sites)
    naming = name_crash(calls, failure.kind)
    if calls and (start := first_access(calls[0], failure.type)).frame != calls[0].frame:
        return replace(naming, sites=name_crash([start, *calls[1:]], failure.kind).sites)
    if not failure.rival:
        return naming
    # Either access of a race may come first.
    pair = naming, name_crash(resolve(failure.rival, runtime, sources), failure.kind)
    first, second = sorted(pair, key=lambda side: (not side.sites, repr(side.sites)))
    return Naming(first.sites + second.sites, first.function, first.location)


def _detail(failure: Failure, naming: Naming, calls: list[Call], scope: str) -> str:
    if failure.type.startswith(types.UNCAUGHT) and (cause := quoted_cause(failure, calls)):
        return cause
    if failure.identity:
        return failure.identity
    # Every prebuilt harness has an entry function of the same name.
    entry = RUNTIMES[failure.runtime].entry
    anonymous = naming.sites and entry and entry.fullmatch(naming.sites[-1].function)
    return scope if anonymous or not naming.sites else ""


def _title(failure: Failure, naming: Naming, calls: list[Call], scope: str) -> str:
    what = "hang" if failure.kind is Kind.HANG else failure.type
    if condition := _condition(failure, naming, calls):
        what = f"assertion `{one_line(condition, _MAX_CONDITION)}` failed"
    title = f"{what} in {naming.function or scope}"
    if failure.identity and not naming.sites and not condition:
        title += f": {failure.identity}"
    if RUNTIMES[failure.runtime].titles_dependency and (dependency := _dependency(calls)):
        suffix = one_line(f"(dependency {dependency})", _MAX_CONDITION)
        return f"{one_line(title, _MAX_TITLE - len(suffix) - 1)} {suffix}"
    return one_line(title, _MAX_TITLE)


def _dependency(calls: list[Call]) -> str:
    return next((call.dependency for call in program(calls)), "")


def _condition(failure: Failure, naming: Naming, calls: list[Call]) -> str:
    if failure.type == types.ASSERTION:
        return failure.message
    if failure.type == "AssertionError" and naming.location:
        stated = re.fullmatch(
            r"assert (.*?)(?:, f?[\"'(].*|  ?#.*|(?: : .*)?;)?", naming.location.text
        )
        return stated[1] if stated and stated[1] != "(" else ""
    return ""


def _message(failure: Failure, root: Failure) -> str:
    if (failure.type, failure.message) == (root.type, root.message):
        return root.message
    return f"{root.message} (raised again as {failure.type}: {failure.message})".lstrip()


def _stack(calls: list[Call]) -> list[Location]:
    """The program's calls, each once, under the library routine that it called last."""
    first = next((i for i, call in enumerate(calls) if call.owner is not Owner.RUNTIME), 0)
    routine = [
        call
        for call in calls[:first][-1:]
        if not re.match(r"__(?:sanitizer|restore_rt|ubsan)|fuzzer::|.*\+0x", call.name)
    ]
    shown = list(dict.fromkeys(routine + program(calls)))
    return [call.location() for call in shown[:_MAX_STACK]]
