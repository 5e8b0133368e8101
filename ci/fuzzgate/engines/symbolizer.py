"""Names the raw frames in sanitizer logs, with one llvm-symbolizer and each address once."""

import os
import re
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress

from fuzzgate.engines.workspace import Workspace
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import Frame, Stack
from fuzzgate.system.machine import find_tool

# ThreadSanitizer writes `<null> <null>` where the others write the address.
_RAW_FRAME = re.compile(
    r"^(?P<number> *#\d+) (?:(?P<pc>0x[0-9a-f]+) |<null> <null>) "
    r"\((?P<module>[^\n\"]+)\+0x(?P<offset>[0-9a-f]+)\).*$",
    re.MULTILINE,
)


class Symbolizer:
    def __init__(self, program: str, as_checked_out: Callable[[str], str] = str) -> None:
        self._as_checked_out = as_checked_out
        self._program = program
        self._process: subprocess.Popen[str] | None = None
        self._known: dict[tuple[str, int], Stack] = {}
        self._lock = threading.Lock()

    @classmethod
    def of(cls, workspace: "Workspace") -> "Symbolizer":
        def make() -> Symbolizer:
            program = os.environ.get("ASAN_SYMBOLIZER_PATH") or find_tool("llvm-symbolizer")
            if program is None:
                raise ToolError("llvm-symbolizer is missing. Install it: `apt-get install llvm`.")
            symbolizer = cls(program, workspace.as_checked_out)
            workspace.at_end(symbolizer.close)
            return symbolizer

        return workspace.once("symbolizer", make)

    def symbolize(self, log: str) -> str:
        return self._as_checked_out(_RAW_FRAME.sub(self._named, log))

    def frames_at(self, module: str, offset: int) -> Stack:
        """The function at an address, after the ones inlined there."""
        with self._lock:
            if (module, offset) not in self._known:
                self._known[module, offset] = self._ask(module, offset)
            return self._known[module, offset]

    def close(self) -> None:
        if self._process:
            self._process.kill()
            with suppress(OSError):
                self._process.communicate()
            self._process = None

    def _named(self, raw: re.Match[str]) -> str:
        start = f"{raw['number']} {raw['pc']} in" if raw["pc"] else raw["number"]
        place = f"({raw['module']}+0x{raw['offset']})"
        lines = []
        for frame in self.frames_at(raw["module"], int(raw["offset"], 16)):
            source = f"{frame.file}:{frame.line}" if frame.file else ""
            where = (source or place) if raw["pc"] else f"{source or '<null>'} {place}"
            lines.append(f"{start} {frame.function} {where}")
        return "\n".join(lines) or raw[0]

    def _ask(self, module: str, offset: int) -> Stack:
        try:
            self._process = self._process or subprocess.Popen(
                [self._program, "--inlines", "--demangle"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={**os.environ, "DEBUGINFOD_URLS": "", "LLVM_SYMBOLIZER_OPTS": ""},
                errors="replace",
                start_new_session=True,
            )
            assert self._process.stdin and self._process.stdout
            print(f'CODE "{module}" {offset:#x}', file=self._process.stdin, flush=True)
            frames = []
            while function := self._process.stdout.readline().rstrip("\n"):
                place = self._as_checked_out(self._process.stdout.readline())
                file, line, _ = place.rsplit(":", 2)
                # Code merged from two lines has a source file but line 0.
                is_source = int(line) or file.startswith("/")
                frames.append(Frame(function, file if is_source else "", int(line), module))
        except (OSError, ValueError) as error:
            self.close()
            raise ToolError(f"{self._program} failed on {module}: {error}") from error
        return tuple(frame for frame in frames if frame.function != "??")
