"""C and C++ harnesses linked with libFuzzer, and the driver that its relatives share."""

from pydantic import Field

from fuzzgate.engines.compiler_flags import SANITIZER_FLAGS
from fuzzgate.engines.libfuzzer.flags import LibFuzzerFamilyTarget
from fuzzgate.model.catalog import Text


class LibFuzzerTarget(LibFuzzerFamilyTarget):
    known_sanitizers = tuple(SANITIZER_FLAGS)

    binary: Text | None = Field(None, description="The harness program; by default `$OUT/TARGET`.")


TARGET_TYPE = LibFuzzerTarget
