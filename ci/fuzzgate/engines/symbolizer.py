"""Names the raw frames in sanitizer logs, each address once."""

import os
import re
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from fuzzgate.engines.llvm import clang_version, matching_tool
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
    """Keeps an llvm-symbolizer running for each release of clang. `program` serves the rest."""

    def __init__(self, program: str, as_checked_out: Callable[[str], str] = str) -> None:
        self._as_checked_out = as_checked_out
        self._program = program
        self._programs: dict[str, str] = {}
        self._processes: dict[str, subprocess.Popen[str]] = {}
        self._known: dict[tuple[str, int], Stack] = {}
        self._lock = threading.Lock()

    @classmethod
    def of(cls, workspace: Workspace) -> "Symbolizer":
        def make() -> Symbolizer:
            program = os.environ.get("ASAN_SYMBOLIZER_PATH") or find_tool("llvm-symbolizer")
            if program is None:
                raise ToolError("llvm-symbolizer is missing. Install it: `apt-get install llvm`.")
            symbolizer = cls(program, workspace.as_checked_out)
            workspace.at_end(symbolizer.close)
            return symbolizer

        return workspace.once("symbolizer", make)

    def symbolize(self, log: str, runtime: re.Pattern[str] | None = None) -> str:
        """Frames in a module that `runtime` matches keep the module, in place of a source line."""
        return self._as_checked_out(_RAW_FRAME.sub(lambda raw: self._named(raw, runtime), log))

    def frames_at(self, module: str, offset: int) -> Stack:
        """The function at an address, after the ones inlined there."""
        # The table of edges has no address for a block that was optimized away, and the
        # symbolizer would only echo such a question, and never end its answer.
        if offset < 0:
            return ()
        with self._lock:
            if (module, offset) not in self._known:
                self._known[module, offset] = self._ask(module, offset)
            return self._known[module, offset]

    def close(self) -> None:
        while self._processes:
            _, running = self._processes.popitem()
            running.kill()
            with suppress(OSError):
                running.communicate()

    def _named(self, raw: re.Match[str], runtime: re.Pattern[str] | None) -> str:
        start = f"{raw['number']} {raw['pc']} in" if raw["pc"] else raw["number"]
        place = f"({raw['module']}+0x{raw['offset']})"
        is_runtime = runtime and runtime.search(raw["module"])
        lines = []
        for frame in self.frames_at(raw["module"], int(raw["offset"], 16)):
            source = f"{frame.file}:{frame.line}" if frame.file and not is_runtime else ""
            source += f":{frame.call_column}" if source and frame.call_column else ""
            where = (source or place) if raw["pc"] else f"{source or '<null>'} {place}"
            lines.append(f"{start} {frame.function} {where}")
        return "\n".join(lines) or raw[0]

    def _program_for(self, module: str) -> str:
        if module not in self._programs:
            is_chosen = bool(os.environ.get("ASAN_SYMBOLIZER_PATH"))
            own = (
                None if is_chosen else matching_tool("llvm-symbolizer", clang_version(Path(module)))
            )
            # One program often has two names, and each start takes as long as a replay.
            is_same = own and Path(own).resolve() == Path(self._program).resolve()
            self._programs[module] = own if own and not is_same else self._program
        return self._programs[module]

    def _ask(self, module: str, offset: int) -> Stack:
        program = self._program_for(module)
        try:
            running = self._processes[program] = self._processes.get(program) or subprocess.Popen(
                [program, "--inlines", "--demangle"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={**os.environ, "DEBUGINFOD_URLS": "", "LLVM_SYMBOLIZER_OPTS": ""},
                errors="replace",
                start_new_session=True,
            )
            assert running.stdin and running.stdout
            print(f'CODE "{module}" {offset:#x}', file=running.stdin, flush=True)
            frames = []
            while function := running.stdout.readline().rstrip("\n"):
                place = self._as_checked_out(running.stdout.readline())
                file, line, column = place.rsplit(":", 2)
                # Code merged from two lines has a source file but line 0.
                is_source = int(line) or file.startswith("/")
                file = file if is_source else ""
                frames.append(Frame(function, file, int(line), module, call_column=int(column)))
        except (OSError, ValueError) as error:
            self.close()
            raise ToolError(f"{program} failed on {module}: {error}") from error
        return tuple(frame for frame in frames if frame.function != "??")
