"""Rust harnesses, built by cargo-fuzz and run as the libFuzzer programs that they are."""

from pathlib import Path

from pydantic import Field, field_validator

from fuzzgate.engines.libfuzzer.flags import LibFuzzerFamilyTarget
from fuzzgate.model.base import Name
from fuzzgate.model.catalog import Text, Texts

DEBUG_PATH = "RUST_LIBFUZZER_DEBUG_PATH"
"""With this set, a harness writes its input's `Debug` form to a file, and runs nothing."""


class CargoFuzzTarget(LibFuzzerFamilyTarget):
    known_sanitizers = ("address", "leak", "memory", "thread", "none")
    malloc_sanitizers = ("address", "leak", "memory", "thread")
    path_keys = (*LibFuzzerFamilyTarget.path_keys, "fuzz_dir")

    fuzz_dir: Text = Field("fuzz", description="The folder of the fuzz crate.")
    bin: Name | None = Field(None, description="Its `[[bin]]`; by default the target's name.")
    features: Texts = Field([], description="Features of the fuzz crate to build with.")

    @field_validator("env")
    @classmethod
    def _runs_the_target(cls, env: dict[str, str]) -> dict[str, str]:
        if DEBUG_PATH in env:
            raise ValueError(f"with {DEBUG_PATH} set, the target's body never runs: leave it out")
        return env

    def native_corpus(self, name: str, root: Path) -> Path:
        return root / self.fuzz_dir / "corpus" / (self.bin or name)


TARGET_TYPE = CargoFuzzTarget
