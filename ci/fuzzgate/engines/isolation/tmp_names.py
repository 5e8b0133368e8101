"""Moves the `/tmp/NAME` that a program spells out into each process's own `$TMPDIR`.

A mount namespace would do that too, but Ubuntu's hosted runners allow none without root.
"""

import mmap
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from fuzzgate.engines.preload import compiled_library
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError

_SOURCE = Path(__file__).with_name("redirect.c")
# A name that goes on with a format or a template is not fixed.
_FIXED_NAME = re.compile(rb"/tmp/(?<![\w./]/tmp/)([\w.+-]{1,200}+)(?<!XXXXXX)(?![%{$])")
_LARGEST_COPY = 1024 * 1024


class TmpNames:
    def __init__(self, builder: Builder, program: Path) -> None:
        self._paths = [path for path in _spelled_in(program) if _may_be_scratch(path)]
        self._library = _compile(builder) if self._paths else None

    def moved_to(self, tmp: Path, env: Mapping[str, str]) -> dict[str, str]:
        if not self._library:
            return dict(env)
        for path in self._paths:
            # It may be data that the build put there.
            with suppress(OSError):
                shutil.copy(path, tmp)
        # AFL++ puts its own variable in the place of the loader's.
        preloads = {"LD_PRELOAD", *({"AFL_PRELOAD"} & set(env))}
        return {
            **env,
            **{name: f"{env.get(name, '')}:{self._library}".lstrip(":") for name in preloads},
            "FUZZGATE_TMP_NAMES": "".join(f"{path.name}/" for path in self._paths),
        }


def _spelled_in(program: Path) -> list[Path]:
    with (
        suppress(OSError, ValueError),
        program.open("rb") as file,
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content,
    ):
        return sorted({Path("/tmp", name.decode()) for name in _FIXED_NAME.findall(content)})
    return []


def _may_be_scratch(path: Path) -> bool:
    """A folder that is there already may well hold the checkout."""
    return not os.path.lexists(path) or (path.is_file() and path.stat().st_size <= _LARGEST_COPY)


def _compile(builder: Builder) -> Path | None:
    try:
        return compiled_library(builder, _SOURCE)
    except ToolError as error:
        raise ToolError(
            f"the harness names a file in /tmp, and {error}, which gives each process its own. "
            "Repair the compiler, or use $TMPDIR in the harness.",
            error.log,
        ) from error
