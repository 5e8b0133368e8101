"""Each input's coverage features, as the inner process of libFuzzer's merge lists them."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fuzzgate.engines.libfuzzer import flags
from fuzzgate.engines.libfuzzer.program import STARTUP_SECONDS, LibFuzzerProgram
from fuzzgate.engines.values import Outcome
from fuzzgate.model.errors import ToolError
from fuzzgate.system import process
from fuzzgate.system.files import link_numbered

FEATURES_PER_EDGE = 8
"""Edge n has the features from 8n on, one for each range of hit counts."""

_LISTED = re.compile(r"(?m)^FT \d+(.*)\nCOV \d+(.*)\n")


@dataclass(frozen=True)
class Features:
    outcome: Outcome
    features: Sequence[str] = ()
    new_edges: Sequence[str] = ()
    """Those that no earlier input of the same process has covered."""


def gains(
    program: LibFuzzerProgram, inputs: Sequence[Path], timeout: float, baseline: int | None
) -> Iterator[Outcome]:
    seen: set[str] = set()
    listing = features_of(program, inputs, timeout, whole=baseline is not None)
    for number, listed in enumerate(listing):
        new = set(listed.features) - seen
        if baseline is None or number < baseline:
            seen |= new
        yield replace(listed.outcome, gain=len(new))


def features_of(
    program: LibFuzzerProgram, inputs: Sequence[Path], timeout: float, *, whole: bool = False
) -> Iterator[Features]:
    """Unless `whole`, an input's features may leave out those of earlier inputs."""
    with program.builder.scratch() as scratch:
        links, done = link_numbered(inputs, scratch / "inputs"), 0
        while done < len(inputs):
            for listed in _run(program, links[done:], timeout, whole):
                yield replace(listed, outcome=replace(listed.outcome, input=inputs[done]))
                done += 1


def inner_merge(
    program: LibFuzzerProgram, files: Sequence[Path], control: Path, timeout: float, whole: bool
) -> process.Command:
    control.write_text("".join(f"{line}\n" for line in (len(files), 0, *files)))
    arguments = [
        *flags.for_merge(program.flags),
        *program.memory_flags(),
        f"-timeout={math.ceil(timeout)}",
        f"-artifact_prefix={control.parent}/",
        f"-merge_control_file={control}",
        *(["-merge_inner=2", "-use_counters=1"] if whole else ["-merge_inner=1"]),
    ]
    return program.command(arguments, control.parent)


def _run(
    program: LibFuzzerProgram, files: Sequence[Path], timeout: float, whole: bool
) -> Iterator[Features]:
    """One process, up to its first failure. What it listed before a deadline still counts."""
    with program.builder.scratch() as scratch:
        control = scratch / "control"
        command = inner_merge(program, files, control, timeout, whole)
        try:
            with program.isolation.around(command) as isolated:
                limit = STARTUP_SECONDS + timeout * len(files)
                done = process.run(isolated, timeout=limit, spawn=program.spawn)
        except ToolError:
            yield from _listed(files, control.read_text())
            raise
        text = control.read_text()
    yield from (passed := _listed(files, text))
    if len(passed) == len(files):
        return
    if f"\nSTARTED {len(passed)} " not in text:
        raise ToolError(f"the harness {done.ending} as it listed its coverage", done.log)
    log = program.legible(done.log)
    yield Features(Outcome(files[len(passed)], 0, program.failure_of(done, log), log, alone=False))


def _listed(files: Sequence[Path], control: str) -> list[Features]:
    return [
        Features(Outcome(file, 0, alone=False), features.split(), edges.split())
        for file, (features, edges) in zip(files, _LISTED.findall(control), strict=False)
    ]
