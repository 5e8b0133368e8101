"""The files that go into a Python harness: its modules, and the code that installs them."""

import re
from collections.abc import Sequence
from pathlib import Path

from fuzzgate.engines.abilities import Sources
from fuzzgate.engines.atheris import AtherisTarget
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError

_EXTENSION = re.compile(r"(?!.*/(?:lib-dynload|atheris)/).*\.so")
_BUILD_HOOK = re.compile(
    rb"backend-path|build\S*\.hooks\.(?!vcs)|pdm\.build|poetry\.build|cmdclass"
)


def sources_of(builder: Builder, target: AtherisTarget, modules: Sequence[Path]) -> Sources:
    files = [builder.path(target.harness), *modules]
    for name in builder.checkout.sources.files if target.install else ():
        if (file := builder.root / name).name == "setup.py":
            files.append(file)
        elif file.name == "pyproject.toml" and _BUILD_HOOK.search(file.read_bytes()):
            raise ToolError(f"{name} has a build hook, which may read any file")
    # pip compiles what it likes, and an extension does not say what it was made from.
    is_native = target.install or any(_EXTENSION.fullmatch(str(file)) for file in files)
    return Sources(files, [".py"] if is_native else [])
