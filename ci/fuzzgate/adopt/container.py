"""What to run on a system that is not Linux. Nothing that this imports may need Linux."""

import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fuzzgate.adopt.source import ANY_SOURCE, Source
from fuzzgate.model.errors import UsageError
from fuzzgate.system import git

_SYSTEMS = {"darwin": "macOS", "win32": "Windows"}
_NEED_NO_TOOLCHAIN = {"init", "keygen", "unseal", "matrix", "report", "bot", "ci"}


def refusal(arguments: Sequence[str]) -> UsageError:
    root = Path(git.ask(Path.cwd(), "rev-parse", "--show-toplevel") or Path.cwd())
    inside = f"/src/{git.ask(Path.cwd(), 'rev-parse', '--show-prefix')}"
    steps = [
        ["pip", "install", "-q", _source(root)],
        *([["fuzzgate", "ci", "setup"]] if _NEED_NO_TOOLCHAIN.isdisjoint(arguments[:1]) else []),
        ["fuzzgate", *arguments],
    ]
    script = " && ".join(map(shlex.join, steps))
    docker = ["docker", "run", "--rm", "-it", "-v", f"{root}:/src", "-w", inside]
    return UsageError(
        f"fuzzgate needs Linux, and this is {_SYSTEMS.get(sys.platform, sys.platform)}. "
        "Run it in a container:\n"
        f"  {shlex.join([*docker, 'python:3.12', 'sh', '-c', script])}"
    )


def _source(root: Path) -> str:
    """A container cannot reach one that is elsewhere on this machine."""
    with suppress(UsageError):
        if not (installed := Source.installed(root)).is_local:
            return installed.text
    return ANY_SOURCE
