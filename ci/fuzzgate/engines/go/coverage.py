"""Go's own coverage, of every package of the repository that the test links."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from fuzzgate.engines.abilities import Line
from fuzzgate.engines.builds import harness_of
from fuzzgate.engines.coverage import (
    FileCoverage,
    Function,
    Measurement,
    Meter,
    measurement_of,
    profile,
)
from fuzzgate.engines.go import GoTarget, encoding
from fuzzgate.engines.go.counting import counting_variant, go_output, linked_files
from fuzzgate.engines.go.harness import GoHarness
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError

_BLOCK = re.compile(r"^(.+):(\d+)\.\d+,(\d+)\.\d+ \d+ (\d+)$", re.MULTILINE)
_FUNCTION = re.compile(r"^(.+):(\d+):\t+(\S+)\t", re.MULTILINE)


class GoMeter(Meter):
    def __init__(self, builder: Builder, target: GoTarget) -> None:
        self._target, self._files = target, linked_files(builder, target)
        super().__init__(counting_variant(builder, target, self._files))
        harness = harness_of(self.builder)
        assert isinstance(harness, GoHarness)
        self._harness, self._package = harness, harness.function.package
        if self._package.release < (1, 20):
            raise ToolError("line coverage needs Go 1.20 or later. Install a newer Go.")
        self.first_inputs = [encoding.zeros(harness.function.types)]

    def lines_run(self, inputs: Sequence[Path]) -> set[Line]:
        """Without starting `go`, which takes longer than the inputs do."""
        with self.builder.scratch() as scratch:
            self._profile(inputs, scratch)
            blocks = _BLOCK.findall((scratch / "profile").read_text())
        return {
            (self._files[name], line)
            for name, first, last, count in blocks
            if count != "0" and name in self._files
            for line in range(int(first), int(last) + 1)
        }

    def measure(self, inputs: Sequence[Path]) -> Measurement:
        with self.builder.scratch() as scratch:
            measurement = measurement_of("go tool cover", inputs, self._profile(inputs, scratch))
            blocks = (scratch / "profile").read_text()
            listing = ("tool", "cover", f"-func={scratch}/profile")
            functions = go_output(self.builder, self._target, *listing)
        for name, file in _read(blocks, functions).items():
            if name in self._files:
                measurement.files[str(self.builder.source / self._files[name])] = file
        measurement.harness_files = sorted(self._target.folder(self.builder.root).glob("*_test.go"))
        return measurement

    def _profile(self, inputs: Sequence[Path], scratch: Path) -> list[Path]:
        """Writes `scratch/profile`, and gives the inputs that pass."""
        harness, package = self._harness, self._package
        (scratch / "profile").touch()
        with self.builder.scratch() as counters:
            # Each process adds its counters to the folder, and writes the profile of them all.
            ours = [f"-test.gocoverdir={counters}", f"-test.coverprofile={scratch}/profile"]
            harness.function.package = replace(package, run_flags=[*package.run_flags, *ours])
            return profile(harness, inputs, self.timeout)


def _read(blocks: str, functions: str) -> dict[str, FileCoverage]:
    files: dict[str, FileCoverage] = {}
    for name, first, last, count in _BLOCK.findall(blocks):
        hits = files.setdefault(name, FileCoverage()).hits
        for line in range(int(first), int(last) + 1):
            hits[line] = max(hits[line], int(count))
    starts: dict[str, list[tuple[int, str]]] = {name: [] for name in files}
    for name, line, function in _FUNCTION.findall(functions):
        starts.get(name, []).append((int(line), function))
    # Go says only where a function starts, so each is taken to last until the next.
    for name, file in files.items():
        for (first, function), (end, _) in pairwise([*starts[name], (max(file.hits) + 1, "")]):
            entry = next((file.hits[line] for line in range(first, end) if line in file.hits), 0)
            file.functions.append(Function(function, first, end - 1, entry))
    return files
