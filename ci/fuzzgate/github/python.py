"""The Python version for the jobs that run a project's targets."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from fuzzgate.model.catalog import Target

DEFAULT_PYTHON = "3.12"
_CANDIDATES = (DEFAULT_PYTHON, "3.13", "3.14", "3.11", "3.15")
"""Those that fuzzgate runs on, the best supported by its engines first."""
# A pattern, because setup.py cannot be read in any other way without running it.
_REQUIREMENT = re.compile(
    r"""(?m)(?:^\s*(?:requires-python|python)|\bpython_requires)\s*=\s*["']?([<>=!~^][^"'\n#]*)"""
)


def python_for(root: Path, targets: Iterable[Target]) -> str:
    """The one that most of the requirements allow; of those, the one in `.python-version`."""
    folders = {root, *(folder for target in targets for folder in _folders_above(root, target))}
    required = [requirement for folder in folders for requirement in _requirements(folder)]
    chosen = re.findall(r"(?m)^(?:cpython-)?(3\.\d+)", _text(root / ".python-version"))[:1]

    def merit(version: str) -> tuple[int, bool]:
        patches = (f"{version}.0", f"{version}.99")
        return sum(any(map(r.contains, patches)) for r in required), version in chosen

    return max(_CANDIDATES, key=merit)


def _folders_above(root: Path, target: Target) -> Iterator[Path]:
    keys = target.model_dump(by_alias=True)
    for path in (root / keys[key] for key in target.path_keys if keys[key]):
        yield from (folder for folder in (path, *path.parents) if folder.is_relative_to(root))


def _requirements(folder: Path) -> Iterator[SpecifierSet]:
    for name in ("pyproject.toml", "setup.cfg", "setup.py"):
        if found := _REQUIREMENT.search(_text(folder / name)):
            # Poetry has `^3.13` and `~3.13`.
            written = re.sub(r"~(\d+\.\d+)[.\d]*", r"==\1.*", found[1].replace("^", ">="))
            with suppress(InvalidSpecifier):
                yield SpecifierSet(written)


def _text(file: Path) -> str:
    return file.read_text("utf-8-sig", errors="replace") if file.is_file() else ""
