"""Builds a program in the ordinary way: with a sanitizer at most, and no coverage."""

from typing import TypeVar

from fuzzgate.engines.abilities import DebugCase, DebugSession
from fuzzgate.engines.compiler_flags import (
    CLANG_PACKAGES,
    DEBUG_FLAGS,
    SANITIZER_FLAGS,
    clang_variables,
)
from fuzzgate.engines.debugging.unoptimized import unoptimized_c
from fuzzgate.engines.plain import PlainTarget
from fuzzgate.engines.plain.debugging import program_session
from fuzzgate.engines.protocol import Engine
from fuzzgate.engines.values import BuildSettings, Toolchain
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.catalog import Leg

T = TypeVar("T", bound=PlainTarget)


class PlainEngine(Engine[T]):
    def build_settings(self, leg: Leg, target: T) -> BuildSettings:
        if leg.sanitizer == "none":
            return BuildSettings(
                {"CC": "cc", "CXX": "c++", "CFLAGS": "-O1 -g", "CXXFLAGS": "-O1 -g"}
            )
        flags = f"{DEBUG_FLAGS} {SANITIZER_FLAGS[leg.sanitizer]}"
        return BuildSettings(clang_variables(flags))

    def unoptimized(self, builder: Builder, target: T) -> Builder:
        return unoptimized_c(builder, target)

    def debugger(self, case: DebugCase, wanted: str | None) -> DebugSession:
        return program_session(case, wanted)

    def toolchain(self, target: T) -> Toolchain:
        if set(target.sanitizers) <= {"none"}:
            return Toolchain()
        return Toolchain(["clang", "llvm-symbolizer"], CLANG_PACKAGES)
