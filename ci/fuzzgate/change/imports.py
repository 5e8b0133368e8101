"""The modules that Python code may import later: inside a function, or by a name in a string."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

_COMPUTED_IMPORTS = {
    *("import_module", "__import__", "spec_from_file_location", "SourceFileLoader", "find_spec"),
    *("iter_modules", "walk_packages", "resolve_name", "run_module", "run_path", "entry_points"),
    *("import_string", "import_object", "exec"),
}
_DOTTED_NAME = re.compile(r"[\w.:]+")
_INDENTED_IMPORT = re.compile(r"(?m)^[ \t]+(?:from [\w.]+ )?import (?:\([^)]*|[\w., ]+)")


def module_name(file: str) -> str:
    """Its last part."""
    path = PurePosixPath(file)
    return path.parent.name if path.stem == "__init__" else path.stem


def imported_late(code: str) -> set[str]:
    """The names in the imports that wait for a call or a condition."""
    return set(re.findall(r"\w+", " ".join(_INDENTED_IMPORT.findall(code))))


def importable(top: Path, start: Collection[str], files: Collection[str]) -> set[str]:
    """A module counts if its last name is imported anywhere, from whichever package."""
    modules: dict[str, set[str]] = defaultdict(set)
    for file in (file for file in files if file.endswith(".py")):
        modules[module_name(file)].add(file)
    reached = {file for file in start if file.endswith(".py")}
    waiting = list(reached)
    while waiting:
        file = waiting.pop()
        try:
            names = {*_names_in((top / file).read_bytes())}
        except (SyntaxError, ValueError, RecursionError):
            # It may be for a later Python than ours.
            names = _COMPUTED_IMPORTS
        if names & _COMPUTED_IMPORTS:
            return reached.union(*modules.values())
        packages = (str(folder / "__init__.py") for folder in PurePosixPath(file).parents)
        more = {p for p in packages if p in files}.union(*(modules.get(n, ()) for n in names))
        waiting += more - reached
        reached |= more
    return reached


def _names_in(code: bytes) -> Iterator[str]:
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(code)
    for node in ast.walk(tree):
        match node:
            case ast.alias(name=str(name)) | ast.ImportFrom(module=str(name)):
                yield from name.split(".")
            case ast.Constant(value=str(text)) if _DOTTED_NAME.fullmatch(text):
                yield from re.split(r"[.:]", text)
            case ast.Name(id=name) | ast.Attribute(attr=name) if name in _COMPUTED_IMPORTS:
                yield name
