"""What the engines' starters share: choosing the function that a first harness should call."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from fuzzgate import syntax
from fuzzgate.engines.conventions import text_of
from fuzzgate.system.sources import SourceTree

T = TypeVar("T")

MOST_FILES = 300
LONGEST_FILE = 2 * 1024 * 1024

_NOT_PRODUCT = re.compile(
    r"(?:^|/)(?:test\w*|examples?|samples|bench\w*|docs|fuzz|scripts)/|(?:^|[/_.-])tests?[_.]"
    r"|(?:^|/)(?:setup|noxfile|conftest|manage|__main__)\.py",
    re.IGNORECASE,
)
_READS = re.compile(r"parse|decode|loads|unmarshal|deseriali|from_?(?:str|bytes|slice)", re.I)
# A fuzzer would hand such a function thousands of paths or commands, on the user's own machine.
_NAMES_A_PLACE = re.compile(r"path|file|fname|dir(?!ect[^o])|folder|cmd|command|host", re.I)
_HAS_EFFECTS = re.compile(
    r"(?:f|p|url|dl)?open\w*|system|exec\w*|spawn\w*|eval|command|check_(?:call|output)|dial\w*"
    r"|unlink|rmdir|rmtree|rename|mkdirs?(?:all)?|chmod|remove(?:all|_file|_dir\w*)|deleteIfExists"
    r"|(?:read|write)_?(?:file|text|to_string)|creat|create_dir\w*|connect|socket|setenv|kill",
    re.IGNORECASE,
)
_USES_THE_SYSTEM = re.compile(
    r"\b(?:subprocess|shutil|requests|Files|exec|http)\.|\bos\.(?:[rR]emove|Create)|\bfs::|\bFile::"
    r"|\bnew (?:File|Process)|\b[io]?fstream\b|(?<![.>\w])remove\("
)


@dataclass(frozen=True)
class Draft:
    """A first harness. The engine's discovery then finds it, as it would any other."""

    files: Mapping[str, str]
    """Their text by path, the harness first."""
    callee: str = ""
    """The repository's function that it calls. Without one, it holds a placeholder."""


@dataclass(frozen=True)
class Starter:
    suffixes: tuple[str, ...]
    """Of the source files that it suits."""
    draft: Callable[[SourceTree], Draft]
    placeholder: str
    """The function that a draft has when it calls nothing real."""

    def is_untouched(self, source: str) -> bool:
        return _without_layout(self.placeholder) in _without_layout(source)


def _without_layout(code: str) -> str:
    return re.sub(r"(?://|# ).*|\s", "", code)


@dataclass(frozen=True)
class Candidate:
    file: str
    source: str
    function: syntax.Function

    @property
    def name(self) -> str:
        return self.function.name


def candidates(tree: SourceTree, suffixes: tuple[str, ...]) -> list[Candidate]:
    """The product's functions that seem safe to call with any input, most promising first."""
    ranked = []
    for file in product_files(tree, suffixes):
        source, language = text_of(tree, file), syntax.language_of(file)
        if language is None or len(source) > LONGEST_FILE:
            continue
        functions = [f for f in syntax.parse(source, language).functions if not f.is_closure]
        for function, reached in _with_callees(functions):
            words = (function.name, *(parameter.name for parameter in function.parameters[:1]))
            is_safe = not any(map(_NAMES_A_PLACE.search, words)) and not any(reached.values())
            if is_safe and function.name.isidentifier():
                rank = bool(_READS.search(function.name)), len(reached), -len(function.name)
                ranked.append((rank, Candidate(file, source, function)))
    return [candidate for _, candidate in sorted(ranked, key=lambda pair: pair[0], reverse=True)]


def product_files(tree: SourceTree, suffixes: tuple[str, ...]) -> list[str]:
    # In Java, `com/example/` is a package's name.
    files = (f for f in tree.files if f.endswith(suffixes))
    own = (f for f in files if not _NOT_PRODUCT.search(re.sub(r"(?:java|com|org)/.*/", "", f)))
    return sorted(own, key=lambda file: (not _READS.search(file), file.count("/")))[:MOST_FILES]


def first(options: Iterable[T | None]) -> T | None:
    return next(filter(None, options), None)


def _with_callees(
    functions: Sequence[syntax.Function],
) -> Iterator[tuple[syntax.Function, dict[str, bool]]]:
    """Each with the names in its file that it leads to, and whether they touch the machine."""
    calls: dict[str, set[str]] = {function.name: set() for function in functions}
    touching = set()
    for function in functions:
        for statement in function.walk():
            calls[function.name].update(name for name, _ in statement.callees)
            if _USES_THE_SYSTEM.search(statement.text):
                touching.add(function.name)
    for name, callees in calls.items():
        if any(map(_HAS_EFFECTS.fullmatch, callees - calls.keys())):
            touching.add(name)
    for function in functions:
        reached, waiting = {function.name}, [function.name]
        while waiting:
            waiting += (new := (calls[waiting.pop()] & calls.keys()) - reached)
            reached |= new
        yield function, {name: name in touching for name in reached}
