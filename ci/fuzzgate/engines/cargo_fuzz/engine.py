"""How a cargo-fuzz target is built, and what it needs."""

import shlex
from pathlib import Path, PurePosixPath

from fuzzgate.engines.abilities import DebugCase, DebugSession, Sources
from fuzzgate.engines.builds import harness_of
from fuzzgate.engines.cargo_fuzz import CargoFuzzTarget
from fuzzgate.engines.cargo_fuzz.coverage import rust_meter
from fuzzgate.engines.cargo_fuzz.crate import NEED_BUILT_STD, Crate
from fuzzgate.engines.cargo_fuzz.debugging import unoptimized_rust
from fuzzgate.engines.cargo_fuzz.harness import RustHarness
from fuzzgate.engines.cargo_fuzz.lockfile import provide_lockfile
from fuzzgate.engines.coverage import Meter
from fuzzgate.engines.debugging.native import native_session
from fuzzgate.engines.protocol import Engine, Harness
from fuzzgate.engines.values import BuildSettings, Toolchain
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.catalog import Leg

_CACHES = [
    f"~/.cargo/{path}" for path in ("bin/cargo-fuzz", "registry/index", "registry/cache", "git/db")
]


class CargoFuzz(Engine[CargoFuzzTarget]):
    def build_settings(self, leg: Leg, target: CargoFuzzTarget) -> BuildSettings:
        return BuildSettings(
            {
                # Sanitizers are unstable options, which this lets a stable compiler take.
                **({} if leg.sanitizer == "none" else {"RUSTC_BOOTSTRAP": "1"}),
                # A workspace's release profile is meant for what it ships. LTO breaks coverage.
                "CARGO_PROFILE_RELEASE_STRIP": "none",
                "CARGO_PROFILE_RELEASE_LTO": "false",
                "CARGO_TERM_COLOR": "never",
            },
            identity=(str(PurePosixPath(target.fuzz_dir)), target.features),
        )

    def code_path(self, builder: Builder, target: CargoFuzzTarget) -> Path:
        return builder.path(target.fuzz_dir)

    def prepare(self, builder: Builder) -> None:
        target = builder.leg.target
        assert isinstance(target, CargoFuzzTarget)
        provide_lockfile(builder, builder.path(target.fuzz_dir))

    def check(self, builder: Builder, target: CargoFuzzTarget) -> None:
        if target.build:
            harness_of(builder)
        else:
            Crate(builder, target).check()

    def build(self, builder: Builder, target: CargoFuzzTarget) -> Harness:
        return RustHarness(builder, Crate(builder, target))

    def sources(self, builder: Builder, target: CargoFuzzTarget, harness: RustHarness) -> Sources:
        return Sources(Crate(builder, target).sources())

    def toolchain(self, target: CargoFuzzTarget) -> Toolchain:
        script = "command -v cargo-fuzz >/dev/null || cargo +stable install --locked cargo-fuzz"
        if not set(target.sanitizers).isdisjoint(NEED_BUILT_STD):
            script += f"\n(cd {shlex.quote(target.fuzz_dir)} && rustup component add rust-src)"
        return Toolchain(
            programs=["cargo", "cargo-fuzz", "c++", "llvm-symbolizer"],
            debian_packages=["g++", "llvm"],
            script=script,
            caches=_CACHES,
            version_script=f"cargo fuzz --version; cd {shlex.quote(target.fuzz_dir)} && rustc -vV",
        )

    def unoptimized(self, builder: Builder, target: CargoFuzzTarget) -> Builder:
        return unoptimized_rust(builder, target)

    def debugger(self, case: DebugCase, wanted: str | None) -> DebugSession:
        return native_session(case, wanted)

    def meter(self, builder: Builder, target: CargoFuzzTarget) -> Meter:
        return rust_meter(builder, target)


ENGINE = CargoFuzz()
