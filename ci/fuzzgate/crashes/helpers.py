"""Functions that fail on a caller's behalf, such as `die(text)` and `require(ok)`.

A bug is one bug whoever calls it, but each caller of a helper is a bug of its own. Only the
function's structure says which it is: no name does, and no assertion that held.
"""

import re
from enum import Enum, auto
from itertools import pairwise, takewhile

from fuzzgate.crashes import failure_types as types
from fuzzgate.crashes.allocators import allocates_for_caller
from fuzzgate.crashes.calls import Call
from fuzzgate.model.failure import Failure, Kind
from fuzzgate.syntax import Function, Statement, Token, spell


class Role(Enum):
    FAILS = auto()
    CHECKS = auto()


_TRUTH_TEST = re.compile(
    r"(?P<negated>not |!)?(?P<name>\w+)"
    r"(?:(?P<operator>[=!]=| is not | is )(?P<zero>0|[fF]alse|NULL|nullptr|null|nil|None))?"
)
_CONDITION = re.compile(r"^(?:else )?(?:el)?if\b|\b\w+\((?=!)|[()]")
_STUB = re.compile(r"NotImplementedError|UnsupportedOperationException|todo!|unimplemented!")
_TEXT_TYPE = re.compile(r"const char\*|\b(?:str|[Ss]tring|string_view)\b")
_PROSE = re.compile(r"(?<![%\\{\w])[A-Za-z]{2}")
_MAX_HELPERS = 6
_INNER_FRAMES = 40


def through_helpers(calls: list[Call], failure: Failure) -> list[Call]:
    """The innermost calls, as far as the first that is not a helper."""
    role: Role | None = None
    for depth, (call, caller) in enumerate(pairwise(calls[: _MAX_HELPERS + 1]), start=1):
        if call.is_entry or not call.function or not call.statements:
            return calls[:depth]
        if failure.kind in (Kind.OOM, Kind.LEAK):
            is_helper = allocates_for_caller(call, failure.kind)
        else:
            found = failing_statement(call, failure, role)
            role = _Failing(call, call.function, *found).role(caller, role) if found else None
            is_helper = role is not None
        if not is_helper:
            return calls[:depth]
    return calls[: _MAX_HELPERS + 1]


def failing_statement(
    call: Call, failure: Failure, callee: Role | None = None
) -> tuple[Statement, str] | None:
    """The statement on the line that fails on purpose, and what it tests if it is a check."""
    simple = [statement for statement in reversed(call.statements) if not statement.body]
    calling = [statement for statement in simple if statement.calls]
    symbols = " ".join(frame.function for frame in failure.frames[:_INNER_FRAMES])
    for statement in calling if callee else ():
        if any(found.name in symbols for found in statement.calls):
            return statement, "" if callee is Role.FAILS else _tested(statement) or "0"
    for statement in simple:
        if call.runtime.raises.match(statement.text):
            return statement, ""
        if call.runtime.asserts.match(statement.text):
            return statement, _tested(statement)
    # A call that left no frame, where the program stopped itself, is a macro that stops it.
    for statement in calling if callee or types.is_deliberate(failure) else ():
        if statement.text.startswith(f"{statement.keyword}(") and statement.keyword not in symbols:
            return statement, _tested(statement)
    return None


