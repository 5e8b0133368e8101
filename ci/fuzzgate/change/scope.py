"""Which code is the product's own: not a test, a harness, generated or vendored."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from fuzzgate.syntax import Function, Language, Statement
from fuzzgate.system.git import git

_TEST_FOLDER = re.compile(
    r"(?i)(?:^|/)(?:(?:unit_?)?tests?|testdata|__tests__|\.clusterfuzzlite"
    r"|(?:[^/]*[-_])?fuzz(?:ers?|ing|[-_][^/]*)?)/"
)
_VENDORED_FOLDER = re.compile(
    r"(?i)(?:^|/)(?:vendor(?:ed)?|_vendor|third[-_]?party|3rdparty|subprojects|site-packages"
    r"|node_modules)/"
)
_TEST_FILE = re.compile(
    r"(?:tests?[-_].*|.*[-_](?:unit)?tests?|tests?|conftest|.*[a-z\d]Tests?)\.\w+"
)
_GENERATED = re.compile(
    r"\bDO NOT EDIT\b|@generated\b|(?i:\b(?:auto(?:matically)?[- ]?)generated\b)"
)
_HEADER_LINES = 12
_HARNESS = re.compile(
    r"\bLLVMFuzzerTestOneInput\b|\b__AFL_LOOP\b|\bfuzzerTestOneInput\b|@FuzzTest\b|\bfuzz_target!|\batheris\.Setup\("
)
_RUST_TEST = re.compile(r"#\[(?:cfg\(test\)|(?:\w+::)?test\b)")
_RUST_CONDITION = re.compile(r"#\[cfg\(")


def is_test(name: str) -> bool:
    """Or a harness, or the data of either."""
    return bool(_TEST_FOLDER.search(name) or _TEST_FILE.fullmatch(name.rpartition("/")[2]))


def is_vendored(name: str) -> bool:
    return bool(_VENDORED_FOLDER.search(name))


def own_files(root: Path, names: Sequence[str]) -> list[str]:
    """By their paths, and by the attributes that GitHub hides such files with."""
    kept = [name for name in names if not (is_test(name) or is_vendored(name))]
    question = ("check-attr", "-z", "--stdin", "linguist-generated", "linguist-vendored")
    fields = git(root, *question, stdin=os.fsencode("\0".join(kept))).split("\0")
    answers = zip(fields[::3], fields[2::3], strict=False)
    marked = {name for name, value in answers if value in ("set", "true")}
    return [name for name in kept if name not in marked]


def is_own_source(name: str, language: Language, lines: Sequence[str]) -> bool:
    if _GENERATED.search("\n".join(lines[:_HEADER_LINES])):
        return False
    # A C library may keep its entry point for the fuzzer beside the code that it calls.
    may_hold_both = language in (Language.C, Language.CPP) and "fuzz" not in name.lower()
    return may_hold_both or not _HARNESS.search("\n".join(lines))


def is_own_statement(statement: Statement, language: Language, lines: Sequence[str]) -> bool:
    """False inside a fuzzer's entry point, and inside the tests that Rust keeps with the code."""
    for block in (statement, *statement.blocks()):
        if isinstance(block, Function) and block.name.startswith("LLVMFuzzer"):
            return False
        if language is Language.RUST and block.body and _has_attribute(block, _RUST_TEST, lines):
            return False
    return True


def depends_on_options(function: Function, language: Language, lines: Sequence[str]) -> bool:
    """Of a function that is missing from its compiled file: whether `#if` or `cfg` is the cause.

    Otherwise the compiler dropped it as unused, as it may a template or any Rust function.
    """
    around = (function, *function.blocks())
    if language is Language.RUST:
        return any(_has_attribute(block, _RUST_CONDITION, lines) for block in around)
    is_template = any(block.keyword == "template" for block in around)
    return language in (Language.C, Language.CPP) and not is_template


def _has_attribute(item: Statement, pattern: re.Pattern[str], lines: Sequence[str]) -> bool:
    first = item.line - 1
    while first and lines[first - 1].lstrip().startswith(("#[", "//")):
        first -= 1
    return any(pattern.match(line.lstrip()) for line in lines[first : item.line])
