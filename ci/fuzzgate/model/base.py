"""Base classes and field types of the stored formats."""

from pathlib import PurePosixPath
from typing import Annotated, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
)


class Written(BaseModel):
    """Something a person writes, where an unknown key is a typing mistake."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, validate_by_name=True)


class Reported(BaseModel):
    """Something fuzzgate writes, where an unknown key comes from a later release."""

    model_config = ConfigDict(
        extra="ignore",
        defer_build=True,
        validate_by_name=True,
        serialize_by_alias=True,
        # JSON has no such numbers, so they could be read but not written back.
        allow_inf_nan=False,
    )


def _stays_inside(path: str) -> str:
    parts = PurePosixPath(path).parts
    if not parts or path.startswith("/") or ".." in parts or ".git" in parts or "\0" in path:
        raise ValueError("must be a relative path that stays inside its folder")
    return path


def first_problem(invalid: ValidationError) -> str:
    """The field and its fault. It quotes none of the data, which may be private."""
    error = invalid.errors()[0]
    return ": ".join(filter(None, [".".join(map(str, error["loc"])), error["msg"]]))


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | int) else value


T = TypeVar("T")
Listed = Annotated[list[T], BeforeValidator(_listed)]
"""A list, whose brackets may be left out around a single item."""


NAME_PATTERN = r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}$"
FINDING_ID_PATTERN = r"^[0-9a-f]{12}$"

Name = Annotated[str, StringConstraints(pattern=NAME_PATTERN)]
"""Safe as the name of a file, an artifact and a nox session."""

FindingId = Annotated[str, StringConstraints(pattern=FINDING_ID_PATTERN)]
InnerPath = Annotated[str, AfterValidator(_stays_inside)]
Text = Annotated[str, StringConstraints(pattern=r"^[^\x00]*[^\s\x00][^\x00]*$")]
Limit = Annotated[int, Field(gt=0, lt=2**31)]
Count = Annotated[int, Field(ge=0, lt=2**63)]
