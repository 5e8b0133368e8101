"""Go's own coverage, of every package of the harness's module that the test links."""

import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from fuzzgate.engines.builds import harness_of
from fuzzgate.engines.coverage import (
    FileCoverage,
    Function,
    InputsOf,
    Measurement,
    output_of,
    variant,
)
from fuzzgate.engines.go import GoTarget
from fuzzgate.engines.go.harness import GoHarness
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError

_BLOCK = re.compile(r"^(.+):(\d+)\.\d+,(\d+)\.\d+ [1-9]\d* (\d+)$", re.MULTILINE)
_FUNCTION = re.compile(r"^(.+):(\d+):\t+(\S+)\t", re.MULTILINE)


def measure(builder: Builder, target: GoTarget, inputs_of: InputsOf) -> Measurement:
    folder = target.folder(builder.source)

    def go(*arguments: str) -> str:
        env = builder.environment({"PWD": str(folder)})
        return output_of(builder, ["go", *arguments], cwd=folder, env=env)

    module, _, home = go("list", "-e", "-f", "{{.Module.Path}} {{.Module.Dir}}").partition(" ")
    flags = ["-cover", "-covermode=count", f"-coverpkg={module}/..."]
    built = variant(builder, args=[*flags, *target.args])
    harness, inputs = harness_of(built), inputs_of(built)
    assert isinstance(harness, GoHarness)
    package = harness.function.package
    if package.release < (1, 20):
        raise ToolError("line coverage needs Go 1.20 or later. Install a newer Go.")
    measurement = Measurement("go tool cover")
    with built.scratch() as scratch:
        # Each process adds its counters to the folder, and writes the profile of them all.
        counters, profile = scratch / "counters", scratch / "profile"
        ours = [f"-test.gocoverdir={counters}", f"-test.coverprofile={profile}"]
        harness.function.package = replace(package, run_flags=[*package.run_flags, *ours])
        measurement.profile(harness, inputs, target.timeout, counters)
        blocks, functions = profile.read_text(), go("tool", "cover", f"-func={profile}")
    for name, file in _read(blocks, functions).items():
        path = Path(home.rstrip("\n"), name.removeprefix(f"{module}/"))
        measurement.files[str(path)] = file
    return measurement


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
