"""Guesses the command that builds a C or C++ harness, by following its includes and its calls."""

import os
import re
import shlex
from collections import defaultdict
from functools import cached_property
from pathlib import PurePosixPath

from fuzzgate.engines.conventions import nearest_file, text_of
from fuzzgate.syntax import Language, parse
from fuzzgate.system.sources import SourceTree

SOURCES = (".c", ".cc", ".cpp", ".cxx")

_LITERAL = "|".join(rf"{quote}(?:\\.|[^{quote}\\\n])*{quote}" for quote in "\"'")
_NOT_CODE = re.compile(rf"//[^\n]*|/\*.*?(?:\*/|\Z)|{_LITERAL}", re.S)
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]', re.M)
_ENTRY = "LLVMFuzzerTestOneInput"
_MAIN = re.compile(r"^(?:int\s+)?main\s*\(", re.M)
# A function or variable with external linkage, which by custom starts in the first column.
_DEFINITION = re.compile(
    r"^(?<!static\n)(?!(?:static|typedef|using|namespace)\b|extern\s+\w|(?:struct|class) \w+;)"
    r"(?=\w)[^\n;(){}=#]{0,200}?\b(\w+)"
    r"(?:\s*\([^;{}]{0,1000}\)[\w\s]{0,40}\{|(?:\[[^\]\n]{0,80}\])*[ \t]*[=;])",
    re.M,
)
_PRIVATE = re.compile(r"\bstatic\b[^;(=]{0,200}?(\w+)\s*[(=;\[]")
_TESTS = {"test", "tests", "example", "examples", "bench", "benchmarks", "contrib", "tools"}
_LIBRARIES = {"math.h": "-lm", "pthread.h": "-pthread", "zlib.h": "-lz", "dlfcn.h": "-ldl"}


def is_harness(source: str) -> bool:
    functions = parse(source, Language.CPP).functions if _ENTRY in source else []
    return any(function.name == _ENTRY for function in functions)


def _is_extra(file: str) -> bool:
    return not _TESTS.isdisjoint(file.split("/"))


def _code(source: str) -> str:
    return _NOT_CODE.sub(" ", source)


class Linker:
    def __init__(self, tree: SourceTree) -> None:
        # A harness may well need the vendored code in which discovery does not look.
        self._tree = SourceTree(tree.root)

    def build_of(self, harness: str, name: str, runtime: str = "$LIB_FUZZING_ENGINE") -> str:
        sources, flags, libraries = self.needs(harness)
        lines, words = [], []
        is_cxx = not all(source.endswith(".c") for source in sources)
        for number, source in enumerate(sources):
            if is_cxx and source.endswith(".c"):
                words.append(f'"$WORK/{number}.o"')
                lines.append(f"$CC $CFLAGS {shlex.join([*flags, '-c', source])} -o {words[-1]}")
            else:
                words.append(shlex.quote(source))
        compiler = "$CXX $CXXFLAGS -std=gnu++17" if is_cxx else "$CC $CFLAGS"
        link = [compiler, runtime, *map(shlex.quote, flags), *words, *libraries]
        return "\n".join([*lines, f'{" ".join(filter(None, link))} -o "$OUT/{name}"'])

    def needs(self, harness: str) -> tuple[list[str], list[str], list[str]]:
        """Sources to compile, `-I` flags, and libraries."""
        reached, included, flags, libraries = [harness], set(), set(), set()
        for file in reached:
            text = text_of(self._tree, file)
            for written in _INCLUDE.findall(text):
                header, folder = self._header(written, file)
                if folder:
                    flags.add(f"-I{folder}")
                if header:
                    included.add(header)
                    reached += sorted({header, *self._namesake(header)}.difference(reached))
                elif written in _LIBRARIES:
                    libraries.add(_LIBRARIES[written])
            for definers in self._definers_of_names_in(text) if file.endswith(SOURCES) else []:
                # A library needs no test, whatever names they share.
                is_needed = file == harness or _is_extra(file) or not _is_extra(definers[0])
                if is_needed and not any(definer in reached for definer in definers):
                    reached.append(definers[0])
        sources = [file for file in reached if file.endswith(SOURCES) and file not in included]
        return sources, sorted(flags), sorted(libraries)

    def _header(self, written: str, includer: str) -> tuple[str | None, str]:
        """The file that an `#include` names, and the folder that must be searched to find it."""
        beside = os.path.normpath(PurePosixPath(includer).parent / written)
        if beside in self._files:
            return beside, ""
        header = nearest_file(self._tree, [written], includer)
        return header, (header.removesuffix(written).rstrip("/") or ".") if header else ""

    def _namesake(self, header: str) -> list[str]:
        names = [PurePosixPath(header).stem + suffix for suffix in SOURCES]
        source = nearest_file(self._tree, names, header)
        return [source] if source in self._library else []

    def _definers_of_names_in(self, source: str) -> list[list[str]]:
        code = _code(source)
        own = {*_DEFINITION.findall(code), *_PRIVATE.findall(code)}
        names = sorted(set(re.findall(r"[A-Za-z_]\w*", code)) - own)
        return [self._definers[name] for name in names if name in self._definers]

    @cached_property
    def _files(self) -> set[str]:
        return set(self._tree.files)

    @cached_property
    def _library(self) -> dict[str, str]:
        """The code of each source file that is not a program of its own."""
        codes = {f: _code(text_of(self._tree, f)) for f in self._tree.files if f.endswith(SOURCES)}
        return {
            f: code for f, code in codes.items() if not (_MAIN.search(code) or is_harness(code))
        }

    @cached_property
    def _definers(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for file in sorted(self._library, key=_is_extra):
            for name in _DEFINITION.findall(self._library[file]):
                index[name].append(file)
        return index
