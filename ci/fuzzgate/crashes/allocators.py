"""Functions such as `xmalloc(n)`, whose caller chose the size and owns the block."""

import re

from fuzzgate.crashes.calls import Call
from fuzzgate.model.failure import Kind
from fuzzgate.syntax import Statement

_LARGE_CONSTANT = re.compile(r"<<|\*\*\w|\b\d[\w']{3}")
_MAX_STATEMENTS = 12


def allocates_for_caller(call: Call, kind: Kind) -> bool:
    """Did the caller choose the size or, for a leak, receive the block?"""
    simple = [found for found in call.statements if not found.body and found in call.work]
    allocation = next((s for s in simple if s.calls or re.search(r"\bnew\b", s.text)), None)
    if not call.function or not (allocation := allocation or next(iter(simple), None)):
        return False
    block = "".join(re.findall(r"(\w+)=", allocation.text)[:1])
    # A block of no type is for any use, however its size is worked out.
    is_untyped = f"void*{call.function.name}(" in call.function.text
    if kind is Kind.LEAK:
        return _hands_over(allocation, block, call.work) or (is_untyped and not block)
    parameters = {parameter.name for parameter in call.function.parameters} - {"self"}
    size = re.sub(r"sizeof\([^)]*\)|^[^=]*=|^return\b|\w+\(", " ", allocation.text)
    if _LARGE_CONSTANT.search(size) or not parameters:
        return False
    grows = len(parameters) > 1 and any(c.name == "realloc" for c in allocation.calls)
    if is_untyped or (grows and len(call.work) <= _MAX_STATEMENTS):
        return True
    only_checks = all(_tests(found, block) for found in call.work if found.body)
    is_asked = not parameters.isdisjoint(re.findall(r"\w+", size))
    return only_checks and is_asked and _hands_over(allocation, block, call.work)


def _hands_over(allocation: Statement, block: str, work: list[Statement]) -> bool:
    """Does a short function return the block on every path on which it got one?"""
    if len(work) > _MAX_STATEMENTS or any(guard.is_loop for guard in allocation.guards()):
        return False
    if allocation.keyword == "return":
        return not any(statement.body for statement in work)
    return work[-1].text == f"return {block}" and all(
        statement.text == f"return {block}" or any(_tests(g, block) for g in statement.guards())
        for statement in work[work.index(allocation) + 1 :]
        if statement.keyword in ("return", "goto", "throw")
        or statement.text.startswith(f"{block}=")
    )


def _tests(header: Statement, block: str) -> bool:
    return {token.text for token in header.tokens if token.kind == "name"} == {block}
