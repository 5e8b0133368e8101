"""Runs a build's commands: their output is passed on as it comes, and a failure is explained."""

import re
import time
from collections import deque
from collections.abc import Callable

from fuzzgate.crashes.text import plain
from fuzzgate.model.errors import FIRST_ERROR, ToolError
from fuzzgate.system import process

BUILD_TIMEOUT_SECONDS = 3 * 3600

_LINES_BEFORE, _LINES_AFTER = 2, 11
_COMPILER_ERROR = r":\d+(?::\d+)?: (?:fatal )?error\b"
_ERROR = re.compile(
    rf"^\S.*{_COMPILER_ERROR}|^\S+: (?:fatal )?error:|^(?:error(?:\[\w+\])?|ERROR|Error):"
    r"|^\[ERROR\]|^CMake Error|: ERROR: |: undefined reference to |: multiple definition of "
    r"|\bld: cannot find |: command not found$|: unbound variable$|\*\*\* No rule to make"
)

Listener = Callable[[str, float], None]
"""Takes new output, which may be none, and the seconds that the command has run."""


def has_compiler_error(log: str) -> bool:
    return bool(re.search(_COMPILER_ERROR, plain(log)))


def run_logged(command: process.Command, what: str, listener: Listener) -> str:
    """Gives the output, or raises `ToolError`."""
    started, first = time.monotonic(), _FirstError()

    def tell(text: str) -> None:
        listener(text, time.monotonic() - started)

    def read(lines: bytes) -> None:
        first.read(text := lines.decode(errors="replace"))
        tell(text)

    done = process.run(
        command, timeout=BUILD_TIMEOUT_SECONDS, on_lines=read, on_tick=lambda _: tell("")
    )
    if done.succeeded:
        return done.log
    if not first.line:
        raise ToolError(f"{what} {done.ending}", done.log)
    excerpt = "\n".join(first.lines)
    raise ToolError(f"{what} {done.ending}: {first.line}", f"{done.log}{FIRST_ERROR}{excerpt}\n")


class _FirstError:
    """Found as the output goes by, because a long log keeps only its start and its end."""

    def __init__(self) -> None:
        self.line = ""
        self.lines: list[str] = []
        self._before: deque[str] = deque(maxlen=_LINES_BEFORE)

    def read(self, text: str) -> None:
        for line in plain(text).splitlines():
            if not self.line and _ERROR.search(line[:1000]):
                self.line, self.lines = line[:500], [*self._before, line]
            elif not self.line:
                self._before.append(line)
            elif len(self.lines) <= len(self._before) + _LINES_AFTER:
                self.lines.append(line)
