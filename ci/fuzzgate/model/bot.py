"""The catalog's `bot` key."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from fuzzgate.model.base import Listed, Written

_WORD = r"\w[\w-]*(?:\.[\w-]+)*"


def _shaped(pattern: str, rule: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"must be {rule}")
        return text

    return AfterValidator(check)


Label = Annotated[str, _shaped(r"[^,\s][^,\n]{0,49}", "1 to 50 characters, with no comma")]
Login = Annotated[str, _shaped(r"[\w-]+", "a GitHub login, without the @")]
Branch = Annotated[str, _shaped(rf"{_WORD}(?:/{_WORD})*", "a branch's name, such as fuzz/seeds")]
Repository = Annotated[str, _shaped(r"[\w-]+/[\w.-]+", "written OWNER/NAME")]
Recipient = Annotated[str, _shaped(r"age1[0-9a-z]{58}", "the public half of an age key: age1…")]


class BotSettings(Written):
    labels: Listed[Label] = Field(
        ["fuzzing"], description="Labels for the issues. The bot lists its issues by the first."
    )
    assignees: Listed[Login] = Field(
        [], max_length=10, description="Who is assigned to new issues."
    )
    max_issues: int = Field(10, ge=0, description="Most new issues in one run; the rest follow.")
    commit: Literal["pull-request", "direct"] = Field(
        "pull-request", description="`direct` pushes records and inputs without a pull request."
    )
    branch: Branch = Field("fuzzgate/findings", description="The branch of the bot's pull request.")
    tracker: Repository | None = Field(
        None, description="The repository that gets the issues, if not this one."
    )
    sarif: bool = Field(
        False, description="Upload the open findings to code scanning. Run `init` after setting it."
    )
