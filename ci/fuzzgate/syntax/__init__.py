"""Source text -> its functions, statements, calls and literals, as tree-sitter reads them."""

from fuzzgate.syntax.languages import Language, language_of
from fuzzgate.syntax.outline import Call, Function, Outline, Parameter, Statement, Token, spell
from fuzzgate.syntax.reader import parse

__all__ = [
    "Call", "Function", "Language", "Outline", "Parameter", "Statement", "Token",
    "language_of", "parse", "spell",
]  # fmt: skip
