"""Line coverage of an AFL++ program, which runs its inputs through its fork server."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from fuzzgate.engines import llvm_cov
from fuzzgate.engines.afl import AflTarget
from fuzzgate.engines.afl.fuzzing import FIRST_INPUTS
from fuzzgate.engines.afl.harness import AflHarness
from fuzzgate.engines.builds import harness_of
from fuzzgate.engines.coverage import Measurement, Meter, measurement_of
from fuzzgate.engines.workspace import Builder

# A persistent process is killed, and so never writes a profile. With this option and with `%c`,
# the counters live in the profile's file. clang 14 refuses it twice, so it is not among CFLAGS.
_LIVE_COUNTERS = "+-Wp,-mllvm,-runtime-counter-relocation"


class AflMeter(Meter):
    first_inputs = FIRST_INPUTS

    def __init__(self, builder: Builder, target: AflTarget) -> None:
        edits = llvm_cov.unsanitized_variables(builder, target)["CCC_OVERRIDE_OPTIONS"]
        live = {"CCC_OVERRIDE_OPTIONS": f"{edits} {_LIVE_COUNTERS}"}
        super().__init__(llvm_cov.clang_variant(builder, target, **live))
        harness = harness_of(self.builder)
        assert isinstance(harness, AflHarness)
        self._harness = harness

    def measure(self, inputs: Sequence[Path]) -> Measurement:
        binary = self._harness.program.binary
        inputs = [file for file in inputs if file.stat().st_size]  # AFL++ runs no empty input.
        with self.builder.scratch() as profiles:
            passing = self._run(inputs, profiles)
            measurement = measurement_of("llvm-cov", inputs, passing)
            if measurement.failing:
                # After a crash, llvm-cov would work out counts for branches that never ran.
                shutil.rmtree(profiles)
                self._run(passing, profiles)
            tool = llvm_cov.tools_for(binary)
            llvm_cov.read_profiles(self.builder, binary, profiles, tool, measurement)
        return measurement

    def _run(self, inputs: Sequence[Path], profiles: Path) -> list[Path]:
        """Gives those that pass."""
        with self.builder.scratch() as scratch:
            where = f"{profiles}/%c%m.profraw"
            traces = self._harness.traces(inputs, scratch, self.timeout, LLVM_PROFILE_FILE=where)
            return [f for f, trace in zip(inputs, traces, strict=True) if trace.stat().st_size]
