"""Line coverage of any program that libFuzzer drives."""

from collections.abc import Sequence
from pathlib import Path

from fuzzgate.engines import llvm_cov
from fuzzgate.engines.builds import harness_of
from fuzzgate.engines.coverage import Measurement, Meter, measurement_of, profile
from fuzzgate.engines.libfuzzer.native import NativeHarness
from fuzzgate.engines.workspace import Builder


class NativeMeter(Meter):
    def __init__(self, builder: Builder, tool: llvm_cov.FindTool | None = None) -> None:
        super().__init__(builder)
        harness = harness_of(builder)
        assert isinstance(harness, NativeHarness)
        self._harness = harness
        self._tool = tool or llvm_cov.tools_for(harness.binary)

    def measure(self, inputs: Sequence[Path]) -> Measurement:
        harness = self._harness
        with self.builder.scratch() as profiles:
            harness.env = {**harness.env, "LLVM_PROFILE_FILE": f"{profiles}/%m.profraw"}
            measurement = measurement_of("llvm-cov", inputs, profile(harness, inputs, self.timeout))
            llvm_cov.read_profiles(self.builder, harness.binary, profiles, self._tool, measurement)
        return measurement
