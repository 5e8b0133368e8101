"""A first harness in C or C++."""

import posixpath
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from fuzzgate.engines.conventions import text_of
from fuzzgate.engines.starter import Candidate, Draft, Starter, candidates, first, product_files
from fuzzgate.syntax import Function, Parameter
from fuzzgate.system.sources import SourceTree

_CXX_SOURCES = (".cc", ".cpp", ".cxx")
_CXX = (*_CXX_SOURCES, ".hh", ".hpp", ".hxx")
_HEADERS = (".h", ".hh", ".hpp", ".hxx")
_SUFFIXES = (".c", ".h", *_CXX)

_ENTRY = "int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {{\n{}\n  return 0;\n}}\n"
_PLACEHOLDER = _ENTRY.format("  volatile size_t lines = count_lines(data, size);\n  (void)lines;")
_BEFORE_PLACEHOLDER = """\
// A starter harness. Call your own code in place of `count_lines`, and add its source files to
// the target's `build` in fuzz/targets.yml.
#include <stddef.h>
#include <stdint.h>

static size_t count_lines(const uint8_t *data, size_t size) {
  size_t lines = 0;
  for (size_t i = 0; i < size; i++) {
    if (data[i] == '\\n') lines++;
  }
  return lines;
}

"""
_BYTES = re.compile(r"(?:(?:unsigned |signed )?char|(?:std::)?u?int8_t|void)\*")
_NUMBER = re.compile(r"(?:(?:std::)?s?size_t|unsigned|int|long|bool|u?int\d+_t| )+")
_LENGTH = re.compile(r"n|.*(?:len|size|sz|count|bytes).*|", re.IGNORECASE)
_CONTAINERS = {
    "string": "std::string input(data, data + size);",
    "string_view": "std::string input(data, data + size);",
    "vector<uint8_t>": "std::vector<uint8_t> input(data, data + size);",
    "vector<unsigned char>": "std::vector<unsigned char> input(data, data + size);",
    "vector<char>": "std::vector<char> input(data, data + size);",
}
_RELEASES = (
    r"\b(\w*(?:free|delete|destroy|release|close|cleanup)\w*)\s*\((?:\s*(?:const|struct))*\s*"
)


@dataclass
class _Call:
    before: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)


def draft(tree: SourceTree) -> Draft:
    headers = {file: text_of(tree, file) for file in product_files(tree, _HEADERS)}
    if drafted := first(_calling(found, headers) for found in candidates(tree, _SUFFIXES)):
        return drafted
    if sum(f.endswith(_CXX) for f in tree.files) > sum(f.endswith(".c") for f in tree.files):
        return Draft({"fuzz/starter.cc": f'{_BEFORE_PLACEHOLDER}extern "C" {_PLACEHOLDER}'})
    return Draft({"fuzz/starter.c": _BEFORE_PLACEHOLDER + _PLACEHOLDER})


def _calling(candidate: Candidate, headers: dict[str, str]) -> Draft | None:
    function = candidate.function
    if not function.parameters or not _is_input(function.parameters[0]):
        return None
    header = _header_of(candidate, headers)
    if header is None or not _is_free(function, headers[header]):
        return None
    call, declarations = _arguments(function.parameters, headers[header]), headers[header]
    callee = "::".join(function.path)
    if call is None or not (body := _body(function, callee, call, declarations)):
        return None
    is_cxx = candidate.file.endswith(_CXX) or header.endswith(_CXX) or "std::" in declarations
    is_cxx |= "::" in callee
    includes = ["stddef.h", "stdint.h", "stdlib.h", "string.h"]
    if is_cxx:
        includes += ["exception", "string", "vector"]
        handler = ["} catch (const std::exception &) {", "  // It rejected the input.", "}"]
        body = ["try {", *(f"  {line}" for line in body), *handler]
    lines = [
        f"// Fuzzes {callee}.",
        *(f"#include <{name}>" for name in includes),
        f'\n#include "{posixpath.relpath(header, "fuzz")}"\n',
        'extern "C" ' * is_cxx
        + _ENTRY.format(textwrap.indent("\n".join([*call.before, *body, *call.after]), "  ")),
    ]
    return Draft({f"fuzz/starter.{'cc' if is_cxx else 'c'}": "\n".join(lines)}, callee)


