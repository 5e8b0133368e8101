"""Builds C and C++ harnesses with what their project builds with. Here are the catalog's keys."""

from pydantic import Field

from fuzzgate.model.base import Name, Written
from fuzzgate.model.catalog import Text, Texts


class Plan(Written):
    """What to have a build system build. Each program goes to `$OUT` under its name."""

    source: Text = Field(".", description="The folder of the project's top build file.")
    options: Texts = Field([], description="Arguments for configuring the project.")
    targets: Texts = Field([], description="Harness programs that the project builds itself.")
    harnesses: dict[Name, Texts] = Field(
        {},
        description="Harness programs that fuzzgate builds: each name with its sources and flags.",
    )
    libraries: Texts = Field(
        [], description="The project's libraries to link `harnesses` against; by default all."
    )
