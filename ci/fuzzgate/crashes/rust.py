"""Rust."""

import re

from fuzzgate.crashes import native, rust_log
from fuzzgate.crashes.runtime import Runtime
from fuzzgate.model.failure import Frame
from fuzzgate.syntax import Function, Language

ENTRY = "fuzz_target"

_CRATE = re.compile(
    r"/registry/src/[^/]+/([\w-]+?)-\d+\.\d|/git/checkouts/([\w.-]+)-[0-9a-f]{16}/"
    r"|(?:^|/)(?:vendor|third[_-]party)/([\w-]+?)(?:-\d+\.[^/]*)?/"
)
_INTERNAL_FUNCTION = re.compile(
    r"<?(?:core|std|alloc|libfuzzer_sys)(?:::|\[)|_?_?rust_|_ZN6fuzzer|<unknown>"
)
_ENTRY = re.compile(
    rf"(?:.*::)?(?:__libfuzzer_sys_run|rust_fuzzer_test_input)(?:::h[0-9a-f]{{16}})?|{ENTRY}"
)
# Rust's older mangling, which a symbolizer may take for C++ and so leave these in.
_ESCAPES = {"$LT$": "<", "$GT$": ">", "$u20$": " ", "$u7b$": "{", "$u7d$": "}", "..": "::"}
_ESCAPE = re.compile(r"\$\w{1,5}\$|\.\.")
_NOISE = re.compile(r"::h[0-9a-f]{16}\b.*| ?\(?\.llvm\..*|\[[0-9a-f]+\]|_?\{+[^{}]*\}+|->")


def function_name(symbol: str) -> str:
    """`<png::Reader<R> as Read>::read::{closure#0}` -> `read`, as it is spelled when inlined."""
    if _ENTRY.fullmatch(symbol):
        return ENTRY
    if "+0x" in symbol:
        return symbol
    symbol = _NOISE.sub("", _ESCAPE.sub(lambda found: _ESCAPES.get(found[0], ""), symbol[:2000]))
    depth, name = 0, ""
    for piece in re.findall(r"[<>(]|\w+", symbol):
        if piece == "(" and depth == 0:
            break  # A C++ function's parameters. Inside angle brackets it begins a tuple.
        depth += (piece == "<") - (piece == ">")
        if depth == 0 and piece != ">":
            name = piece
    return name


def qualified_name(function: Function) -> str:
    """`Type::method` or `function`. A trace spells it so only where it was not inlined."""
    owner = function.parent
    is_method = owner and owner.name and not isinstance(owner, Function)
    return "::".join(function.path[-2:]) if is_method else function.name


def dependency(frame: Frame) -> str:
    found = _CRATE.search(frame.file)
    return found[1] or found[2] or found[3] if found else native.dependency(frame)


def is_internal(frame: Frame) -> bool:
    if frame.module.startswith("rust:") or dependency(frame) == "libfuzzer-sys":
        return True
    if frame.file.endswith(".rs"):
        return bool(rust_log.mark_standard_library(frame) != frame)
    return bool(_INTERNAL_FUNCTION.match(frame.function)) or native.is_internal(frame)


RUNTIME = Runtime(
    readers=(rust_log.read,),
    language=Language.RUST,
    is_internal=is_internal,
    dependency=dependency,
    raises=re.compile(r"(?:\w+::)*(?:(?:panic|unreachable|todo|unimplemented)!|(?:abort|exit)\()"),
    asserts=re.compile(r"(?:debug_)?assert(?:_eq|_ne)?!"),
    function_name=function_name,
    entry=_ENTRY,
    declared_name=qualified_name,
    titles_dependency=True,
)
