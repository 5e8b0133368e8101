"""Property-test programs that make their own inputs, run in batches with explicit seeds."""

from pydantic import Field, ValidationInfo, field_validator

from fuzzgate.engines.plain import PlainTarget, WrittenLine
from fuzzgate.model.catalog import Limit

_PLACEHOLDERS = {"generate": ("{seed}", "{rounds}"), "replay": ("{input}",)}


class PropertyTarget(PlainTarget):
    unread_keys = ("dict", "max_len")

    generate: WrittenLine = Field(
        description="The command that runs `{rounds}` trials from the number `{seed}`."
    )
    replay: WrittenLine | None = Field(
        None, description="The command that tests the one input in the file `{input}`."
    )
    rounds: Limit = Field(1000, description="Trials in one batch, which must end within `timeout`.")

    @field_validator("generate", "replay")
    @classmethod
    def _check_placeholders(cls, line: str | None, info: ValidationInfo) -> str | None:
        for placeholder in _PLACEHOLDERS[str(info.field_name)]:
            if line and placeholder not in line:
                raise ValueError(f"must pass {placeholder} to the program")
        return line

    @property
    def takes_seeds(self) -> bool:
        return self.replay is not None


TARGET_TYPE = PropertyTarget
