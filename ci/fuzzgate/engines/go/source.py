"""What can be read from Go's source files alone."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import PurePosixPath

from fuzzgate.engines.discovery import Discovery
from fuzzgate.syntax import Function, Language, Statement, parse
from fuzzgate.system.sources import SourceTree

_FUZZ_HEADER = re.compile(r"func (Fuzz\w*)\(\w*\*(?:\w+\.)?F,?\)")
_CONSTRAINT = re.compile(r"^//go:build (.*)", re.MULTILINE)
_TAG = re.compile(r"[\w.]+")
_SET_TAGS = re.compile(r"linux|unix|amd64|gc|cgo|go1\.\d+")
_OTHER_PLATFORMS = re.compile(
    r"aix|android|darwin|dragonfly|freebsd|hurd|illumos|ios|js|netbsd|openbsd|plan9|solaris"
    r"|wasip1|windows|zos|386|arm|arm64|loong64|mips(?:64)?(?:le)?|ppc64(?:le)?|riscv64|s390x|wasm"
)
_NEVER_GIVEN = ("ignore", "gccgo", "tinygo", "race", "msan", "asan")
_MOST_TAGS = 8


def fuzz_functions(lines: Sequence[str]) -> list[str]:
    """Those that `go test` would run: `Fuzzy` is not one."""
    if not any("Fuzz" in line for line in lines):
        return []
    headers = (_FUZZ_HEADER.fullmatch(found.text) for found in _declarations(lines))
    return [header[1] for header in headers if header and not header[1][4:5].islower()]


def own_code(source: str, function: str) -> str:
    """The function without its seeds, and the declarations of its file that it leads to."""
    declarations = _declarations(source.split("\n"))
    unused = {found: _declared(found) for found in declarations}
    texts, mentioned = [], {function}
    while used := [found for found, names in unused.items() if names & mentioned]:
        for declaration in used:
            del unused[declaration]
            statements = (declaration, *declaration.walk())
            texts += [s.text for s in statements if not adds_seed(s)]
        mentioned = {word for text in texts for word in re.findall(r"\w+", text)}
    return "\n".join(texts)


def adds_seed(statement: Statement) -> bool:
    receiver = statement.tokens[0].text
    parameters = (p for b in statement.blocks() if isinstance(b, Function) for p in b.parameters)
    return statement.text.startswith(f"{receiver}.Add(") and any(
        name == receiver and written.endswith(".F") for name, written in parameters
    )


def discover(tree: SourceTree) -> list[Discovery]:
    found = list(_harnesses(tree))
    times = Counter(function.lower() for _, function, _ in found)
    discoveries = []
    for path, function, tags in found:
        folders = path.parent.parts if times[function.lower()] > 1 else ()
        name = re.sub(r"[^A-Za-z0-9_]", "_", "_".join([*folders, function]))[-100:]
        keys: dict[str, object] = {"engine": "go"}
        keys |= {"package": f"./{path.parent}"} if path.parent.parts else {}
        keys |= {"func": function} if name != function else {}
        keys |= {"args": [f"-tags={','.join(tags)}"]} if tags else {}
        discoveries.append(Discovery(name, str(path), keys))
    return discoveries


def _declarations(lines: Sequence[str]) -> list[Statement]:
    return [found for found in parse("\n".join(lines), Language.GO).statements if not found.parent]


def _declared(declaration: Statement) -> set[str]:
    if isinstance(declaration, Function):
        return {declaration.name}
    tokens = declaration.tokens[1:] if declaration.keyword in ("var", "const", "type") else []
    if not tokens or tokens[0].text != "(":
        return {token.text for token in tokens[:1]}
    # In a group, each line starts with a name.
    return set({token.line: token.text for token in reversed(tokens)}.values())


def _harnesses(tree: SourceTree) -> Iterator[tuple[PurePosixPath, str, Sequence[str]]]:
    """Each one's file, its name, and the build tags that it needs."""
    files = [PurePosixPath(file) for file in tree.files if file.endswith(("_test.go", "go.mod"))]
    modules = {path.parent for path in files if path.name == "go.mod"}
    for path in files:
        module = next((folder for folder in path.parents if folder in modules), None)
        if module is None or not _is_built(path, module) or not (file := tree.find(str(path))):
            continue
        if (tags := _tags_for("\n".join(file.lines).partition("\npackage ")[0])) is not None:
            yield from ((path, function, tags) for function in fuzz_functions(file.lines))


def _is_built(path: PurePosixPath, module: PurePosixPath) -> bool:
    hidden = any(part.startswith((".", "_")) for part in path.relative_to(module).parts)
    suffixes = path.name.removesuffix("_test.go").split("_")[1:][-2:]
    if suffixes and not _SET_TAGS.fullmatch(suffixes[-1]):
        suffixes = suffixes[-1:]
    elsewhere = any(map(_OTHER_PLATFORMS.fullmatch, suffixes))
    return not hidden and not elsewhere and {"testdata", "vendor"}.isdisjoint(path.parts)


def _tags_for(preamble: str) -> Sequence[str] | None:
    """The fewest tags that make Go build the file on Linux; None if none do."""
    if not (constraint := _CONSTRAINT.search(preamble)):
        return ()
    own = [
        tag
        for tag in dict.fromkeys(_TAG.findall(constraint[1]))
        if not (_SET_TAGS.fullmatch(tag) or _OTHER_PLATFORMS.fullmatch(tag) or tag in _NEVER_GIVEN)
    ][:_MOST_TAGS]
    choices = (tags for count in range(len(own) + 1) for tags in combinations(own, count))
    return next((tags for tags in choices if _holds(constraint[1], tags)), None)


def _holds(constraint: str, tags: Sequence[str]) -> bool:
    def value(flat: re.Match[str]) -> str:
        terms = (term.split("&&") for term in flat[1].replace("!!", "").split("||"))
        return str(int(any(all(factor in ("1", "!0") for factor in term) for term in terms)))

    bits = _TAG.sub(lambda m: str(int(m[0] in tags or bool(_SET_TAGS.fullmatch(m[0])))), constraint)
    text, reduced = f"({''.join(bits.split())})", 1
    while reduced:
        text, reduced = re.subn(r"\(([^()]*)\)", value, text)
    return text == "1"
