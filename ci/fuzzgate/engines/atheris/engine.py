"""How an Atheris target is built, and what it needs."""

from fuzzgate.engines.abilities import DebugCase, DebugSession, Sources
from fuzzgate.engines.atheris import AtherisTarget
from fuzzgate.engines.atheris.coverage import PythonMeter
from fuzzgate.engines.atheris.debugging import python_session
from fuzzgate.engines.atheris.environment import interpreter
from fuzzgate.engines.atheris.extensions import BUILD_VARIABLES
from fuzzgate.engines.atheris.harness import AtherisHarness
from fuzzgate.engines.atheris.sources import sources_of
from fuzzgate.engines.compiler_flags import CLANG_PACKAGES
from fuzzgate.engines.coverage import Meter
from fuzzgate.engines.debugging.unoptimized import debug_variant, unoptimized_env
from fuzzgate.engines.protocol import Engine, Harness
from fuzzgate.engines.values import BuildSettings, Toolchain
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.catalog import Leg


class Atheris(Engine[AtherisTarget]):
    def build_settings(self, leg: Leg, target: AtherisTarget) -> BuildSettings:
        variables = {} if leg.sanitizer == "none" else BUILD_VARIABLES
        return BuildSettings(variables, identity=(target.install, target.python))

    def toolchain(self, target: AtherisTarget) -> Toolchain:
        if "address" not in target.sanitizers:
            return Toolchain()
        return Toolchain(["clang", "llvm-symbolizer"], CLANG_PACKAGES)

    def build(self, builder: Builder, target: AtherisTarget) -> Harness:
        script = builder.file(target.harness, "harness")
        builder.require_base_program(script)
        return AtherisHarness(builder, interpreter(builder, target), script)

    def sources(self, builder: Builder, target: AtherisTarget, harness: AtherisHarness) -> Sources:
        return sources_of(builder, target, harness.modules)

    def unoptimized(self, builder: Builder, target: AtherisTarget) -> Builder:
        if builder.leg.sanitizer == "none":
            return builder
        return debug_variant(builder, target, env=unoptimized_env(builder, target))

    def debugger(self, case: DebugCase, wanted: str | None) -> DebugSession:
        return python_session(case, wanted)

    def meter(self, builder: Builder, target: AtherisTarget) -> Meter:
        return PythonMeter(builder)


ENGINE = Atheris()
