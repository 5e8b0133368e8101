"""How a Go target is built, and what it needs."""

from dataclasses import replace
from pathlib import Path

from fuzzgate.engines.abilities import DebugCase, DebugStep, Sources
from fuzzgate.engines.coverage import Meter
from fuzzgate.engines.go import GoTarget
from fuzzgate.engines.go.build import package_of
from fuzzgate.engines.go.coverage import GoMeter
from fuzzgate.engines.go.debugging import delve_steps, unoptimized_go
from fuzzgate.engines.go.harness import GoHarness
from fuzzgate.engines.go.sources import sources_of
from fuzzgate.engines.protocol import Engine, Harness
from fuzzgate.engines.values import BuildSettings, Toolchain
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.catalog import Leg

# Hosted runners have Go. It fetches a newer release by itself if go.mod asks for one.
_INSTALL = "command -v go || { sudo apt-get update && sudo apt-get install -y golang-go; }"
_CACHES = ("~/.cache/go-build", "~/go/pkg/mod")


class Go(Engine[GoTarget]):
    def build_settings(self, leg: Leg, target: GoTarget) -> BuildSettings:
        return BuildSettings(identity=(target.package, target.args))

    def code_path(self, builder: Builder, target: GoTarget) -> Path:
        return target.folder(builder.source)

    def build(self, builder: Builder, target: GoTarget) -> Harness:
        package = package_of(builder, target)
        return GoHarness(builder, package, target.func or builder.leg.target_name)

    def sources(self, builder: Builder, target: GoTarget, harness: GoHarness) -> Sources:
        return sources_of(harness.function)

    def toolchain(self, target: GoTarget) -> Toolchain:
        needed = Toolchain(["go"], script=_INSTALL, caches=_CACHES, version_script="go version")
        if "race" in target.sanitizers:
            return replace(needed, programs=["go", "gcc"], debian_packages=["gcc", "libc6-dev"])
        return needed

    def unoptimized(self, builder: Builder, target: GoTarget) -> Builder:
        return unoptimized_go(builder, target)

    def debugger(self, case: DebugCase, wanted: str | None) -> list[DebugStep]:
        return delve_steps(case)

    def meter(self, builder: Builder, target: GoTarget) -> Meter:
        return GoMeter(builder, target)


ENGINE = Go()
