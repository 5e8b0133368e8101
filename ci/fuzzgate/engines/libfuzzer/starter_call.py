"""Writes a call of a C or C++ function on a fuzzer's input, where that can be done safely."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from fuzzgate.syntax import Function, Parameter

_BYTES = re.compile(r"(?:(?:unsigned |signed )?char|u?int8_t|void)\*")
_NUMBER = re.compile(r"(?:s?size_t|unsigned|int|long|bool|double|u?int\d+_t| )+")
_LENGTH = re.compile(r"n|.*(?:len|size|sz|count|bytes|num|max|cap).*|", re.IGNORECASE)
_CONTAINER = re.compile(r"string|string_view|vector<(?:uint8_t|(?:unsigned )?char)>")
_RELEASES = "free|delete|destroy|release|close|cleanup|deinit"
_PREPARES = "(?<!de)init"


@dataclass
class Call:
    before: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    has_input: bool = False


def is_input(parameter: Parameter) -> bool:
    return any(kind.fullmatch(_plain(parameter)) for kind in (_BYTES, _CONTAINER))


def declaration(name: str, header: str) -> str:
    """The first one, up to the end of its parameters."""
    pattern = rf"(?m)^[ \t]*\w[^;(#\n]*(?:\([^()]*\))?[\s*&]{name}\s*\([^;{{]*"
    found = re.search(pattern, header) if name in header else None
    return found[0] if found else ""


def call_of(function: Function, header: str) -> Call | None:
    call = Call()
    defaults = declaration(function.name, header).count("=")
    rest = function.parameters[: max(1, len(function.parameters) - defaults)]
    while rest:
        is_next_input = is_input(rest[0]) and not call.has_input
        if not (taken := _pass_input(call, rest) if is_next_input else _pass(call, rest, header)):
            return None
        rest = rest[taken:]
    call.statements = _statements(function, call, header)
    return call if call.has_input and call.statements else None


def _pass_input(call: Call, parameters: Sequence[Parameter]) -> int:
    """Gives the number of parameters that it has served, as `_pass` does."""
    input, type = parameters[0], _plain(parameters[0])
    call.has_input = True
    if _CONTAINER.fullmatch(type):
        call.before.append(f"std::{type.removesuffix('_view')} input(data, data + size);")
        call.arguments.append("input")
        return 1
    if _is_length(parameters[1:]) and "const" in input.type:
        call.arguments += [f"(const {type[:-1]} *)data", "size"]
        return 2
    if type == "char*" and not _is_length(parameters[1:]):
        call.before += ["char *text = (char *)calloc(size + 1, 1);", "memcpy(text, data, size);"]
        call.arguments.append("text")
        call.after.append("free(text);")
        return 1
    return 0


def _pass(call: Call, parameters: Sequence[Parameter], header: str) -> int:
    """A zero, room for a result, or a context that the library has a function to prepare."""
    parameter, type = parameters[0], _plain(parameters[0])
    name, pointee = f"argument{len(call.arguments) + 1}", type.removesuffix("*")
    if _NUMBER.fullmatch(type) and "&" not in parameter.type:
        call.arguments.append("0")
        return 1
    if type == "string" and parameter.type.endswith("&") and "const" not in parameter.type:
        call.before.append(f"std::string {name};")
        call.arguments.append(name)
        return 1
    if "const" in parameter.type or pointee == type:
        return 0
    is_whole = _is_whole(pointee, header)
    if call.has_input and _is_length(parameters[1:]) and (is_whole or _BYTES.fullmatch(type)):
        call.before.append(f"{pointee.replace('void', 'char')} {name}[256];")
        call.arguments += [name, "256"]
        return 2
    prepare = _function_of(_PREPARES, pointee, header)
    if not is_whole or _BYTES.fullmatch(type) or not (prepare or call.has_input):
        return 0
    call.before += [f"{pointee} {name};", f"memset(&{name}, 0, sizeof {name});"]
    call.before += [f"{prepare}(&{name});"] if prepare else []
    call.arguments.append(f"&{name}")
    if release := _function_of(_RELEASES, pointee, header):
        call.after.append(f"{release}(&{name});")
    return 1


def _statements(function: Function, call: Call, header: str) -> list[str]:
    """The call, and the release of what it returns: a leak would be a finding."""
    callee = "::".join(function.path)
    text = f"{callee}({', '.join(call.arguments)})"
    pointer = rf"(const )?((?:struct |unsigned )?\w+)\*\)?[\w: ]*\b{function.name}\("
    if not (result := re.search(pointer, function.text)) or result[1]:
        return [f"{text};"]
    scope = callee.removesuffix(function.name)
    if release := _function_of(_RELEASES, result[2], header):
        release = scope + release
    elif _BYTES.fullmatch(f"{result[2]}*"):
        release = "free"
    else:
        return []
    return [
        f"{'auto' if scope else result[2]} *result = {text};",
        f"if (result) {release}(result);",
    ]


def _plain(parameter: Parameter) -> str:
    return re.sub(r"\b(?:const|restrict|__restrict)\b ?|std::|&", "", parameter.type).strip()


def _is_length(parameters: Sequence[Parameter]) -> bool:
    return any(_NUMBER.fullmatch(_plain(p)) and _LENGTH.fullmatch(p.name) for p in parameters[:1])


def _is_whole(type: str, header: str) -> bool:
    """Whether the harness can declare one: a number, or a C struct whose members it sees."""
    name = re.escape(type.removeprefix("struct "))
    is_c = not re.search(r"\bnamespace\b|std::", header)
    is_struct = is_c and re.search(rf"struct {name}\s*{{|}}\s*{name};", header)
    return bool(_NUMBER.fullmatch(type) or is_struct)


def _function_of(verbs: str, type: str, header: str) -> str:
    """One that has such a verb in its name, and takes only a pointer to the type."""
    name = re.escape(type.removeprefix("struct "))
    pattern = rf"\b(\w*(?:{verbs})\w*)\s*\((?:\s*(?:const|struct))*\s*{name}\s*\*\s*\w*\s*\)"
    return found[1] if (found := re.search(pattern, header, re.IGNORECASE)) else ""