class _Failing:
    """A function, seen from the statement in it that failed."""

    def __init__(self, call: Call, function: Function, statement: Statement, tested: str) -> None:
        self.function, self.statement, self.tested = function, statement, tested
        self.parameters = {parameter.name for parameter in function.parameters} - {"self", "cls"}
        work = [found for found in function.walk() if found is statement or found in call.work]
        self.before, self.after = work[: work.index(statement)], work[work.index(statement) + 1 :]
        self.returns = [found for found in self.before if found.keyword == "return"]
        self.raises = [found for found in work if call.runtime.raises.match(found.text)]
        ends = [*self.returns, *(found for found in self.before if found in self.raises), statement]
        self.guards = list(dict.fromkeys(guard for end in ends for guard in end.guards()))
        self.conditions = [guard.text for guard in self.guards if guard.text not in ("else", "do")]
        self.conditions += filter(None, [tested])

    def role(self, caller: Call, callee: Role | None) -> Role | None:
        last = [self.statement, *self.after][-1]
        may_return = self.returns or self.tested or last not in (self.statement, *self.raises)
        decides = _words(*self.conditions) & {"self", *self.parameters}
        if not (may_return or decides) and last.parent is self.function:
            return Role.FAILS if self._speaks_for(caller, callee) else None
        if len(self.raises) > 1 or not self.conditions or any(g.is_loop for g in self.guards):
            return None
        return Role.CHECKS if self._obeys() else None

    def _speaks_for(self, caller: Call, callee: Role | None) -> bool:
        """Tells `die(text)` from a stub, which also always fails but says itself what is wrong."""
        has_text = any(_TEXT_TYPE.search(parameter.type) for parameter in self.function.parameters)
        reports = [found.text for found in self.before if found.calls and not callee]
        relays = bool(_words(self.statement.text, *reports) & self.parameters)
        if _STUB.search(self.statement.text) or _has_prose(self.statement):
            return relays and (has_text or any(map(_has_prose, caller.statements)))
        is_silent = has_text and not any(map(_has_prose, self.before))
        return relays or (not callee and (is_silent or not self.parameters))

    def _obeys(self) -> bool:
        """Does it only act on its arguments' verdict, as `require(ok)` and `same(a, b)` do?"""
        only_checks = all(re.fullmatch(r"return(?: \w+)?", found.text) for found in self.after)
        relays = (_words(self.statement.text) - _words(*self.conditions)) & self.parameters
        if only_checks and relays and not _has_prose(self.statement):
            return True
        # What it returns is as good as an argument: `f = fopen(path); if (!f) die(); return f;`
        given = self.parameters | {found.tokens[-1].text for found in self.after}
        test = _TRUTH_TEST.fullmatch(_CONDITION.sub("", " ".join(self.conditions)).strip())
        if only_checks and test and test["name"] in given:
            must_hold = self.tested or self.returns or any(g.text == "else" for g in self.guards)
            return bool(relays) or _is_verdict(test, self.function, bool(must_hold))
        # `expect(token)` may go on to consume the token.
        expects = len(self.after) <= 2 and all("!=" in found for found in self.conditions)
        return (only_checks or expects) and _compares(self.conditions, self.parameters, self.before)


def _is_verdict(test: re.Match[str], function: Function, must_hold: bool) -> bool:
    """Is it a truth, a pointer or an error that is tested? `if (depth) abort()` sets a limit."""
    is_zero = bool(test["negated"]) or test["operator"] in ("==", " is ")
    is_boolean = any(p.name == test["name"] and "bool" in p.type for p in function.parameters)
    return is_zero != must_hold or is_boolean or test["zero"] not in (None, "0")


def _compares(conditions: list[str], parameters: set[str], before: list[Statement]) -> bool:
    """Does it hold one argument against another, or against its object's state?

    To compare with a constant, as in `version > 9`, or to look into the data, is to decide.
    """
    if any(re.search(r"""["'\[]""", condition) for condition in conditions):
        return False
    # A local variable stands for the arguments that it was worked out from.
    origins = {name: frozenset([name]) for name in ("self", "this", *parameters)}

    def operands(text: str) -> set[frozenset[str]]:
        state = ["self"] if re.search(r"(?<![.>\w])\w+\(\)", text) else []
        return {origins[word] for word in (*_words(text), *state) if origins.get(word)}

    for found in before:
        origins |= dict.fromkeys(found.variables, frozenset().union(*operands(found.text)))
    clauses = re.split(r"&&|\|\||\b(?:and|or)\b", "&&".join(conditions))
    return any(len(operands(clause)) > 1 and _words(clause) & parameters for clause in clauses)


def _tested(check: Statement) -> str:
    """The arguments of a check, up to its message."""
    tokens = check.tokens[1:]
    if check.calls and not check.text.startswith("assert "):
        tokens = [t for argument in check.calls[0].arguments for t in (*argument, Token(",", 0))]
    return spell(takewhile(lambda token: token.kind != "string", tokens)).rstrip("&,:")


def _has_prose(statement: Statement) -> bool:
    strings = (token.text for token in statement.tokens if token.kind == "string")
    return any(map(_PROSE.search, strings))


def _words(*texts: str) -> set[str]:
    """The names in the code and in its f-strings' fields. A member's is not one."""
    code = re.sub(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*\'""", _fields, " ".join(texts))
    return set(re.findall(r"(?<![\w.])(?<!->)\w+", code))


def _fields(string: re.Match[str]) -> str:
    return " ".join(["", *re.findall(r"\{([^{}]*)\}", string[0]), ""])
