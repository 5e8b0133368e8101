"""Python harnesses, run by Atheris."""

from pydantic import Field

from fuzzgate.engines.libfuzzer.flags import LibFuzzerFamilyTarget
from fuzzgate.model.catalog import Text, Texts


class AtherisTarget(LibFuzzerFamilyTarget):
    known_sanitizers = ("none", "address")
    path_keys = (*LibFuzzerFamilyTarget.path_keys, "harness")

    harness: Text = Field(description="An ordinary Atheris script.")
    install: Texts | None = Field(None, description="pip arguments for a private environment.")
    python: Text | None = Field(
        None, description="An interpreter that has Atheris; with `install`, the one to build on."
    )


TARGET_TYPE = AtherisTarget
