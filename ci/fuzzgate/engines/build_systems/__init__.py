"""Builds C and C++ harnesses with what their project builds with. Here are the catalog's keys."""

from pydantic import Field

from fuzzgate.model.base import Name, Written
from fuzzgate.model.catalog import Text, Texts


class Plan(Written):
    """What to have a build system build. Each program goes to `$OUT` under its name."""

    source: Text = Field(".", description="The folder of the project's top build file.")
    options: Texts = Field([], description="Arguments for configuring it.")
    targets: Texts = Field([], description="The project's own programs that hold a harness.")
    harnesses: dict[Name, Texts] = Field(
        {}, description="Programs that it does not build: their sources, and any more flags."
    )
    libraries: Texts = Field(
        [], description="Its targets that give `harnesses` code and flags; by default all."
    )
