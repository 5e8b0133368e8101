"""LLVM's source-based coverage, of C, C++ and Rust."""

import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from fuzzgate.engines.builds import engine_of
from fuzzgate.engines.coverage import Function, Measurement, output_of, variant
from fuzzgate.engines.llvm import clang_version, matching_tool
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.catalog import Target
from fuzzgate.model.errors import ToolError
from fuzzgate.system.machine import find_tool

QUIET_BUILD = {"LLVM_PROFILE_FILE": os.devnull}
"""Or each program that the build runs would leave a profile in the source tree."""

_FLAGS = "-fprofile-instr-generate -fcoverage-mapping"

FindTool = Callable[[str], str]
"""Finds an LLVM program of the compiler's release, which alone reads its profiles."""


def unsanitized_variables(builder: Builder, target: Target) -> Mapping[str, str]:
    """What the leg's build would be told if it had no sanitizer."""
    leg = replace(builder.leg, sanitizer="none")
    return {**engine_of(leg).build_settings(leg, target).variables, **target.env}


def clang_variant(builder: Builder, target: Target, **more: str) -> Builder:
    usual = unsanitized_variables(builder, target)
    flags = {name: f"{usual[name]} {_FLAGS}" for name in ("CFLAGS", "CXXFLAGS")}
    env = {**target.env, **flags, **QUIET_BUILD, "SANITIZER": "coverage", **more}
    return variant(builder, target, env=env)


def tools_for(binary: Path) -> FindTool:
    version = clang_version(binary)

    def tool(name: str) -> str:
        if found := matching_tool(name, version) or find_tool(name):
            return found
        raise ToolError(f"{name} is missing. Install it: `apt-get install llvm`.")

    return tool


def read_profiles(
    builder: Builder, binary: Path, profiles: Path, tool: FindTool, measurement: Measurement
) -> None:
    if not any(profiles.glob("*.profraw")):
        raise ToolError(
            f"{binary.name} was not built for coverage. Give it a `build` that uses "
            "the compiler flags in its environment, and keeps its objects in $WORK."
        )
    with builder.scratch() as scratch:
        merged = scratch / "merged"
        output_of(builder, [tool("llvm-profdata"), "merge", "-sparse", profiles, "-o", merged])
        libraries = (f"-object={file}" for file in builder.out.rglob("*.so"))
        export = [tool("llvm-cov"), "export", str(binary), *libraries]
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


def _read_lines(lcov: str, measurement: Measurement) -> None:
    for file, record in re.findall(r"^SF:([^\n]*)\n(.*?)^end_of_record", lcov, re.M | re.S):
        for line, hits in re.findall(r"^DA:(\d+),(\d+)", record, re.M):
            measurement.files[file].hits[int(line)] = int(hits)
