"""How an AFL++ target is built, and what it needs."""

import re
from collections.abc import Sequence
from pathlib import Path

from fuzzgate.engines.abilities import DebugCase, DebugSession
from fuzzgate.engines.afl import AflTarget
from fuzzgate.engines.afl.coverage import AflMeter
from fuzzgate.engines.afl.debugging import afl_session
from fuzzgate.engines.afl.harness import AflHarness
from fuzzgate.engines.afl.program import Program, command_line
from fuzzgate.engines.compiler_flags import (
    CLANG_PACKAGES,
    DEBUG_FLAGS,
    SANITIZER_FLAGS,
    clang_variables,
)
from fuzzgate.engines.coverage import Meter
from fuzzgate.engines.debugging.unoptimized import unoptimized_c
from fuzzgate.engines.protocol import Engine, Harness
from fuzzgate.engines.values import BuildSettings, Toolchain
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.catalog import Leg
from fuzzgate.system.machine import cpu_governor, kernel_setting


class Afl(Engine[AflTarget]):
    def build_settings(self, leg: Leg, target: AflTarget) -> BuildSettings:
        flags = f"{DEBUG_FLAGS} {SANITIZER_FLAGS[leg.sanitizer]}"
        return BuildSettings(
            {
                **clang_variables(flags, "afl-clang-fast", "afl-clang-fast++"),
                "LIB_FUZZING_ENGINE": "-fsanitize=fuzzer",
                "FUZZING_ENGINE": "afl",
                "AFL_QUIET": "1",
            }
        )

    def code_path(self, builder: Builder, target: AflTarget) -> Path:
        return builder.path(command_line(builder, target)[0])

    def build(self, builder: Builder, target: AflTarget) -> Harness:
        return AflHarness(Program(builder, target))

    def toolchain(self, target: AflTarget) -> Toolchain:
        programs = [] if target.afl_fuzz else ["afl-fuzz"]
        programs += ["afl-clang-fast"] if re.search(r"\$\{?C(C|XX)\b", target.build or "") else []
        return Toolchain([*programs, "llvm-symbolizer"], ["afl++", *CLANG_PACKAGES])

    def advice(self, target: AflTarget) -> Sequence[str]:
        advice = []
        if (kernel_setting("kernel.core_pattern") or "").startswith("|"):
            advice.append(
                "The core pattern hands crashes to a program, which may take so long that AFL++ "
                "sees a timeout. fuzzgate runs it anyway, and replays timeouts too. For speed: "
                "`sudo sysctl kernel.core_pattern=core`."
            )
        if (governor := cpu_governor()) not in (None, "performance"):
            advice.append(
                f"The CPU governor is `{governor}`, which slows AFL++'s short processes. fuzzgate "
                "runs it anyway. For speed: `sudo cpupower frequency-set -g performance`."
            )
        return advice

    def failing_inputs(self, folder: Path) -> Sequence[Path]:
        def saved(kind: str) -> list[Path]:
            # Of one instance or of all, also where a resumed run has moved them: `crashes.DATE`.
            own = ["id[:_]*"] if folder.name.startswith(kind) else []
            patterns = [*own, f"{kind}*/id[:_]*", f"*/{kind}*/id[:_]*"]
            return [file for pattern in patterns for file in sorted(folder.glob(pattern))]

        # With no failure saved, the queue is still better than its statistics files.
        return saved("crashes") + saved("hangs") or saved("queue")

    def calls_it_a_hang(self, file: Path) -> bool:
        return file.parent.name.startswith("hangs") and file.name.startswith(("id:", "id_"))

    def unoptimized(self, builder: Builder, target: AflTarget) -> Builder:
        return unoptimized_c(builder, target)

    def debugger(self, case: DebugCase, wanted: str | None) -> DebugSession:
        return afl_session(case, wanted)

    def meter(self, builder: Builder, target: AflTarget) -> Meter:
        return AflMeter(builder, target)


ENGINE = Afl()
