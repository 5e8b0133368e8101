"""Builds the small C libraries that are preloaded into a harness."""

import os
from collections.abc import Mapping
from pathlib import Path

from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError
from fuzzgate.system import machine, process


def compiled_library(builder: Builder, source: Path) -> Path | None:
    """Compiled once in a run. None if there is no compiler."""

    def compile_it() -> Path | None:
        if not (compiler := machine.find_tool("cc") or machine.find_tool("clang")):
            return None
        # In the scratch folder, because `LD_PRELOAD` takes no path with a space.
        library = builder.workspace.scratch / f"{source.stem}.so"
        argv = [compiler, "-O1", "-shared", "-fPIC", "-fno-builtin", str(source), "-ldl"]
        command = process.Command([*argv, "-o", library], library.parent, os.environ)
        done = process.run(command, timeout=600)
        if not done.succeeded:
            raise ToolError(f"{compiler} could not build {source.name}", done.log)
        return library

    return builder.workspace.once(source, compile_it)


def preloading(library: Path, env: Mapping[str, str]) -> dict[str, str]:
    return {**env, "LD_PRELOAD": f"{env.get('LD_PRELOAD', '')} {library}".strip()}
