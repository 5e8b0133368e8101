"""LLVM's source-based coverage, for any program that libFuzzer drives."""

import json
import os
import re
from collections.abc import Callable

from fuzzgate.engines.builds import harness_of
from fuzzgate.engines.compiler_flags import DEBUG_FLAGS
from fuzzgate.engines.coverage import Function, InputsOf, Measurement, output_of, variant
from fuzzgate.engines.libfuzzer.native import NativeHarness
from fuzzgate.engines.llvm import clang_version, matching_tool
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError
from fuzzgate.system.machine import find_tool

QUIET_BUILD = {"LLVM_PROFILE_FILE": os.devnull}
"""Or each program that the build runs would leave a profile in the source tree."""

_FLAGS = "-fprofile-instr-generate -fcoverage-mapping"


def measure(builder: Builder, inputs_of: InputsOf) -> Measurement:
    env, usual = builder.leg.target.env, f"{DEBUG_FLAGS} -fsanitize=fuzzer-no-link"
    flags = {name: f"{env.get(name, usual)} {_FLAGS}" for name in ("CFLAGS", "CXXFLAGS")}
    built = variant(builder, env={**env, **flags, **QUIET_BUILD, "SANITIZER": "coverage"})
    version = clang_version(harness_of(built).facts.programs[0])

    def tool(name: str) -> str:
        if found := matching_tool(name, version) or find_tool(name):
            return found
        raise ToolError(f"{name} is missing. Install it: `apt-get install llvm`.")

    return measure_with_llvm(built, inputs_of, tool)


def measure_with_llvm(
    builder: Builder, inputs_of: InputsOf, tool: Callable[[str], str]
) -> Measurement:
    """`tool` finds an LLVM program of the compiler's release, which alone reads its profiles."""
    harness, inputs = harness_of(builder), inputs_of(builder)
    assert isinstance(harness, NativeHarness)
    measurement = Measurement("llvm-cov")
    with builder.scratch() as scratch:
        raw, merged = scratch / "raw", scratch / "merged"
        harness.env = {**harness.env, "LLVM_PROFILE_FILE": f"{raw}/%m.profraw"}
        measurement.profile(harness, inputs, builder.leg.target.timeout, raw)
        if not any(raw.iterdir()):
            raise ToolError(
                f"{harness.binary.name} was not built for coverage. Give it a `build` that uses "
                "the compiler flags in its environment, and keeps its objects in $WORK."
            )
        output_of(builder, [tool("llvm-profdata"), "merge", "-sparse", raw, "-o", merged])
        libraries = (f"-object={file}" for file in builder.out.rglob("*.so"))
        export = [tool("llvm-cov"), "export", str(harness.binary), *libraries]
        export += [f"-instr-profile={merged}", "-skip-expansions"]
        _read_lines(output_of(builder, [*export, "-format=lcov", "-skip-functions"]), measurement)
        functions = json.loads(output_of(builder, export))["data"][0]["functions"]
        # A static function's name starts with its file's.
        symbols = (re.split("[:;]", function["name"])[-1] for function in functions)
        (scratch / "symbols").write_text("".join(f"{symbol}\n" for symbol in symbols))
        names = output_of(builder, [tool("llvm-cxxfilt")], stdin=scratch / "symbols").split("\n")
    for function, name in zip(functions, names, strict=False):
        first, _, last, _, _, file, *_ = function["regions"][0]
        found = Function(name, first, last, function["count"])
        measurement.files[function["filenames"][file]].functions.append(found)
    return measurement


def _read_lines(lcov: str, measurement: Measurement) -> None:
    for file, record in re.findall(r"^SF:([^\n]*)\n(.*?)^end_of_record", lcov, re.M | re.S):
        for line, hits in re.findall(r"^DA:(\d+),(\d+)", record, re.M):
            measurement.files[file].hits[int(line)] = int(hits)
