"""Recognizes the harnesses of fuzzers that fuzzgate has no engine for."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass

from fuzzgate.adopt.actions import Action
from fuzzgate.engines.conventions import text_of
from fuzzgate.system.sources import SourceTree


@dataclass(frozen=True)
class _Fuzzer:
    name: str
    suffixes: tuple[str, ...]
    mark: str
    """Matches in a line of code that only its harnesses have."""
    next_step: str


_C = (".c", ".cc", ".cpp", ".cxx")
_SCRIPTS = (".js", ".cjs", ".mjs", ".ts")
_AS_LIBFUZZER = "Move its body into `LLVMFuzzerTestOneInput`"
_AS_CARGO_FUZZ = "Move its closure into a `fuzz_target!` of cargo-fuzz"
_AS_ATHERIS = "Hand its function to `atheris.Setup`"
_AS_COMMAND = "Make a program that reads one input, and list it with `engine: command`"
_BY_HAND = "List it with `engine: libfuzzer`, and a `build` that links it"

_FUZZERS = (
    _Fuzzer(
        "go-fuzz",
        (".go",),
        r"func Fuzz\w*\(\w+ \[\]byte\) \(?(?:\w+ )?int\b",
        "Call it from a `func FuzzX(f *testing.F)` in a _test.go file",
    ),
    _Fuzzer("honggfuzz", _C, r"\bHF_ITER\(&", _AS_LIBFUZZER),
    _Fuzzer("FuzzTest", _C, r"\bFUZZ_TEST(?:_F)?\(\w+,", _AS_LIBFUZZER),
    _Fuzzer("libprotobuf-mutator", _C, r"\bDEFINE_(?:BINARY_|TEXT_)?PROTO_FUZZER\(", _BY_HAND),
    _Fuzzer("honggfuzz", (".rs",), r"\bhonggfuzz::|extern crate honggfuzz\b", _AS_CARGO_FUZZ),
    _Fuzzer("afl.rs", (".rs",), r"\bafl::|extern crate afl\b", _AS_CARGO_FUZZ),
    _Fuzzer("bolero", (".rs",), r"\bbolero::(?:\{.*)?check\b", _AS_CARGO_FUZZ),
    _Fuzzer("ziggy", (".rs",), r"\bziggy::fuzz!", _AS_CARGO_FUZZ),
    _Fuzzer("fuzzcheck", (".rs",), r"\bfuzzcheck::fuzz_test\(", _AS_CARGO_FUZZ),
    _Fuzzer("test-fuzz", (".rs",), r"#\[(?:test_fuzz::)?test_fuzz\b", _AS_CARGO_FUZZ),
    _Fuzzer("python-afl", (".py",), r"\bafl\.(?:init|loop|start)\(", _AS_ATHERIS),
    _Fuzzer("pythonfuzz", (".py",), r"@PythonFuzz\b", _AS_ATHERIS),
    _Fuzzer(
        "JQF",
        (".java",),
        r"@RunWith\(JQF\.class\)",
        "Call its method from a `fuzzerTestOneInput` of Jazzer",
    ),
    _Fuzzer(
        "Jazzer in Kotlin",
        (".kt",),
        r"\bfun fuzzerTestOneInput\(|@FuzzTest\b",
        "List it with `engine: jazzer`, its `class` and a `build`",
    ),
    _Fuzzer(
        "Jazzer.js",
        _SCRIPTS,
        r"\bexports\.fuzz *=|\bexport (?:async )?(?:function|const) fuzz\b|\b(?:it|test)\.fuzz\(",
        _AS_COMMAND,
    ),
    _Fuzzer("SharpFuzz", (".cs", ".fs"), r"\bFuzzer\.(?:\w+\.)?Run\w*\b", _AS_COMMAND),
    _Fuzzer("Ruzzy", (".rb",), r"\bRuzzy\.fuzz\b", _AS_COMMAND),
    _Fuzzer("PHP-Fuzzer", (".php",), r"\$(?:fuzzer|config)->setTarget\(", _AS_COMMAND),
    _Fuzzer("libFuzzer in Swift", (".swift",), r'@_cdecl\("LLVMFuzzerTestOneInput"', _BY_HAND),
    _Fuzzer("Zig's fuzzer", (".zig",), r"\btesting\.fuzz\(", _AS_COMMAND),
    _Fuzzer("Crowbar", (".ml",), r"\bCrowbar\.\(?add_test\b", "List it with `engine: property`"),
)
_NOT_CODE = re.compile(r"""//|/\*|^\s*(?:\*|#(?![\[]))|["'`]""")


def unsupported(tree: SourceTree, runnable: Container[str]) -> Iterator[Action]:
    for file in tree.files:
        fuzzers = [fuzzer for fuzzer in _FUZZERS if file.endswith(fuzzer.suffixes)]
        text = text_of(tree, file) if fuzzers and file not in runnable else ""
        if fuzzer := next((each for each in fuzzers if _is_used(each, text)), None):
            yield Action(
                "skipped",
                f"{file} is a harness for {fuzzer.name}, which `init` cannot set up. "
                f"{fuzzer.next_step}.",
            )


def _is_used(fuzzer: _Fuzzer, text: str) -> bool:
    """Not where a comment or a string begins earlier in the line."""
    starts = (found.start() for found in re.finditer(fuzzer.mark, text))
    return any(not _NOT_CODE.search(text[text.rfind("\n", 0, at) + 1 : at]) for at in starts)
