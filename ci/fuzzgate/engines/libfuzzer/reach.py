"""Which source files a libFuzzer program holds, and which of them an input runs.

The program's PC table lists its instrumented edges, and a merge's control file those that each
input covers. Unlike `-print_coverage`, this names no more addresses than the caller asks for.
"""

import os
import re
from array import array
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path

import psutil

from fuzzgate.engines.abilities import Line, Trace
from fuzzgate.engines.libfuzzer.features import FEATURES_PER_EDGE, features_of, inner_merge
from fuzzgate.engines.libfuzzer.program import STARTUP_SECONDS, LibFuzzerProgram
from fuzzgate.engines.symbolizer import Symbolizer
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import Stack
from fuzzgate.system import process, stop
from fuzzgate.system.files import link_numbered
from fuzzgate.system.machine import read_memory

_TABLES = re.compile(rb"INFO: Loaded \d+ PC tables .*")
_RANGE = re.compile(rb"\[0x([0-9a-f]+), ?0x([0-9a-f]+)\)")
_ENTRY_POINT = "LLVMFuzzerTestOneInput"
_LONGEST_BLOCK = 4096
_TRACED_AT_ONCE = 500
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
        self._in_repository = cache(self._path_in_repository)

    def harness_file(self) -> str | None:
        if self._source:
            return self._in_repository(str(self._source))
        functions = (f for edge in self._on_empty_input if edge.is_entry for f in self._at(edge))
        entry = next((frame for frame in functions if frame.function == _ENTRY_POINT), None)
        return self._in_repository(entry.file) if entry else None

    def linked(self) -> Iterator[str]:
        # Whole functions first: they are few, and the rest only adds what is always inlined.
        edges = self._edges if self._on_empty_input else []
        for edge in sorted(edges, key=lambda edge: not edge.is_entry):
            yield from self._files(self._at(edge))

    def executed(self, inputs: Sequence[Path]) -> Iterator[str]:
        covered = self._covered(inputs)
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

    def trace(self, inputs: Sequence[Path], lines: Set[Line]) -> Iterator[Trace]:
        """An edge stands for the first line of its block, so a line is often missed by a few."""
        edges, program = self._edges if self._on_empty_input else [], self._program
        # A batch at a time, since naming the edges must fit before a deadline too.
        lines_of: dict[str, Set[Line]] = {}
        for start in range(0, len(inputs), _TRACED_AT_ONCE):
            batch = inputs[start : start + _TRACED_AT_ONCE]
            for listed in features_of(program, batch, program.target.timeout, whole=True):
                for number in (n for n in map(int, listed.new_edges) if n < len(edges)):
                    if stop.overdue():
                        return
                    if here := self._lines(edges[number]) & lines:
                        first = FEATURES_PER_EDGE * number
                        lines_of |= {str(first + n): here for n in range(FEATURES_PER_EDGE)}
                ran = (lines_of[feature] for feature in lines_of.keys() & listed.features)
                yield listed.outcome.input, set().union(*ran)

    def _lines(self, edge: _Edge) -> set[Line]:
        frames = self._at(edge)
        return {(file, frame.line) for frame in frames if (file := self._in_repository(frame.file))}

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

    def _path_in_repository(self, file: str) -> str | None:
        """What the build generated, such as a parser or an amalgamation, keeps its full path."""
        builder = self._program.builder
        # A standard library's `src/lib.rs` must not pass for the repository's.
        if not file or not (path := builder.root / file).is_file():
            return None
        found = builder.checkout.sources.find(file)
        return (found and found.path) or (file if builder.has_made(path) else None)

    @cached_property
    def _on_empty_input(self) -> list[_Edge]:
        with self._program.builder.as_files([b""]) as empty:
            return self._covered(empty)

    def _covered(self, inputs: Sequence[Path]) -> list[_Edge]:
        program = self._program
        with program.builder.scratch() as scratch:
            merge = _HeldMerge(scratch, inputs, self._edges)
            command = inner_merge(
                program, merge.files, merge.control, program.target.timeout, False
            )
            with program.isolation.around(command) as isolated:
                done = process.run(
                    isolated, timeout=STARTUP_SECONDS, on_lines=merge.read, on_tick=merge.tick
                )
        if merge.covered is None or not merge.edges:
            raise ToolError("the program did not list its edges", done.log)
        self._edges = merge.edges
        return [edge for number, edge in enumerate(self._edges) if number in merge.covered]


class _HeldMerge:
    """Its last input is a pipe that nobody opens, which keeps the program's memory readable."""

    def __init__(self, scratch: Path, inputs: Sequence[Path], edges: list[_Edge]) -> None:
        self.files = [*link_numbered(inputs, scratch / "inputs"), scratch / "pipe"]
        os.mkfifo(self.files[-1])
        self.control = scratch / "control"
        self.edges = edges
        self.covered: set[int] | None = None
        self._inputs = len(inputs)
        self._ranges: list[tuple[int, int]] = []
        self._has_begun = False

    def read(self, lines: bytes) -> None:
        if not self._has_begun and (table := _TABLES.search(lines)):
            self._ranges = [(int(a, 16), int(b, 16)) for a, b in _RANGE.findall(table[0])]
        self._has_begun |= b"MERGE-INNER: " in lines

    def tick(self, pid: int) -> None:
        lists = re.findall(r"(?m)^COV \d+(.*)\n", self.control.read_text())
        if self._has_begun and len(lists) == self._inputs and self.covered is None:
            self.covered = {int(number) for listed in lists for number in listed.split()}
            with suppress(OSError, psutil.Error):
                self.edges = self.edges or _read_table(pid, self._ranges)
            process.kill_group(pid)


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
