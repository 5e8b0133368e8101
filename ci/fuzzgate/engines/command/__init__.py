"""Any command line, fed mutants of its seeds. Several commands may be each other's oracle."""

from typing import Annotated, Literal

from pydantic import Field, TypeAdapter, ValidationInfo, field_validator

from fuzzgate.engines.plain import PlainTarget, WrittenLine
from fuzzgate.model.base import Listed, Written
from fuzzgate.model.catalog import Regex

Aspect = Literal["exit", "stdout", "stderr"]


class Differential(Written):
    compare: Listed[Aspect] = Field(
        ["exit", "stdout"], min_length=1, description="What the commands must agree on."
    )
    skip: Listed[Regex] = Field(
        [], description="Output by which a command says that it cannot judge an input."
    )


class CommandTarget(PlainTarget):
    commands: Listed[WrittenLine] = Field(
        min_length=1,
        description="The commands to run. Each gets the input as the file `{input}`, or on stdin.",
    )
    suffix: str = Field(
        "", pattern=r"^[\w.+-]{0,50}$", description="The end of the input's file name: `.json`."
    )
    allowed_exits: Listed[Annotated[int, Field(ge=0, le=255)]] = Field(
        [0], description="Exit codes by which a command rejects an input. 0 is always clean."
    )
    fatal_text: Listed[Regex] = Field(
        [], description="Patterns of output that count as a crash, whatever the exit code."
    )
    differential: Differential | bool = Field(
        False, description="Whether the commands must agree: `true`, or a map of the next two keys."
    )

    @field_validator("differential", mode="wrap")
    @classmethod
    def _check_differential(cls, value: object, _: object, info: ValidationInfo) -> object:
        is_switch = not isinstance(value, dict | Differential)
        if is_switch and not TypeAdapter(bool).validate_python(value):
            return False
        if "commands" in info.data and len(info.data["commands"]) < 2:
            raise ValueError("needs two `commands` or more to compare")
        return Differential() if is_switch else Differential.model_validate(value)


TARGET_TYPE = CommandTarget
