"""Evaluates spreadsheet formulas."""

import math
import operator
from string import ascii_letters, digits

MAX_DEPTH = 64
MAX_DIGITS = 15
MAX_TEXT = 32767

COMPARISONS = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": math.pow,
}
PRECEDENCE = {**dict.fromkeys(COMPARISONS, 1), "&": 2, "+": 3, "-": 3, "*": 4, "/": 4, "^": 5}


class FormulaError(Exception):
    """The formula is malformed, or has no value."""


def evaluate(text, cells):
    """`cells` maps names such as `A1` to numbers and text."""
    if not text.startswith("="):
        return text
    reader = _Reader([*_tokens(text[1:]), ("end", "")], cells)
    value = reader.expression()
    reader.expect("end")
    return value


def _tokens(text):
    at = 0
    while at < len(text):
        start, char = at, text[at]
        at += 1
        if char in digits:
            at = _span(text, at, digits + ".")
            yield "value", _literal(text[start:at])
        elif char in ascii_letters or char == "$":
            at = _span(text, at, ascii_letters + digits + "$")
            yield "name", text[start:at].upper().replace("$", "")
        elif char == '"':
            at = _closing_quote(text, at) + 1
            yield "value", text[start + 1 : at - 1].replace('""', '"')
        elif text[start : at + 1] in ("<=", ">=", "<>"):
            at += 1
            yield text[start:at], ""
        elif not char.isspace():
            yield char, ""


def _span(text, at, allowed):
    while at < len(text) and text[at] in allowed:
        at += 1
    return at


def _closing_quote(text, at):
    while (at := text.find('"', at)) >= 0:
        if text[at + 1 : at + 2] != '"':
            return at
        at += 2
    raise FormulaError("unterminated text")


def _literal(text):
    whole, _, fraction = text.partition(".")
    if "." in fraction or len(whole) > MAX_DIGITS:
        raise FormulaError("bad number")
    return int(whole) + float(f"0.{fraction}")


class _Reader:
    def __init__(self, tokens, cells):
        self.tokens = tokens[::-1]
        self.cells = cells
        self.depth = 0

    def accept(self, kind):
        return self.tokens[-1][0] == kind and self.tokens.pop()

    def expect(self, kind):
        if token := self.accept(kind):
            return token[1]
        raise FormulaError(f"expected {kind}")

    def expression(self, above=0):
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise FormulaError("nested too deeply")
        value = self.operand()
        while self.accept("%"):
            value = _number(value) / 100
        while PRECEDENCE.get(self.tokens[-1][0], 0) > above:
            symbol = self.tokens.pop()[0]
            value = _apply(symbol, value, self.expression(PRECEDENCE[symbol]))
        self.depth -= 1
        return value

    def operand(self):
        if self.accept("-"):
            return -_number(self.expression(PRECEDENCE["^"]))
        if self.accept("("):
            value = self.expression()
            self.expect(")")
            return value
        if name := self.accept("name"):
            return self.named(name[1])
        return self.expect("value")

    def named(self, name):
        if self.accept("("):
            return _call(name, self.arguments())
        if name in ("TRUE", "FALSE"):
            return name == "TRUE"
        left, top = _place(name)
        if not self.accept(":"):
            return self.cells.get(name, 0.0)
        right, bottom = _place(self.expect("name"))
        places = ((_place(cell), value) for cell, value in self.cells.items())
        return [value for (x, y), value in places if left <= x <= right and top <= y <= bottom]

    def arguments(self):
        values = []
        while not self.accept(")"):
            if values:
                self.expect(",")
            values.append(self.expression())
        return values


def _place(name):
    letters = name.rstrip(digits)
    row = name[len(letters) :]
    if not (letters.isalpha() and len(letters) <= 3 and 1 <= len(row) <= 7):
        raise FormulaError("#NAME?")
    return letters.rjust(3), int(row)


def _number(value):
    if isinstance(value, str | list):
        raise FormulaError("#VALUE!")
    if not math.isfinite(value):
        raise FormulaError("#NUM!")
    return float(value)


def _text(value):
    if isinstance(value, bool):
        return str(value).upper()
    return value if isinstance(value, str) else f"{_number(value):.15g}"


def _numbers(values):
    flat = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return [_number(item) for item in flat if not isinstance(item, str)]


def _apply(symbol, left, right):
    if symbol == "&":
        return (_text(left) + _text(right))[:MAX_TEXT]
    if symbol in COMPARISONS:
        convert = _text if isinstance(left, str) or isinstance(right, str) else _number
        return COMPARISONS[symbol](convert(left), convert(right))
    try:
        return _number(ARITHMETIC[symbol](_number(left), _number(right)))
    except ZeroDivisionError:
        raise FormulaError("#DIV/0!") from None
    except (OverflowError, ValueError):
        raise FormulaError("#NUM!") from None


def _call(name, arguments):
    match name, arguments:
        case "SUM", _:
            return _number(sum(_numbers(arguments)))
        case "AVERAGE", _:
            return _apply("/", sum(_numbers(arguments)), len(_numbers(arguments)))
        case "MAX", _:
            return max(_numbers(arguments), default=0.0)
        case "IF", [condition, yes, no]:
            return yes if _number(condition) else no
        case "LEN", [text]:
            return float(len(_text(text)))
        case "LEFT", [text, count] if _number(count) >= 0:
            return _text(text)[: int(count)]
        case "ROUND", [number, places] if abs(_number(places)) <= MAX_DIGITS:
            return round(_number(number), int(places))
    raise FormulaError(f"no function {name} of {len(arguments)} arguments")
