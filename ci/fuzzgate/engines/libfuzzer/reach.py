"""Which source files a libFuzzer program holds, and which of them an input runs.

The program's PC table lists its instrumented edges, and a merge's control file those that each
input covers. Unlike `-print_coverage`, this names no more addresses than the caller asks for.
"""

import os
import re
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import psutil

from fuzzgate.engines.libfuzzer import flags
from fuzzgate.engines.libfuzzer.program import STARTUP_SECONDS, LibFuzzerProgram
from fuzzgate.engines.symbolizer import Symbolizer
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import Stack
from fuzzgate.system import process
from fuzzgate.system.files import link_numbered
from fuzzgate.system.machine import read_memory

_TABLES = re.compile(rb"INFO: Loaded \d+ PC tables .*")
_RANGE = re.compile(rb"\[0x([0-9a-f]+), ?0x([0-9a-f]+)\)")
_ENTRY_POINT = "LLVMFuzzerTestOneInput"
_LONGEST_BLOCK = 4096
_FIXED_ADDRESSES = b"\2\0"
"""An ELF file's type, if it is not position-independent."""


@dataclass(frozen=True)
class _Edge:
    module: str
    offset: int
    is_entry: bool


class NativeReach:
    def __init__(
        self, program: LibFuzzerProgram, symbolizer: Symbolizer, source: Path | None
    ) -> None:
        self._program = program
        self._symbolizer = symbolizer
        self._source = source
        self._edges: list[_Edge] = []

    def harness_file(self) -> str | None:
        if self._source:
            return self._in_repository(str(self._source))
        functions = (frame for edge in self._table() if edge.is_entry for frame in self._at(edge))
        entry = next((frame for frame in functions if frame.function == _ENTRY_POINT), None)
        return self._in_repository(entry.file) if entry else None

    def linked(self) -> Iterator[str]:
        # Whole functions first: they are few, and the rest only adds what is always inlined.
        for edge in sorted(self._table(), key=lambda edge: not edge.is_entry):
            yield from self._files(self._at(edge))

    def executed(self, inputs: Sequence[Path]) -> Iterator[str]:
        numbers = self._run(inputs)
        covered = [self._edges[number] for number in sorted(numbers)]
        for edge in covered:
            yield from self._files(self._at(edge))
        # An inlined function with no branch has no edge, and lies inside its caller's blocks.
        for edge in covered:
            for offset in range(edge.offset, self._block_ends.get(edge, 0), 2):
                frames = self._symbolizer.frames_at(edge.module, offset)
                if frames and frames[-1].function != self._outermost(edge):
                    break
                unguarded = (f for f in frames if (f.function, f.file) not in self._guarded)
                yield from self._files(tuple(unguarded))

    @cached_property
    def _block_ends(self) -> dict[_Edge, int]:
        ordered = sorted(self._edges, key=lambda edge: (edge.module, edge.offset))
        ends = {edge: edge.offset + _LONGEST_BLOCK for edge in ordered}
        return ends | {
            edge: min(ends[edge], after.offset)
            for edge, after in pairwise(ordered)
            if edge.module == after.module
        }

    @cached_property
    def _guarded(self) -> set[tuple[str, str]]:
        """The functions with edges of their own, which alone say whether they ran."""
        return {(frame.function, frame.file) for edge in self._edges for frame in self._at(edge)}

    def _outermost(self, edge: _Edge) -> str:
        return frames[-1].function if (frames := self._at(edge)) else ""

    def _at(self, edge: _Edge) -> Stack:
        return self._symbolizer.frames_at(edge.module, edge.offset)

    def _files(self, frames: Stack) -> Iterator[str]:
        return filter(None, (self._in_repository(frame.file) for frame in frames))

    def _in_repository(self, file: str) -> str | None:
        """What the build generated, such as a parser or an amalgamation, keeps its full path."""
        builder = self._program.builder
        # A standard library's `src/lib.rs` must not pass for the repository's.
        if not file or not (path := builder.root / file).is_file():
            return None
        found = builder.checkout.sources.find(file)
        return (found and found.path) or (file if builder.has_made(path) else None)

    def _table(self) -> list[_Edge]:
        if not self._edges:
            self._run([])
        return self._edges

    def _run(self, inputs: Sequence[Path]) -> set[int]:
        """The covered edges. A pipe as the last input holds the program while we read its table."""
        program, ranges, held = self._program, list[tuple[int, int]](), list[int]()
        with program.builder.scratch() as scratch:
            files = [*link_numbered(inputs, scratch / "inputs"), pipe := scratch / "pipe"]
            os.mkfifo(pipe)
            control = scratch / "control"
            control.write_text("".join(f"{line}\n" for line in (len(files), 0, *files)))

            def read(lines: bytes) -> None:
                if not ranges and (table := _TABLES.search(lines)):
                    ranges.extend((int(a, 16), int(b, 16)) for a, b in _RANGE.findall(table[0]))

            def tick(pid: int) -> None:
                with suppress(OSError):
                    # This fails until the program has the pipe open.
                    held.append(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK))
                    try:
                        self._edges = self._edges or _read_table(pid, ranges)
                    finally:
                        process.kill_group(pid)
                        os.close(held[0])

            arguments = [
                *flags.for_replay(program.flags),
                *program.memory_flags(),
                f"-timeout={program.target.timeout}",
                f"-artifact_prefix={scratch}/",
                f"-merge_control_file={control}",
                "-merge_inner=1",
            ]
            command = program.command(arguments, scratch)
            with program.isolation.around(command) as isolated:
                done = process.run(isolated, timeout=STARTUP_SECONDS, on_lines=read, on_tick=tick)
            lists = re.findall(r"(?m)^COV \d+(.*)", control.read_text())
        if not held or not self._edges or len(lists) < len(inputs):
            raise ToolError("the program did not list its edges", done.log)
        covered = {int(number) for listed in lists for number in listed.split()}
        return {number for number in covered if number < len(self._edges)}


def _read_table(pid: int, ranges: Sequence[tuple[int, int]]) -> list[_Edge]:
    edges = []
    maps = psutil.Process(pid).memory_maps(grouped=False)
    starts = sorted((int(mapped.addr.partition("-")[0], 16), mapped.path) for mapped in maps)
    for start, end in ranges:
        module = [path for low, path in starts if low <= start][-1]
        base = next(low for low, path in starts if path == module)
        if read_memory(pid, base + 16, base + 18) == _FIXED_ADDRESSES:
            base = 0
        words = array("Q", read_memory(pid, start, end))
        pairs = zip(words[::2], words[1::2], strict=True)
        edges += [_Edge(module, pc - base, bool(kind & 1)) for pc, kind in pairs]
    return edges
