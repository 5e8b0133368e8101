"""Which files a C or C++ program holds and runs, by a second build with line coverage."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from fuzzgate.engines.coverage import Meter, own_files

_ENTRY_POINTS = ("LLVMFuzzerTestOneInput", "main")


class MeasuredReach:
    def __init__(self, meter: Meter, seeds: Sequence[Path]) -> None:
        self._meter = meter
        with meter.builder.as_files(meter.first_inputs) as first:
            self._files = own_files(meter.measure([*seeds[:1], *first]), meter.builder.workspace)

    def harness_file(self) -> str | None:
        homes = {f.name: name for name, file in self._files.items() for f in file.functions}
        return next((homes[entry] for entry in _ENTRY_POINTS if entry in homes), None)

    def linked(self) -> Iterator[str]:
        return iter(self._files)

    def executed(self, inputs: Sequence[Path]) -> Iterator[str]:
        builder, measurement = self._meter.builder, self._meter.measure(inputs)
        own = own_files(measurement, builder.workspace)
        yield from (name for name, file in own.items() if any(file.hits.values()))
        # What the build generated, such as a parser or an amalgamation, keeps its full path.
        for name, file in measurement.files.items():
            is_copy = builder.workspace.as_checked_out(name) != name
            if any(file.hits.values()) and builder.has_made(Path(name)) and not is_copy:
                yield name
