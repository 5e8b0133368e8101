"""What the literals of a source file stand for. A fragment, such as a diff's lines, will do."""

import re
from collections.abc import Container, Iterator
from contextlib import suppress
from typing import NamedTuple

from tree_sitter import Node, Parser

from fuzzgate.syntax.languages import Language, grammar

STRINGS = ("string", "string_literal", "raw_string_literal", "interpreted_string_literal")
CHARACTERS = ("char_literal", "character_literal", "rune_literal")
INTEGERS = (
    *("number_literal", "integer", "int_literal", "integer_literal", "decimal_integer_literal"),
    *("hex_integer_literal", "octal_integer_literal", "binary_integer_literal"),
)
_DEFINITIONS = (
    *("preproc_def", "enumerator", "init_declarator", "const_spec", "var_spec", "const_item"),
    *("static_item", "enum_variant", "variable_declarator", "assignment"),
)
_QUOTED = re.compile(rb"""(?s)(\w*)(#*)(\"{3}|'{3}|["'`])(.*)\3\2""")
_ESCAPE = re.compile(
    rb"(?s)\\(?:x(?P<hex>\w\w)|(?P<octal>[0-3]?[0-7]{1,2})"
    rb"|(?P<code>u\{\w{1,6}\}|u\w{4}|U\w{8})|(?P<other>.))"
)
_NAMED = {bytes([n]): bytes([v]) for n, v in zip(b"abefnrtv", b"\a\b\x1b\f\n\r\t\v", strict=True)}
_INTEGER = re.compile(
    rb"(?i)(0x[\da-f]{1,16}|0b[01]{1,64}|0o?[01]?[0-7]{1,21}|0|[1-9]\d{0,18})(?:[uil]\w*)?"
)
_JOINS_STRINGS = re.compile(rb"[\s\\]*+\+?\s*")
_JOINS_BYTES = re.compile(rb"\s*,\s*(?:(?://|#).*\s+|/\*.*?\*/\s*)*+(?:\(byte\)\s*)?")
_DEFINE = re.compile(rb"#[ \t]*define[ \t]+(\w+)")
_SHORTEST_ARRAY = 3


class Literal(NamedTuple):
    value: bytes | int
    line: int


def literals(code: bytes, language: Language) -> list[Literal]:
    """Strings that are written in pieces come whole, and an array of bytes comes as one string."""
    found: list[Literal] = []
    for run in _runs(code, language):
        values = [value for _, value in run]
        if run[0][0].type in STRINGS or len(run) >= _SHORTEST_ARRAY:
            joined = b"".join(v if isinstance(v, bytes) else bytes([v]) for v in values)
            found.append(Literal(joined, run[0][0].start_point[0] + 1))
        else:
            found += [Literal(value, node.start_point[0] + 1) for node, value in run]
    return found


def single_literals(code: bytes, language: Language) -> list[bytes | int]:
    """Unlike `literals`, it joins none."""
    return [value for run in _runs(code, language) for _, value in run]


def with_macros_as_code(code: bytes) -> bytes:
    """The grammar leaves the body of a `#define` unread."""
    return _DEFINE.sub(rb"\1 =", code)


def constants(code: bytes, language: Language, names: Container[bytes]) -> Iterator[bytes | int]:
    """The literals in the values that the code gives to these names."""
    for node in _nodes(code, language, _DEFINITIONS):
        value = node.child_by_field_name("value") or node.child_by_field_name("right")
        if value and any(word in names for word in _words(code, node, value)):
            written = code[value.start_byte : value.end_byte]
            yield from (literal.value for literal in literals(written, language))


def _words(code: bytes, definition: Node, value: Node) -> list[bytes]:
    return re.findall(rb"\w+", code[definition.start_byte : value.start_byte])


def _runs(code: bytes, language: Language) -> list[list[tuple[Node, bytes | int]]]:
    runs: list[list[tuple[Node, bytes | int]]] = []
    last_joint, last_end = None, 0
    for node in _nodes(code, language, {*STRINGS, *CHARACTERS, *INTEGERS}):
        value = _value(code[node.start_byte : node.end_byte], language)
        if value is None or node.start_byte < last_end:
            continue
        is_byte = value < 256 if isinstance(value, int) else len(value) == 1
        joint = _JOINS_STRINGS if node.type in STRINGS else _JOINS_BYTES if is_byte else None
        if joint and joint is last_joint and joint.fullmatch(code, last_end, node.start_byte):
            runs[-1].append((node, value))
        else:
            runs.append([(node, value)])
        last_joint, last_end = joint, node.end_byte
    return runs


def _nodes(code: bytes, language: Language, types: Container[str]) -> Iterator[Node]:
    """Not by a query, whose time is quadratic in the number of brackets that are left open."""
    stack = [Parser(grammar(language)).parse(code).root_node]
    while stack:
        if (node := stack.pop()).type in types:
            yield node
        stack += reversed(node.named_children)


def _value(written: bytes, language: Language) -> bytes | int | None:
    if not (quoted := _QUOTED.fullmatch(written)):
        number = _INTEGER.fullmatch(written.replace(b"_", b"").replace(b"'", b""))
        return int(re.sub(rb"^0+(?=[0-7]+$)", b"0o", number[1]), 0) if number else None
    prefix, _, quote, body = quoted.groups()
    body = body.replace(b"\r\n", b"\n")
    if b"R" in prefix and language is not Language.PYTHON:
        return body.partition(b"(")[2].rpartition(b")")[0]
    if b"r" in prefix.lower() or quote == b"`":
        return body
    is_text = language in (Language.PYTHON, Language.JAVA) and b"b" not in prefix.lower()
    return _ESCAPE.sub(lambda escape: _unescaped(escape, is_text), body)


def _unescaped(escape: re.Match[bytes], is_text: bool) -> bytes:
    """In text, `\\xe9` is a character. Elsewhere it is a byte."""
    if other := escape["other"]:
        return b"" if other == b"\n" else _NAMED.get(other, other)
    with suppress(ValueError, OverflowError):
        digits = escape["octal"] or escape["hex"] or escape["code"].strip(b"uU{}")
        code = int(digits, 8 if escape["octal"] else 16)
        is_character = is_text or escape["code"]
        return chr(code).encode(errors="surrogatepass") if is_character else bytes([code])
    return escape[0]
