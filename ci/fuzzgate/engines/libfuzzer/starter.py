"""A first harness in C or C++."""

import posixpath
import re
import textwrap
from pathlib import PurePosixPath

from fuzzgate.engines.conventions import text_of
from fuzzgate.engines.libfuzzer.starter_call import call_of, declaration, is_input
from fuzzgate.engines.starter import Candidate, Draft, Starter, candidates, first, product_files
from fuzzgate.syntax import Function
from fuzzgate.system.sources import SourceTree

_CXX_SOURCES = (".cc", ".cpp", ".cxx")
_CXX = (*_CXX_SOURCES, ".hh", ".hpp", ".hxx")
_HEADERS = (".h", ".hh", ".hpp", ".hxx")
_SUFFIXES = (".c", ".h", *_CXX)

_IMPLEMENTATION = re.compile(r"(?m)^# *if(?:def | defined *\(?)(\w+_IMPL(?:EMENTATION)?)\b")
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


def draft(tree: SourceTree) -> Draft:
    headers = {file: text_of(tree, file) for file in product_files(tree, _HEADERS)}
    if drafted := first(_calling(found, headers) for found in candidates(tree, _SUFFIXES)):
        return drafted
    if sum(f.endswith(_CXX) for f in tree.files) > sum(f.endswith(".c") for f in tree.files):
        return Draft({"fuzz/starter.cc": f'{_BEFORE_PLACEHOLDER}extern "C" {_PLACEHOLDER}'})
    return Draft({"fuzz/starter.c": _BEFORE_PLACEHOLDER + _PLACEHOLDER})


def _calling(candidate: Candidate, headers: dict[str, str]) -> Draft | None:
    function = candidate.function
    if not any(map(is_input, function.parameters)):
        return None
    header = _header_of(candidate, headers)
    if header is None or not _needs_no_object(function, text := headers[header]):
        return None
    if not (call := call_of(function, text)):
        return None
    callee, statements = "::".join(function.path), call.statements
    is_cxx = candidate.file.endswith(_CXX) or header.endswith(_CXX) or "::" in callee
    includes = ["stddef.h", "stdint.h", "stdlib.h", "string.h"]
    if is_cxx := is_cxx or "std::" in text:
        includes += ["exception", "string", "vector"]
        handler = ["} catch (const std::exception &) {", "  // It rejected the input.", "}"]
        statements = ["try {", *(f"  {line}" for line in statements), *handler]
    body = textwrap.indent("\n".join([*call.before, *statements, *call.after]), "  ")
    # A library in one header holds its code behind such a macro.
    switches = _IMPLEMENTATION.findall(text)[:1] if candidate.file == header else []
    lines = [
        f"// Fuzzes {callee}.",
        *(f"#include <{name}>" for name in includes),
        "",
        *(f"#define {macro}" for macro in switches),
        f'#include "{posixpath.relpath(header, "fuzz")}"\n',
        "// Or the compiler may drop a call whose result is not used.",
        'extern "C" ' * is_cxx + "__attribute__((optnone))",
        _ENTRY.format(body),
    ]
    return Draft({f"fuzz/starter.{'cc' if is_cxx else 'c'}": "\n".join(lines)}, callee)


def _header_of(candidate: Candidate, headers: dict[str, str]) -> str | None:
    """The one that declares it for other files."""
    if candidate.file in headers:
        return candidate.file
    if re.search(r"\bstatic\b", candidate.function.text):
        return None
    found = (file for file, text in headers.items() if declaration(candidate.name, text))
    stem = PurePosixPath(candidate.file).stem
    return min(found, key=lambda file: PurePosixPath(file).stem != stem, default=None)


def _needs_no_object(function: Function, header: str) -> bool:
    """A free function or a static method, that is no template and has a name outside its file."""
    blocks = [block.text for block in function.blocks()]
    is_visible = all(re.search(r'\bnamespace \w|extern ?"C"', text) for text in blocks)
    is_free = all(re.search(rf"\bnamespace [\w:]*\b{owner}\b", header) for owner in function.owners)
    is_static = re.match(r"\s*static\b", declaration(function.name, header))
    return is_visible and bool(is_free or is_static) and "template" not in function.text


STARTER = Starter(_SUFFIXES, draft, _PLACEHOLDER)
