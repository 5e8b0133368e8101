"""C and C++ harnesses linked with libFuzzer, and the driver that its relatives share."""

from typing import Self

from pydantic import Field, model_validator

from fuzzgate.engines.build_systems import Plan
from fuzzgate.engines.compiler_flags import SANITIZER_FLAGS
from fuzzgate.engines.libfuzzer.flags import LibFuzzerFamilyTarget
from fuzzgate.model.catalog import Text

BUILD_KEYS = ("build", "oss_fuzz", "cmake", "meson", "make")


class LibFuzzerTarget(LibFuzzerFamilyTarget):
    known_sanitizers = tuple(SANITIZER_FLAGS)
    malloc_sanitizers = ("address", "memory", "thread")

    binary: Text | None = Field(None, description="The harness program; by default `$OUT/TARGET`.")
    source: Text | None = Field(
        None, description="The harness's source file, if it is not named like the target."
    )
    oss_fuzz: Text | None = Field(
        None, description="In place of `build`: an OSS-Fuzz or ClusterFuzzLite `build.sh`."
    )
    cmake: Plan | None = Field(None, description="In place of `build`: the project's CMake build.")
    meson: Plan | None = Field(None, description="In place of `build`: the project's Meson build.")
    make: Plan | None = Field(
        None, description="In place of `build`: its Makefile or autotools. This takes no `targets`."
    )

    @model_validator(mode="after")
    def _has_one_build(self) -> Self:
        given = [key for key in BUILD_KEYS if getattr(self, key)]
        if len(given) > 1:
            raise ValueError(f"has both `{given[0]}` and `{given[1]}`. Keep one of them")
        if self.make and self.make.targets:
            raise ValueError("`make` takes no `targets`. Name each source under `harnesses`")
        return self


TARGET_TYPE = LibFuzzerTarget
