"""Which of the repository's modules a harness imports and calls; see `launcher/reach.py`."""

import ast
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import distributions
from pathlib import Path

from fuzzgate.engines.atheris.tracing import run_traced
from fuzzgate.engines.libfuzzer.program import LibFuzzerProgram
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import SourceFile

_LIBRARY = re.compile(r"(?m) (/.*\.so[.\d]*)$")


class PythonReach:
    def __init__(self, program: LibFuzzerProgram, script: Path) -> None:
        self._program = program
        self._sources = program.builder.checkout.sources
        self._script = script
        self._imported: list[str] = []

    def harness_file(self) -> str | None:
        return next((source.path for source in self._own([str(self._script)])), None)

    def linked(self) -> Iterator[str]:
        """Without the modules that have no function: all their code ran as they were imported."""
        if not self._imported:
            with self._program.builder.as_files([b""]) as empty:
                self._run(empty)
        return (s.path for s in self._own(self._imported) if s.path and _has_function(s))

    def executed(self, inputs: Sequence[Path]) -> Iterator[str]:
        executed, libraries = self._run(inputs)
        yield from (source.path for source in self._own(executed) if source.path)
        if own := next(filter(self._is_own_library, libraries), None):
            raise ToolError(f"Python does not see the calls into {own}")

    def _own(self, files: Iterable[str]) -> Iterator[SourceFile]:
        names = {Path(file).name for file in self._sources.files}
        paths = (self._program.builder.cwd / file for file in files if Path(file).name in names)
        found = (self._sources.find(str(path)) for path in paths if path.is_file())
        # Any two empty `__init__.py` look like copies of each other.
        return (source for source in found if source and source.path and any(source.lines))

    def _is_own_library(self, library: Path) -> bool:
        """Built in the checkout or by `build`, or installed from a folder and not from an index."""
        builder = self._program.builder
        if site := next((p for p in library.parents if p.name.endswith("-packages")), None):
            local = (d for d in distributions(path=[str(site)]) if d.read_text("direct_url.json"))
            return any(site / file == library for found in local for file in found.files or ())
        return any(map(library.is_relative_to, (builder.root, builder.checkout.state)))

    def _run(self, inputs: Sequence[Path]) -> tuple[list[str], set[Path]]:
        """The files that ran, and the native libraries that were loaded."""
        program = self._program
        with program.builder.scratch() as scratch:
            (lists := scratch / "reach").mkdir()
            done = run_traced(program, inputs, scratch)
            if not done.succeeded or not (lists / "maps").exists():
                raise ToolError(f"the harness {done.ending} as it was traced", done.log)
            executed, imported, maps = (
                os.fsdecode((lists / name).read_bytes())
                for name in ("executed", "imported", "maps")
            )
        self._imported = [*dict.fromkeys([*self._imported, *imported.split("\0")])]
        return executed.split("\0"), set(map(Path, _LIBRARY.findall(maps)))


def _has_function(source: SourceFile) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = ast.walk(ast.parse("\n".join(source.lines)))
    except (SyntaxError, ValueError, RecursionError):
        return True
    return any(isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) for n in nodes)
