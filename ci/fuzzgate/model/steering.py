"""What steering did for one leg."""

from pydantic import Field

from fuzzgate.model.base import Count, Reported


class Steered(Reported):
    seconds: float = Field(0, description="The part of `fuzz_seconds` in which no engine fuzzed.")
    samples: Count = Field(0, description="Samples from the repository that were tried.")
    kept: Count = Field(0, description="Those of them that added coverage.")
    words: Count = Field(0, description="Literals and constants from the diff.")
    stretched: Count = Field(0, description="Stretched inputs that were tried.")
    focus: Count = Field(0, description="Inputs that were favoured for reaching the change.")
