"""A source file as nested statements, in the same terms for every language."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

Kind = Literal["name", "member", "string", "character", "number", "other"]
"""A `name` is a variable's or a function's. A `member` follows `.` or `->`."""

_CONDITIONS = {"if", "elif", "else", "switch", "match", "case", "default", "except", "catch"}
_LOOPS = frozenset(["for", "while", "do", "loop"])


class Token(NamedTuple):
    text: str
    line: int
    kind: Kind = "other"

    @property
    def nesting(self) -> int:
        """1 for a bracket that opens, -1 for one that closes."""
        return (self.text in ("(", "[", "{")) - (self.text in (")", "]", "}"))


class Parameter(NamedTuple):
    name: str
    type: str
    """Without needless white space, as in `const uint8_t*`. Either may be empty."""


class Call(NamedTuple):
    name: str
    """Without its receiver, namespace or template arguments."""
    line: int
    arguments: list[list[Token]]


def spell(tokens: Iterable[Token]) -> str:
    """The tokens as text that does not depend on the source's white space."""
    text = ""
    for word, _, _ in tokens:
        text += f" {word}" if f"_{text[-1:] or ' '}{word[0]}".isidentifier() else word
    return text


def _arguments(tokens: list[Token]) -> list[list[Token]]:
    arguments: list[list[Token]] = [[]]
    depth = 0
    for token in tokens[1:]:
        if (depth := depth + token.nesting) < 0:
            break
        if depth == 0 and token.text == ",":
            arguments.append([])
        else:
            arguments[-1].append(token)
    return list(filter(None, arguments))


@dataclass(eq=False)
class Statement:
    """A simple statement, or the header of a block. It holds no comment or attribute."""

    tokens: list[Token]
    parent: "Statement | None" = field(repr=False)
    callees: list[tuple[str, int]] = field(default_factory=list, repr=False)
    """Each called name, and the index of the token that opens its arguments."""
    variables: list[str] = field(default_factory=list, repr=False)
    """The variables and parameters that it declares."""
    body: list["Statement"] = field(default_factory=list, repr=False)
    name: str = ""
    """What a function, a class, a namespace or an `impl` is called."""
    annotations: tuple[str, ...] = ()
    """The plain names of a Java method's or class's annotations."""
    owners: tuple[str, ...] = ()
    """The scopes that the header itself names: Go's receiver, or C++'s `Reader::`."""

    @cached_property
    def text(self) -> str:
        return spell(self.tokens)

    @cached_property
    def calls(self) -> list[Call]:
        return [
            Call(name, self.tokens[start - 1].line, _arguments(self.tokens[start:]))
            for name, start in self.callees
        ]

    @property
    def line(self) -> int:
        return self.tokens[0].line

    @property
    def keyword(self) -> str:
        first = self.tokens[0].text
        return self.tokens[1].text if first == "async" and self.tokens[1:] else first

    @property
    def is_loop(self) -> bool:
        if not self.body:
            return self.keyword in ("for", "while")
        # In C, only a macro such as `list_for_each(item, list)` is a call with a block.
        is_macro = self.tokens[0].kind == "name" and self.text.startswith(f"{self.keyword}(")
        return self.keyword in _LOOPS or (is_macro and self.text[-1] == ")" and not self.name)

    @property
    def function(self) -> "Function | None":
        """The innermost function or closure that this is, or is in."""
        return next((b for b in (self, *self.blocks()) if isinstance(b, Function)), None)

    def blocks(self) -> Iterator["Statement"]:
        """The headers around this statement, innermost first."""
        block = self.parent
        while block:
            yield block
            block = block.parent

    def earlier(self) -> list["Statement"]:
        """The statements above this one in its block, nearest first."""
        return self.parent.body[: self.parent.body.index(self)][::-1] if self.parent else []

    def guards(self) -> Iterator["Statement"]:
        """The headers that decide whether this runs. An `else` brings its `if`."""
        for block in self.blocks():
            if isinstance(block, Function):
                return
            if block.keyword in _CONDITIONS or block.is_loop:
                yield block
            if block.keyword == "else":
                yield from block.earlier()[:1]

    def walk(self) -> Iterator["Statement"]:
        """Every statement inside this block, in order."""
        for statement in self.body:
            yield statement
            yield from statement.walk()


@dataclass(eq=False)
class Function(Statement):
    """A function's header. A closure with a block is one too, and its name is `lambda`."""

    parameters: list[Parameter] = field(default_factory=list)
    last_line: int = 0
    is_closure: bool = False

    @property
    def named(self) -> "Function | None":
        """Itself, or for a closure the named function that it lies in."""
        blocks = (self, *self.blocks())
        return next((b for b in blocks if isinstance(b, Function) and not b.is_closure), None)

    @cached_property
    def path(self) -> tuple[str, ...]:
        """Its name after those of the scopes around it: `("doc", "Reader", "row")`."""
        blocks = reversed([self, *self.blocks()])
        return tuple(name for block in blocks for name in (*block.owners, block.name) if name)


@dataclass(eq=False)
class Outline:
    """Callers share it, so they must not change it."""

    statements: list[Statement]
    """All of them, in order, at any depth."""

    @cached_property
    def functions(self) -> list[Function]:
        return [found for found in self.statements if isinstance(found, Function)]

    @cached_property
    def lines(self) -> dict[int, list[Statement]]:
        """Each line that holds code, with the statements that have a token on it."""
        lines: dict[int, list[Statement]] = {}
        for statement in self.statements:
            for line in dict.fromkeys(token.line for token in statement.tokens):
                lines.setdefault(line, []).append(statement)
        return lines
