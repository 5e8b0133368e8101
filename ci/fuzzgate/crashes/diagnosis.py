"""A failure, read against the source: which bug it is, and how to describe it."""

import re
from dataclasses import replace

from fuzzgate.crashes import failure_types as types
from fuzzgate.crashes.calls import Call, Owner, program, resolve
from fuzzgate.crashes.causes import root_cause
from fuzzgate.crashes.cycles import name_cycle
from fuzzgate.crashes.hangs import name_hang
from fuzzgate.crashes.naming import Naming, name_crash
from fuzzgate.crashes.overruns import accessors_caller, first_access, first_call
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
    stacks = [calls, *(resolve(sample, runtime, sources) for sample in root.samples)]
    naming = name_cycle(calls, root) if overflows_stack else _name(root, stacks, sources)
    signature = Signature(
        kind=root.kind,
        type=types.family(root),
        sites=[place.site for place in naming.places],
        detail=_detail(root, naming, calls, scope) if root.readable else input_digest,
    )
    may_pass_helpers = not (overflows_stack or root.rival or root.kind is Kind.HANG)
    return Diagnosis(
        title=_title(root, naming, calls, scope),
        kind=root.kind,
        impact=types.impact(root, overflows_stack=overflows_stack),
        signature=signature,
        message=_message(failure, root),
        location=naming.call.location if naming.call else None,
        stack=_stack(calls),
        dependency=_dependency(calls),
        route=[] if overflows_stack else route_to(naming.call, stacks),
        earlier_ids=_earlier_ids(signature, naming, may_pass_helpers),
    )


def _earlier_ids(signature: Signature, naming: Naming, may_pass_helpers: bool) -> list[str]:
    """The first release spelled sites literally, and took fewer functions for helpers."""
    sites = [place.literal for place in naming.places]
    lengths = range(len(sites), 0, -1) if may_pass_helpers and sites else [len(sites)]
    earlier = (signature.model_copy(update={"sites": sites[:length]}) for length in lengths)
    return [other.id for other in earlier if other != signature]


def _name(failure: Failure, stacks: list[list[Call]], sources: Sources) -> Naming:
    calls = stacks[0]
    if failure.kind is Kind.HANG:
        return name_hang(stacks)
    start = first_access(calls[0], failure.type) if calls else None
    if types.family(failure) == types.BAD_ACCESS and (caller := accessors_caller(calls)):
        start, calls = first_call(caller, program(calls)[0]), calls[calls.index(caller) :]
    naming = name_crash(calls, failure)
    if start and start.frame != calls[0].frame:
        return replace(naming, places=name_crash([start, *calls[1:]], failure).places)
    if not failure.rival:
        return naming
    # Either access of a race may come first.
    pair = naming, name_crash(resolve(failure.rival, RUNTIMES[failure.runtime], sources), failure)
    first, second = sorted(pair, key=lambda side: (not side.places, repr(side.places)))
    return replace(first, places=first.places + second.places)


def _detail(failure: Failure, naming: Naming, calls: list[Call], scope: str) -> str:
    if failure.type.startswith(types.UNCAUGHT) and (cause := quoted_cause(failure, calls)):
        return cause
    if failure.identity:
        return failure.identity
    # Every prebuilt harness has an entry function of the same name.
    entry = RUNTIMES[failure.runtime].entry
    anonymous = naming.places and entry and entry.fullmatch(naming.places[-1].site.function)
    return scope if anonymous or not naming.places else ""


def _title(failure: Failure, naming: Naming, calls: list[Call], scope: str) -> str:
    what = "hang" if failure.kind is Kind.HANG else failure.type
    if condition := _condition(failure, naming):
        what = f"assertion `{one_line(condition, _MAX_CONDITION)}` failed"
    title = f"{what} in {naming.function or scope}"
    if failure.identity and not naming.places and not condition:
        title += f": {failure.identity}"
    if RUNTIMES[failure.runtime].titles_dependency and (dependency := _dependency(calls)):
        suffix = one_line(f"(dependency {dependency})", _MAX_CONDITION)
        return f"{one_line(title, _MAX_TITLE - len(suffix) - 1)} {suffix}"
    return one_line(title, _MAX_TITLE)


def _dependency(calls: list[Call]) -> str:
    return next((call.dependency for call in program(calls)), "")


def _condition(failure: Failure, naming: Naming) -> str:
    if failure.type == types.ASSERTION:
        return failure.message
    if failure.type == "AssertionError" and naming.call:
        stated = re.fullmatch(
            r"assert (.*?)(?:, f?[\"'(].*|  ?#.*|(?: : .*)?;)?", naming.call.location.text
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
    shown = {(call.key, call.frame.line): call for call in routine + program(calls)}
    return [call.location for call in [*shown.values()][:_MAX_STACK]]
