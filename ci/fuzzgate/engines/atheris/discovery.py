"""Finds Atheris scripts, and how the code that they import is installed."""

import ast
import re
import shlex
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import PurePosixPath

from fuzzgate.engines.atheris import AtherisTarget
from fuzzgate.engines.conventions import LazyKeys, companions, is_alone, target_names, text_of
from fuzzgate.engines.discovery import Discoverer, Discovery
from fuzzgate.system.sources import SourceTree

_NATIVE_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".pyx")
_BUILDS_EXTENSION = re.compile(
    r"ext[_-]modules|cffi_modules|Extension\(|scikit.build|skbuild|mesonpy|(?i:cython)"
)


def discover(tree: SourceTree) -> list[Discovery]:
    scripts = [f for f in tree.files if f.endswith(".py") and _is_harness(text_of(tree, f))]
    return [
        Discovery(name, file, LazyKeys(partial(_keys, tree, name, file, scripts)))
        for file, name in target_names(scripts).items()
    ]


def _is_harness(source: str) -> bool:
    """By its syntax, because tests and templates hold harnesses as text."""
    if "atheris" not in source or "Setup" not in source:
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # It may be written for a later Python than ours.
        return bool(re.search(r"(?m)^\s*atheris\.Setup\(", source))
    imports = (ast.unparse(n) for n in nodes if isinstance(n, ast.Import | ast.ImportFrom))
    called = (node.func for node in nodes if isinstance(node, ast.Call))
    return any(re.search(r"\batheris\b", line) for line in imports) and any(
        getattr(function, "attr", getattr(function, "id", "")) == "Setup" for function in called
    )


def _keys(tree: SourceTree, name: str, file: str, scripts: Sequence[str]) -> dict[str, object]:
    around = companions(tree, name, file, alone=is_alone(file, scripts))
    return {"harness": file, **_installation(tree, file), **around}


def _installation(tree: SourceTree, file: str) -> dict[str, object]:
    """The nearest project above the script, and the requirements on the way to it."""
    install: list[str] = []
    for folder in PurePosixPath(file).parents:
        pyproject = text_of(tree, f"{folder}/pyproject.toml")
        if text_of(tree, f"{folder}/setup.py") or re.search(
            r"(?m)^\[(project|build-system)\]", pyproject
        ):
            project = {"install": [f"./{folder}" if folder.parts else ".", *install]}
            return {
                **project,
                **({"sanitizers": ["address"]} if _has_extension(tree, folder) else {}),
            }
        install += _requirements(tree, str(folder / "requirements.txt"))
    has_src = any(path.startswith("src/") and path.endswith(".py") for path in tree.files)
    keys = {"install": install, "env": has_src and {"PYTHONPATH": "$SRC/src"}}
    return {key: value for key, value in keys.items() if value}


def _has_extension(tree: SourceTree, project: PurePosixPath) -> bool:
    """A wrong yes only costs speed: the sanitizer then has nothing to watch."""
    settings = (text_of(tree, f"{project}/{name}") for name in ("setup.py", "pyproject.toml"))
    return any(map(_BUILDS_EXTENSION.search, settings)) and any(
        file.endswith(_NATIVE_SOURCES) and PurePosixPath(file).is_relative_to(project)
        for file in tree.files
    )


def _requirements(tree: SourceTree, file: str) -> list[str]:
    """Spelled out where the file pins an Atheris, or has hashes, which pip then wants of all."""
    if file not in tree.files:
        return []
    text = text_of(tree, file)
    if not re.search(r"(?im)^atheris *[=<~]|--hash", text):
        return [f"-r {shlex.quote(file)}"]
    lines = (re.split(r"\s(?:#|--hash|\\$)", line)[0].strip() for line in text.splitlines())
    return [line for line in lines if re.match(r"(?i)(?!atheris(?![\w.-]))\w|-e ", line)]


def covers(name: str, target: AtherisTarget, found: Discovery) -> bool:
    return PurePosixPath(target.harness.removeprefix("$SRC/")) == PurePosixPath(found.file)


DISCOVERER = Discoverer(discover, covers)
