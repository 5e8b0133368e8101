"""How a libFuzzer target is built, and what it needs."""

from collections.abc import Sequence
from pathlib import Path

from fuzzgate.engines.compiler_flags import CLANG_PACKAGES, DEBUG_FLAGS, SANITIZER_FLAGS
from fuzzgate.engines.coverage import InputsOf, Measurement
from fuzzgate.engines.libfuzzer import LibFuzzerTarget
from fuzzgate.engines.libfuzzer.coverage import measure
from fuzzgate.engines.libfuzzer.native import NativeHarness
from fuzzgate.engines.protocol import Engine, Harness
from fuzzgate.engines.values import BuildSettings, Toolchain
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.catalog import Leg
from fuzzgate.system.machine import kernel_setting


class LibFuzzer(Engine[LibFuzzerTarget]):
    def build_settings(self, leg: Leg, target: LibFuzzerTarget) -> BuildSettings:
        flags = f"{DEBUG_FLAGS} -fsanitize=fuzzer-no-link {SANITIZER_FLAGS[leg.sanitizer]}"
        return BuildSettings(
            {
                "CC": "clang",
                "CXX": "clang++",
                "CFLAGS": flags,
                "CXXFLAGS": flags,
                "LIB_FUZZING_ENGINE": "-fsanitize=fuzzer",
                "FUZZING_ENGINE": "libfuzzer",
            }
        )

    def code_path(self, builder: Builder, target: LibFuzzerTarget) -> Path:
        return builder.path(target.binary or f"$OUT/{builder.leg.target_name}")

    def build(self, builder: Builder, target: LibFuzzerTarget) -> Harness:
        binary = builder.file(target.binary or f"$OUT/{builder.leg.target_name}", "binary")
        return NativeHarness(builder, binary)

    def toolchain(self, target: LibFuzzerTarget) -> Toolchain:
        compilers = ["clang"] if target.build else []
        return Toolchain([*compilers, "llvm-symbolizer"], CLANG_PACKAGES)

    def advice(self, target: LibFuzzerTarget) -> Sequence[str]:
        if int(kernel_setting("vm.mmap_rnd_bits") or 0) <= 28:
            return ()
        return [
            "vm.mmap_rnd_bits is above 28, at which the sanitizers of clang 17 and older may "
            "crash at start-up. Use a newer clang, or set it to 28."
        ]

    def coverage(
        self, builder: Builder, target: LibFuzzerTarget, inputs_of: InputsOf
    ) -> Measurement:
        return measure(builder, inputs_of)


ENGINE = LibFuzzer()
