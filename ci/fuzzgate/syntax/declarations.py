"""The names and parameters that a block's header declares."""

import re

from tree_sitter import Node

from fuzzgate.syntax.languages import Language
from fuzzgate.syntax.outline import Function, Parameter, Statement

CLOSURES = frozenset(["lambda_expression", "func_literal"])
DECLARATIONS = {
    *("function_declarator", "function_definition", "function_declaration", "function_item"),
    *("method_declaration", "constructor_declaration", "impl_item", "trait_item"),
    *("class_definition", "class_declaration", "enum_declaration", "record_declaration"),
    "interface_declaration",
}
_NAMING_FIELDS = ("declarator", "name", "pattern", "field", "attribute", "function", "macro")
_BINDING_FIELDS = ("left", "name", "pattern", "alias")
# A macro in front of a C++ class or namespace hides it from the grammar, so its words are read.
_C_SCOPE = re.compile(r"\b(?:namespace|class|struct) ((?:\w|::)+)(?: final)?(?:<[^(]*>|:[^(]*)?$")
# The grammars see no function in a macro's arguments, or in a header that a macro writes.
_IN_MACRO = {
    **dict.fromkeys([Language.C, Language.CPP], re.compile(r"(\w+)\(.*\)$")),
    Language.RUST: re.compile(r"\bfn (\w+)|\b(fuzz_target)!"),
}


def declare(header: Statement, node: Node | None, language: Language) -> Statement:
    """The header with its name, as a `Function` if it is one. `node` is what began in it."""
    is_c = language in (Language.C, Language.CPP)
    function = Function(header.tokens, header.parent, header.callees, last_line=header.line)
    header.annotations = function.annotations = _annotations(node) if node else ()
    scope = next((block for block in header.blocks() if block.name), None)
    if node and node.type in CLOSURES:
        function.name, function.is_closure = "lambda", True
    elif is_c and (named := _C_SCOPE.search(header.text[-1000:])):
        *owners, header.name = named[1].split("::")
        header.owners = tuple(owners)
        return header
    elif is_c and isinstance(scope, Function):
        return header  # A macro that takes a block.
    elif node and not node.type.startswith(("function", "method", "constructor")):
        header.name = name_of(node)
        return header
    elif node:
        function.name, function.owners = name_of(node), _owners(node)
    elif language in _IN_MACRO and (named := _IN_MACRO[language].search(header.text[:1000])):
        function.name = named[named.lastindex or 0]
    else:
        return header
    function.parameters = _parameters(node, is_c=language is Language.C) if node else []
    function.variables = [parameter.name for parameter in function.parameters]
    return function


def name_of(node: Node) -> str:
    """The plain name in a declaration, a type or a call: `get` in `*Box<T>::get(int)`."""
    return _text(_innermost(node))


def variables_of(node: Node) -> list[str]:
    """The names that a declaration, an assignment in Python or a pattern binds."""
    if declarators := node.children_by_field_name("declarator"):
        return [name_of(declarator) for declarator in declarators]
    bound = (child for name in _BINDING_FIELDS for child in node.children_by_field_name(name))
    texts = (_text(child) for child in bound if child.type not in ("attribute", "subscript"))
    return [name for text in texts for name in re.findall(r"(?<![:\w])\w++(?![(:])", text)]


def _annotations(node: Node) -> tuple[str, ...]:
    modifiers = (
        part for child in node.children if child.type == "modifiers" for part in child.children
    )
    return tuple(name_of(part) for part in modifiers if part.type.endswith("annotation"))


def _owners(node: Node | None) -> tuple[str, ...]:
    owners = []
    while node:
        if receiver := node.child_by_field_name("receiver"):
            owners += re.findall(r"(\w+)(?:\[.*\])?\)", _text(receiver))
        elif scope := node.child_by_field_name("scope"):
            owners.append(name_of(scope))
        node = _inner(node)
    return tuple(owners)


def _parameters(function: Node, *, is_c: bool) -> list[Parameter]:
    while not (listed := function.child_by_field_name("parameters")):
        if not (inner := _inner(function)):
            return []
        function = inner
    parameters = []
    for node in listed.named_children:
        # Go lists several names before one type.
        for name in node.children_by_field_name("name") or [_innermost(node)]:
            word = _text(name) if name.type == "identifier" else ""
            # Only C wraps a type around its name.
            is_wrapped = node.child_by_field_name("declarator")
            type = _text(node if is_wrapped else node.child_by_field_name("type"))
            type = "".join(type.rsplit(word, 1)) if is_wrapped and word else type
            if is_c and not word and type != "void":
                word, type = type, ""  # K&R C lists only the names.
            if word or type not in ("", "void"):
                parameters.append(Parameter(word, re.sub(r" \B|\B ", "", type)))
    return parameters


def _innermost(node: Node) -> Node:
    while inner := _inner(node):
        node = inner
    return node


def _inner(node: Node) -> Node | None:
    if node.type == "function_declarator" and (stray := node.children[1]).is_error:
        return (stray.children or [stray])[-1]  # In `API size_t f(`, `API` passes for the type.
    if named := next(filter(None, map(node.child_by_field_name, _NAMING_FIELDS)), None):
        return named
    if node.type.endswith(("_declarator", "_pattern", "typed_parameter", "spread_parameter")):
        return next((child for child in node.named_children if "type" not in child.type), None)
    return node.child_by_field_name("type")


def _text(node: Node | None) -> str:
    return " ".join(((node and node.text) or b"").decode(errors="replace").split())
