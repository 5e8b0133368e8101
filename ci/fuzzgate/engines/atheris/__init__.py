"""Python harnesses, run by Atheris."""

from pydantic import Field

from fuzzgate.engines.libfuzzer.flags import LibFuzzerFamilyTarget
from fuzzgate.model.catalog import Text, Texts


class AtherisTarget(LibFuzzerFamilyTarget):
    known_sanitizers = ("none", "address")
    malloc_sanitizers = ("address",)
    path_keys = (*LibFuzzerFamilyTarget.path_keys, "harness")

    harness: Text = Field(description="An ordinary Atheris script.")
    install: Texts | None = Field(
        None, description="Arguments for `pip install`, which runs in a private environment."
    )
    python: Text | None = Field(
        None, description="The interpreter to use. Without `install`, it must have Atheris."
    )


TARGET_TYPE = AtherisTarget
