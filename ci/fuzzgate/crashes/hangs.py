"""Naming a hang after its loop, wherever the timer caught it."""

import re
from collections import Counter
from itertools import dropwhile

from fuzzgate.crashes.calls import Call, own, program, without_recursion
from fuzzgate.crashes.naming import Naming
from fuzzgate.crashes.sites import header_place, line_place, place
from fuzzgate.syntax import Language, Statement

_SURELY_ENDS = re.compile(
    r"for\((?:int|long|unsigned|size_t) (\w+)=\d+;\1<=?\d{1,6};(?:\1\+\+|\+\+\1)\)"
    r"|for \w+ in range\([\d_]{1,7}\)"
)


def name_hang(samples: list[list[Call]]) -> Naming:
    """Names the deepest function that never returned, and the loop in it."""
    samples = [calls for calls in samples if program(calls)]
    stacks = [own(calls) or program(calls) for calls in samples]
    shared = _shared(stacks)
    if shared and shared[0].is_entry:
        # The harness only calls a dependency, which is then the code under test.
        stacks = [program(calls) for calls in samples]
        shared = _shared(stacks)
    if not shared:
        return Naming()
    call = _skip_returning(shared, samples, stacks)
    if loops := _loops(call, stacks):
        loop = next((loop for loop in loops if not _SURELY_ENDS.fullmatch(loop.text)), loops[0])
        return Naming([header_place(call, loop)], call.name, call.at(loop.line))
    waits = _waits_in_library(call, samples)
    return Naming([line_place(call) if waits else place(call, "")], call.name, call)


def _shared(stacks: list[list[Call]]) -> list[Call]:
    """The calls that every stack goes through, innermost first."""
    if not stacks:
        return []
    everywhere = set.intersection(*({call.key for call in calls} for calls in stacks))
    recursive = {
        key for calls in stacks for key, n in Counter(call.key for call in calls).items() if n > 1
    }
    # Outermost first, from where even a truncated stack has frames.
    paths = [
        without_recursion([*dropwhile(lambda c: c.key not in everywhere, calls[::-1])][::-1])[::-1]
        for calls in stacks
    ]
    shared = []
    for level in zip(*paths, strict=False):
        if len({call.key for call in level}) > 1:
            break
        shared.append(level[0])
        # Seen on two lines, it is running: whatever it called has returned.
        if level[0].key not in recursive and len({call.frame.line for call in level}) > 1:
            break
    return shared[::-1] or [call for call in stacks[0] if call.key in everywhere] or stacks[0]


def _loops(call: Call, stacks: list[list[Call]]) -> list[Statement]:
    """The loops of the call's function that every sample is in, innermost first."""
    # Code with no line, or a destructor on a closing brace, says nothing about where it is.
    around = [
        [loop for other in dict.fromkeys(calls) if other.key == call.key for loop in _around(other)]
        for calls in stacks
        if any(other.key == call.key and other.statements for other in calls)
    ]
    if not around:
        loops = [found for found in call.function.walk() if found.is_loop] if call.function else []
        return loops if len(loops) == 1 else []
    return [loop for loop in around[0] if all(loop in loops for loops in around)]


def _around(call: Call) -> list[Statement]:
    on_line = [
        _loop_of(block) for found in call.statements[::-1] for block in (found, *found.guards())
    ]
    return [block for block in dict.fromkeys(on_line) if block.is_loop]


def _loop_of(statement: Statement) -> Statement:
    """The `do` that a closing `while` belongs to; else the statement itself."""
    before = statement.earlier()[:1] if statement.keyword == "while" and not statement.body else []
    return before[0] if before and before[0].keyword == "do" else statement


def _skip_returning(
    shared: list[Call], samples: list[list[Call]], stacks: list[list[Call]]
) -> Call:
    """Few samples may all fall in one callee. Pass it over if its source shows that it ends."""
    if not _waits_in_library(shared[0], samples):
        for call in shared:
            if not all(_SURELY_ENDS.fullmatch(loop.text) for loop in _loops(call, stacks)):
                return call
            if not _has_no_other_way_to_hang(call, stacks):
                break
    return shared[0]


def _has_no_other_way_to_hang(call: Call, stacks: list[list[Call]]) -> bool:
    if not call.function or any([c.key for c in calls].count(call.key) > 1 for calls in stacks):
        return False
    return all(
        _SURELY_ENDS.fullmatch(statement.text)
        for statement in call.function.walk()
        if statement.is_loop or statement.keyword == "goto"
    ) and not (
        # Python shows no frame for a call into C, which may be where it is stuck.
        call.runtime.language is Language.PYTHON
        and any(re.search(r"\.\w+\(", statement.text) for statement in call.statements)
    )


def _waits_in_library(call: Call, samples: list[list[Call]]) -> bool:
    """Is every sample inside one call of a library, as in a sleep or a regular expression?"""
    for calls in samples:
        innermost = (own(calls) or program(calls))[0]
        above = calls[: calls.index(innermost)][-1:]
        is_there = (innermost.key, innermost.frame.line) == (call.key, call.frame.line)
        if not is_there or not above or not _is_called(above[0], call):
            return False
    return True


def _is_called(callee: Call, caller: Call) -> bool:
    """False for the frames of a signal handler or of instrumentation."""
    return "+0x" not in callee.name and not re.match(
        r"__(?:sanitizer|restore_rt|[amt]san|ubsan)|fuzzer::", callee.name
    )