def _header_of(candidate: Candidate, headers: dict[str, str]) -> str | None:
    """The one that declares it for other files."""
    if candidate.file in headers:
        # What is neither `static` nor `inline` there hides behind a macro such as X_IMPLEMENTATION.
        is_whole = re.search(r"\b(?:static|inline)\b", candidate.function.text)
        return candidate.file if is_whole else None
    if re.search(r"\bstatic\b", candidate.function.text):
        return None
    declared = re.compile(rf"(?m)^[ \t]*\w[^;(#\n]*(?:\([^()]*\))?[\s*&]{candidate.name}\s*\(")
    stem = PurePosixPath(candidate.file).stem
    found = (
        file for file, text in headers.items() if candidate.name in text and declared.search(text)
    )
    return min(found, key=lambda file: PurePosixPath(file).stem != stem, default=None)


def _is_free(function: Function, header: str) -> bool:
    """Not a method, a template, or in a namespace without a name."""
    blocks = [block.text for block in function.blocks()]
    is_visible = all(re.search(r'\bnamespace \w|extern ?"C"', text) for text in blocks)
    owners = all(re.search(rf"\bnamespace [\w:]*\b{owner}\b", header) for owner in function.owners)
    return is_visible and owners and "template" not in function.text


def _plain(parameter: Parameter) -> str:
    return re.sub(r"\b(?:const|restrict|__restrict)\b ?|std::|&", "", parameter.type).strip()


def _is_input(parameter: Parameter) -> bool:
    return bool(_BYTES.fullmatch(_plain(parameter))) or _plain(parameter) in _CONTAINERS


def _is_length(parameters: Sequence[Parameter]) -> bool:
    return any(_NUMBER.fullmatch(_plain(p)) and _LENGTH.fullmatch(p.name) for p in parameters[:1])


def _arguments(parameters: Sequence[Parameter], header: str) -> _Call | None:
    """The input, then a value for each other parameter. None if one cannot be made safely."""
    input, *rest = parameters
    call = _Call()
    if _plain(input) in _CONTAINERS:
        call = _Call([_CONTAINERS[_plain(input)]], ["input"])
    elif _is_length(rest) and "const" in input.type:
        call.arguments = [f"({_spaced(input.type)})data", "size"]
        del rest[0]
    elif _plain(input) == "char*" and not _is_length(rest):
        copy = ["char *text = (char *)calloc(size + 1, 1);", "memcpy(text, data, size);"]
        call = _Call(copy, ["text"], ["free(text);"])
    else:
        return None
    while rest:
        parameter, name = rest[0], f"argument{len(call.arguments) + 1}"
        type = _plain(rest.pop(0))
        if _NUMBER.fullmatch(type):
            call.arguments.append("0")
        elif "const" in parameter.type or not type.endswith("*"):
            return None
        elif _BYTES.fullmatch(type) and _is_length(rest):
            call.before.append(f"char {name}[4096];")
            call.arguments += [f"({_spaced(type)}){name}", f"sizeof {name}"]
            del rest[0]
        elif _is_whole(type[:-1], header):
            call.before += [f"{type[:-1]} {name};", f"memset(&{name}, 0, sizeof {name});"]
            call.arguments.append(f"&{name}")
            if release := _release_of(type, header):
                call.after.append(f"{release}(&{name});")
        else:
            return None
    return call


def _is_whole(type: str, header: str) -> bool:
    """Whether the harness can declare one: a number, or a struct whose members it sees."""
    name = re.escape(type.removeprefix("struct "))
    is_number = type in ("int", "long", "size_t", "double", "unsigned", "uint32_t", "uint64_t")
    is_c = not re.search(r"\bnamespace\b|std::", header)
    return is_number or (is_c and bool(re.search(rf"struct {name}\s*{{|}}\s*{name};", header)))


def _body(function: Function, callee: str, call: _Call, header: str) -> list[str]:
    """The call, and the release of what it returns: a leak would be a finding."""
    text = f"{callee}({', '.join(call.arguments)})"
    result = re.search(
        rf"(const )?((?:struct |unsigned )?\w+)\*\)?[\w: ]*\b{function.name}\(", function.text
    )
    if not result or result[1]:
        return [f"{text};"]
    type = f"{result[2]}*"
    release = _release_of(type, header) or ("free" if _BYTES.fullmatch(type) else "")
    scope = callee.removesuffix(function.name) if release != "free" else ""
    declared = "auto *" if scope else _spaced(type)
    return (
        [f"{declared}result = {text};", f"if (result) {scope}{release}(result);"] if release else []
    )


def _release_of(pointer: str, header: str) -> str:
    name = re.escape(pointer.removeprefix("struct ").removesuffix("*"))
    found = re.search(rf"{_RELEASES}{name}\s*\*\s*\w*\s*\)", header, re.IGNORECASE)
    return found[1] if found else ""


def _spaced(pointer: str) -> str:
    return re.sub(r"\*.*", " *", pointer)


STARTER = Starter(_SUFFIXES, draft, _PLACEHOLDER)
