"""Replays a target's seeds and working corpus, and says which of the repository's lines ran."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from fuzzgate.engines.builds import engine_of
from fuzzgate.engines.coverage import (
    FileCoverage,
    Measurement,
    MeasuresCoverage,
    own_files,
)
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.coverage import FileLines, LineCoverage, Unreached
from fuzzgate.model.errors import ToolError
from fuzzgate.model.events import FileMade
from fuzzgate.model.report import Report
from fuzzgate.model.words import counted
from fuzzgate.runs import steps
from fuzzgate.runs.context import Run
from fuzzgate.runs.leg import LegRun, Step
from fuzzgate.runs.plans import Plan, execute
from fuzzgate.store.corpus import all_inputs

FILES_LISTED = 25
FUNCTIONS_LISTED = 10


def measure(run: Run) -> Report:
    """Once for each target: a sanitizer makes no difference to it."""
    run.legs = list({leg.target_name: leg for leg in reversed(run.legs)}.values())[::-1]
    plan = Plan([Step("coverage", _measure)], steps.triage(seconds_each=None), in_quarantine=None)
    return execute(run, plan)


def _measure(leg: LegRun) -> str:
    if not isinstance(engine := engine_of(leg.leg), MeasuresCoverage):
        none = f"there is no line coverage for the {leg.target.engine} engine"
        leg.report.notices.append(f"{none}.")
        return none
    meter = engine.meter(leg.builder, leg.target)
    measurement = meter.measure(_inputs_of(meter.builder))
    files = own_files(measurement, leg.run.workspace)
    if leg.run.change:
        leg.run.change.add(leg.builder, measurement)
    name = f"coverage/{leg.leg.target_name}.lcov"
    leg.run.emit(FileMade(name, "".join(_lcov(leg.leg.target_name, files))))
    leg.report.lines = lines = _summary(measurement, files, name)
    leg.report.replayed = lines.inputs
    return f"{lines.share:.1%} of {counted(lines.total, 'line')}"


def _inputs_of(builder: Builder) -> list[Path]:
    if inputs := all_inputs(builder):
        return inputs
    raise ToolError(
        "it has no seeds and no working corpus, so there is nothing to measure. "
        f"Run `fuzzgate smoke {builder.leg.target_name}` first."
    )


def _reached(file: FileCoverage) -> int:
    return sum(hits > 0 for hits in file.hits.values())


def _summary(measured: Measurement, files: Mapping[str, FileCoverage], lcov: str) -> LineCoverage:
    rows = [
        FileLines(file=name, reached=_reached(f), total=len(f.hits)) for name, f in files.items()
    ]
    unreached = [found for name, file in files.items() for found in _unreached(name, file)]
    return LineCoverage(
        tool=measured.tool,
        inputs=measured.inputs,
        failing=measured.failing,
        reached=sum(row.reached for row in rows),
        total=sum(row.total for row in rows),
        lcov=lcov,
        files=sorted(rows, key=lambda row: row.reached - row.total)[:FILES_LISTED],
        unreached=sorted(unreached, key=lambda found: -found.lines)[:FUNCTIONS_LISTED],
    )


def _unreached(name: str, file: FileCoverage) -> Iterator[Unreached]:
    """Without the closures inside a function that is listed."""
    listed_up_to = 0
    for function in file.functions:
        lines = sum(line in file.hits for line in range(function.first, function.last + 1))
        if lines and not function.hits and function.last > listed_up_to:
            listed_up_to = function.last
            yield Unreached(function=function.name, file=name, line=function.first, lines=lines)


def _lcov(target: str, files: Mapping[str, FileCoverage]) -> Iterator[str]:
    for name, file in files.items():
        # LCOV tells functions apart by name alone.
        names = Counter(function.name for function in file.functions)
        named = {f.name + f"@{f.first}" * (names[f.name] > 1): f for f in file.functions}
        yield f"TN:{re.sub('[.-]', '_', target)}\nSF:{name}\n"
        yield from (f"FN:{function.first},{label}\n" for label, function in named.items())
        yield from (f"FNDA:{function.hits},{label}\n" for label, function in named.items())
        yield f"FNF:{len(named)}\nFNH:{sum(f.hits > 0 for f in named.values())}\n"
        yield from (f"DA:{line},{hits}\n" for line, hits in sorted(file.hits.items()))
        yield f"LF:{len(file.hits)}\nLH:{_reached(file)}\nend_of_record\n"
