"""Turns tree-sitter's syntax tree into an outline.

Where a macro defeats the grammar, braces and semicolons still divide and nest the statements.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from tree_sitter import Node, Parser

from fuzzgate.syntax.declarations import CLOSURES, DECLARATIONS, declare, name_of, variables_of
from fuzzgate.syntax.languages import Language, grammar, without_macros
from fuzzgate.syntax.outline import Function, Kind, Outline, Statement, Token, spell


def _types(names: str) -> frozenset[str]:
    return frozenset(names.split())


# The grammars share most names of node types, so one table serves them all.
_IGNORED = _types(
    "comment line_comment block_comment line_continuation attribute_specifier attribute_item "
    "inner_attribute_item attribute_declaration ms_declspec_modifier annotation marker_annotation "
    "decorator access_specifier"
)
_BLOCKS = _types(
    "ERROR block compound_statement declaration_list field_declaration_list class_body enum_body "
    "interface_body constructor_body switch_block expression_switch_statement "
    "type_switch_statement select_statement"
)
# Go and Python have no semicolons.
_LINES = _types("module block statement_list source_file")
_CONTROL = _types(
    "if_statement else_clause for_statement for_range_loop enhanced_for_statement while_statement "
    "do_statement if_expression match_expression while_expression for_expression loop_expression"
)
_CASES = _types(
    "case_statement switch_block_statement_group expression_case type_case default_case "
    "communication_case match_arm"
)
_CALLS = _types("call call_expression method_invocation macro_invocation")
_BINDINGS = _types(
    "declaration local_variable_declaration for_range_loop enhanced_for_statement for_statement "
    "assignment named_expression as_pattern short_var_declaration var_spec range_clause "
    "let_declaration let_condition for_expression"
)
_KINDS: dict[str, Kind] = {
    "identifier": "name",
    "field_identifier": "member",
    **dict.fromkeys(_types("char_literal character_literal rune_literal"), "character"),
    **dict.fromkeys(
        _types("string string_literal raw_string_literal interpreted_string_literal"), "string"
    ),
    **dict.fromkeys(
        _types(
            "number_literal integer float int_literal integer_literal float_literal "
            "decimal_integer_literal hex_integer_literal octal_integer_literal "
            "binary_integer_literal decimal_floating_point_literal"
        ),
        "number",
    ),
    "lifetime": "other",
    "label": "other",
}
# Blocks nested deeper than this count as this deep, which keeps every walk short.
_MAX_DEPTH = 100

_Step = Node | Callable[[], object]


@lru_cache(maxsize=64)
def parse(text: str, language: Language) -> Outline:
    """Reads any text, however broken. Threads may call it at once, as each has its own parser."""
    code = text.removeprefix("\ufeff").replace("\r\n", "\n").encode(errors="replace")
    tree = Parser(grammar(language)).parse(without_macros(code, language))
    return _Reader(code, language).read(tree.root_node)


class _Reader:
    def __init__(self, code: bytes, language: Language) -> None:
        self.code, self.language = code, language
        self.is_c = language in (Language.C, Language.CPP)
        self.has_semicolons = language not in (Language.GO, Language.PYTHON)
        self.statements: list[Statement] = []
        self.blocks: list[tuple[Statement | None, str]] = [(None, "file")]
        """Each open block's header, and its sort: `braces`, `value` or `implied`."""
        self.tokens: list[Token] = []
        self.calls: list[tuple[str, int]] = []
        self.variables: list[str] = []
        self.declaration: Node | None = None
        """The function or class that the tokens so far begin, should a block follow."""

    def read(self, root: Node) -> Outline:
        # A stack, because generated code nests deeper than Python can recurse.
        steps: list[_Step] = [self._end, root]
        while steps:
            step = steps.pop()
            if not isinstance(step, Node):
                step()
            elif (type := step.type) in _IGNORED:
                continue
            elif step.child_count and type not in _KINDS:
                steps += reversed(self._parts(step, type))
            else:
                self._token(step, type)
        return Outline(self.statements)

    def _parts(self, node: Node, type: str) -> list[_Step]:
        children = node.children
        parts: list[_Step] = [*children]
        if type in _BINDINGS:
            self.variables += variables_of(node)
        if type in _CALLS:
            parts.insert(-1, lambda: self.calls.append((name_of(node), len(self.tokens))))
        elif type in DECLARATIONS:
            if not self.is_c or (type == "function_declarator" and not self.declaration):
                self.declaration = node
        elif type in CLOSURES and children[-1].type in _BLOCKS:
            parts.insert(-1, partial(setattr, self, "declaration", node))
            return [self._end, *parts] if self.language is Language.GO else parts
        elif type == "labeled_statement":
            return parts[2:]
        elif type in _CASES:
            return self._case(children)
        elif type in _CONTROL and self.language is not Language.PYTHON:
            return self._control(node)
        if self._has_block(type):
            parts = [self._open if c.type == "{" else c for c in children]
        if type in _LINES and not self.has_semicolons:
            parts = [step for part in parts for step in (part, self._end)]
        is_indented = type == "block" and self.language is Language.PYTHON
        return self._implied(parts) if is_indented else parts

    def _has_block(self, type: str) -> bool:
        """Does a brace directly in such a node open a block, and not a value?"""
        if self.language is Language.RUST:
            return True
        return type in _BLOCKS and (self.is_c or type != "field_declaration_list")

    def _control(self, node: Node) -> list[_Step]:
        # In Rust's `let x = if a {`, the header starts at its keyword.
        parts: list[_Step] = [] if spell(self.tokens[-1:]) == "else" else [self._end]
        for index, child in enumerate(node.children):
            is_body = node.field_name_for_child(index) in ("body", "consequence") or (
                node.children[index - 1].type == "else" and not child.type.startswith("if_")
            )
            parts += self._implied([child]) if is_body else [child]
        return parts

    def _case(self, children: list[Node]) -> list[_Step]:
        self._end()
        if self.language is Language.RUST:
            self.tokens.append(Token("case", children[0].start_point[0] + 1))
        end = next((i for i, child in enumerate(children) if child.type in (":", "=>")), 0)
        return [*children[:end], *self._implied([c for c in children[end + 1 :] if c.type != ","])]

    def _implied(self, body: Sequence[_Step]) -> list[_Step]:
        """The steps for a block that may have no braces."""
        return [partial(self._open, "implied"), *body, self._close_implied]

    def _token(self, node: Node, type: str) -> None:
        text = self.code[node.start_byte : node.end_byte].decode(errors="replace").strip()
        line = node.start_point[0] + 1
        if type == "else" and self.has_semicolons:
            self._end()
        if type == "{" and self.is_c and spell(self.tokens[-1:]) == ")":
            self._open()
        elif type == "}" and text and self.blocks[-1][1] != "value":
            self._close(line)
        elif type == ";" and not text:
            self.declaration = None  # It was a macro, not the start of a function.
        elif type == ";" and self.has_semicolons and not self._is_in_brackets():
            self._end()
        elif text and (self.tokens or type not in (":", ";")):
            kind = _KINDS.get(type, "other") if node.is_named else "other"
            if kind == "name" and self.tokens and self.tokens[-1].text == ".":
                kind = "member"
            self.tokens.append(Token(text, line, kind))
            if type == "{":
                self.blocks.append((self.blocks[-1][0], "value"))
            elif type == "}":
                self.blocks.pop()

    def _is_in_brackets(self) -> bool:
        if self.is_c and spell(self.tokens[:1]) not in ("for", "if", "else", "switch"):
            return False
        return sum(token.nesting for token in self.tokens) > 0

    def _open(self, sort: str = "braces") -> None:
        if self.language is Language.PYTHON and spell(self.tokens[-1:]) == ":":
            self.tokens.pop()
        self.blocks.append((self._end(is_header=True) or self.blocks[-1][0], sort))

    def _close_implied(self) -> None:
        self._end()
        if self.blocks[-1][1] == "implied":
            self._leave(self.statements[-1].tokens[-1].line if self.statements else 0)

    def _close(self, line: int) -> None:
        self._end()
        while self.blocks[1:] and self._leave(line) != "braces":
            pass

    def _leave(self, line: int) -> str:
        header, sort = self.blocks.pop()
        if isinstance(header, Function):
            header.last_line = line
        return sort

    def _end(self, is_header: bool = False) -> Statement | None:
        tokens, calls, declaration = self.tokens, self.calls, self.declaration
        self.tokens, self.calls, self.declaration = [], [], None
        # In Go, the rest of a call that took a closure is no statement.
        if all(self.language is Language.GO and token.text in ")," for token in tokens):
            return None
        parent = self.blocks[min(len(self.blocks) - 1, _MAX_DEPTH)][0]
        statement, self.variables = Statement(tokens, parent, calls, self.variables), []
        if is_header:
            statement = declare(statement, declaration, self.language)
        self.statements.append(statement)
        if parent:
            parent.body.append(statement)
        return statement
