"""Source text without what no program sees."""

import re
from collections.abc import Iterator

import tree_sitter

from fuzzgate.syntax.languages import Language, grammar

_DIRECTIVE = re.compile(rb"//go:embed\b|//\s*#\s*(?:include|cgo|embed)\b|/\*.*#\s*include", re.S)


def without_comments(code: bytes, language: Language) -> bytes:
    """Also without Python's docstrings. A comment that instructs Go's compiler stays."""
    kept, start = [], 0
    for node in _comments(tree_sitter.Parser(grammar(language)).parse(code).root_node, language):
        if not (language is Language.GO and _DIRECTIVE.match(code, *node.byte_range)):
            kept.append(code[start : node.start_byte])
            start = node.end_byte
    return b" ".join([*kept, code[start:]])


def _comments(root: tree_sitter.Node, language: Language) -> Iterator[tree_sitter.Node]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        children = node.named_children
        is_docstring = (
            language is Language.PYTHON
            and node.type == "expression_statement"
            and [child.type for child in children] == ["string"]
        )
        if is_docstring or node.type.endswith("comment"):
            yield node
        else:
            waiting += reversed(children)
