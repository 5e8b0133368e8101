"""The languages that can be read, and what hides their structure from a grammar."""

import re
from enum import StrEnum
from functools import cache
from importlib import import_module
from pathlib import PurePosixPath

import tree_sitter


class Language(StrEnum):
    C = "c"
    CPP = "cpp"
    GO = "go"
    JAVA = "java"
    PYTHON = "python"
    RUST = "rust"


_SUFFIXES = {
    **dict.fromkeys([".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx", ".inl"], Language.CPP),
    ".c": Language.C,
    ".go": Language.GO,
    ".java": Language.JAVA,
    ".py": Language.PYTHON,
    ".rs": Language.RUST,
}
_BLANK = b" " * 10 + b"\n" + b" " * 245
# Literals are matched only so that nothing inside them is.
_PREPROCESSED = re.compile(
    rb"""//[^\n]*|/\*.*?(?:\*/|\Z)|R"(\w*)\(.*?(?:\)\1"|\Z)|"(?:\\.|[^"\\\n])*+"|'\\?.'|[{}]"""
    rb"|^[ \t]*#[ \t]*(?P<directive>\w*)(?:\\\n|/\*.*?(?:\*/|\Z)|//[^\n]*"
    rb"""|"(?:\\.|[^"\\\n])*+"|[^\n])*+""",
    re.DOTALL | re.MULTILINE,
)
_EXPORTED_CLASS = re.compile(rb"\b((?:class|struct) )(\w+)(?= (?!final)\w+\s*(?:final|:[^:]|\{))")
_OLD_STYLE_HEADER = re.compile(
    rb"^(\w[^;{}()\n]*+\([\w,\s]++\))((?:\s*+\w[^;{}=]{0,200}+;){1,40}+)(?=\s*\{)", re.MULTILINE
)


def language_of(path: str) -> Language | None:
    return _SUFFIXES.get(PurePosixPath(path).suffix)


@cache
def grammar(language: Language) -> tree_sitter.Language:
    return tree_sitter.Language(import_module(f"tree_sitter_{language}").language())


def without_macros(code: bytes, language: Language) -> bytes:
    """The code as the grammar should see it. Every byte keeps its place."""
    if language is Language.RUST:
        # A macro's arguments are only tokens to the grammar, but this one's are the harness.
        return code.replace(b"fuzz_target!", b"fuzz_target_")
    if language not in (Language.C, Language.CPP):
        return code
    code = _without_directives(code)
    obstacle = _EXPORTED_CLASS if language is Language.CPP else _OLD_STYLE_HEADER
    return obstacle.sub(lambda found: found[1] + found[2].translate(_BLANK), code)


def _without_directives(code: bytes) -> bytes:
    """Keeps every branch of an `#if`. Each may open the same block, so only the last one does."""
    result = bytearray(code)
    unmatched: list[list[int]] = [[]]  # For the file and each open branch, its braces' offsets.
    for found in _PREPROCESSED.finditer(code):
        directive = found["directive"] or b""
        if found[0].lstrip()[:1] in b"#/":
            result[found.start() : found.end()] = found[0].translate(_BLANK)
        if directive.startswith(b"if"):
            unmatched.append([])
        elif directive.startswith(b"el") and unmatched[1:]:
            while unmatched[-1]:
                result[unmatched[-1].pop()] = ord(";")
        elif directive == b"endif" and unmatched[1:]:
            unmatched[-2:] = [unmatched[-2] + unmatched[-1]]
        elif found[0] == b"}" and unmatched[-1] and code[unmatched[-1][-1]] == ord("{"):
            unmatched[-1].pop()
        elif found[0] in (b"{", b"}"):
            unmatched[-1].append(found.start())
    return bytes(result)
