"""How a libFuzzer target is built, and what it needs."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fuzzgate.engines.abilities import DebugCase, DebugSession
from fuzzgate.engines.build_systems.cmake import CMake
from fuzzgate.engines.build_systems.make import Make
from fuzzgate.engines.build_systems.meson import Meson
from fuzzgate.engines.build_systems.oss_fuzz import (
    DEBIAN_PACKAGES,
    OSS_FUZZ_SANITIZER_FLAGS,
    OssFuzzRecipe,
    not_provided,
    oss_fuzz_variables,
)
from fuzzgate.engines.build_systems.project import Project, ProjectRecipe
from fuzzgate.engines.compiler_flags import (
    CLANG_PACKAGES,
    DEBUG_FLAGS,
    SANITIZER_FLAGS,
    clang_variables,
)
from fuzzgate.engines.coverage import Meter
from fuzzgate.engines.debugging.native import native_session
from fuzzgate.engines.debugging.unoptimized import unoptimized_c
from fuzzgate.engines.libfuzzer import BUILD_KEYS, LibFuzzerTarget
from fuzzgate.engines.libfuzzer.companions import with_companions
from fuzzgate.engines.libfuzzer.coverage import NativeMeter
from fuzzgate.engines.libfuzzer.native import NativeHarness
from fuzzgate.engines.llvm_cov import clang_variant
from fuzzgate.engines.protocol import Engine, Harness
from fuzzgate.engines.values import BuildSettings, Toolchain
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.catalog import Leg
from fuzzgate.system.machine import kernel_setting

BUILD_SYSTEMS: tuple[type[Project], ...] = (CMake, Meson, Make)


class LibFuzzer(Engine[LibFuzzerTarget]):
    def build_settings(self, leg: Leg, target: LibFuzzerTarget) -> BuildSettings:
        sanitizer = (OSS_FUZZ_SANITIZER_FLAGS if target.oss_fuzz else SANITIZER_FLAGS)[
            leg.sanitizer
        ]
        variables = {
            **clang_variables(f"{DEBUG_FLAGS} -fsanitize=fuzzer-no-link {sanitizer}"),
            **oss_fuzz_variables(sanitizer),
            "LIB_FUZZING_ENGINE": "-fsanitize=fuzzer",
            "FUZZING_ENGINE": "libfuzzer",
        }
        if target.oss_fuzz:
            recipe = OssFuzzRecipe(target.oss_fuzz)
            return BuildSettings(variables, recipe=recipe, runs_in_out=target.dir == ".")
        return BuildSettings(variables, recipe=_project_recipe(target))

    def code_path(self, builder: Builder, target: LibFuzzerTarget) -> Path:
        return builder.path(target.binary or f"$OUT/{builder.leg.target_name}")

    def build(self, builder: Builder, target: LibFuzzerTarget) -> Harness:
        binary = builder.file(target.binary or f"$OUT/{builder.leg.target_name}", "binary")
        builder.leg = replace(builder.leg, target=with_companions(target, builder.out, binary.name))
        harness = NativeHarness(builder, binary.resolve() if _project_recipe(target) else binary)
        if lacking := not_provided(builder.out):
            harness.notices = [
                *harness.notices,
                f"its build ran without {', '.join(lacking)}, from outside the repository. "
                "Commit those seeds or words, or fetch them in the script.",
            ]
        return harness

    def toolchain(self, target: LibFuzzerTarget) -> Toolchain:
        programs = ["clang"] if any(getattr(target, key) for key in BUILD_KEYS) else []
        packages = [*CLANG_PACKAGES, *(DEBIAN_PACKAGES if target.oss_fuzz else ())]
        for system in BUILD_SYSTEMS:
            if getattr(target, system.key):
                programs += system.programs
            if getattr(target, system.key) or re.search(system.called_as, target.build or ""):
                packages += system.debian_packages
        return Toolchain([*programs, "llvm-symbolizer"], list(dict.fromkeys(packages)))

    def advice(self, target: LibFuzzerTarget) -> Sequence[str]:
        if int(kernel_setting("vm.mmap_rnd_bits") or 0) <= 28:
            return ()
        return [
            "vm.mmap_rnd_bits is above 28, at which the sanitizers of clang 17 and older may "
            "crash at start-up. Use a newer clang, or set it to 28."
        ]

    def unoptimized(self, builder: Builder, target: LibFuzzerTarget) -> Builder:
        return unoptimized_c(builder, target)

    def debugger(self, case: DebugCase, wanted: str | None) -> DebugSession:
        return native_session(case, wanted)

    def meter(self, builder: Builder, target: LibFuzzerTarget) -> Meter:
        return NativeMeter(clang_variant(builder, target))


def _project_recipe(target: LibFuzzerTarget) -> ProjectRecipe | None:
    plans = ((system, getattr(target, system.key)) for system in BUILD_SYSTEMS)
    return next((ProjectRecipe(system, plan) for system, plan in plans if plan), None)


ENGINE = LibFuzzer()
