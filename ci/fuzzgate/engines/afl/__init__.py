"""AFL++: persistent, standard-input and `@@` harnesses."""

import re
from collections.abc import Sequence

from pydantic import Field, field_validator

from fuzzgate.engines.compiler_flags import DEBUG_FLAGS as DEBUG_FLAGS
from fuzzgate.engines.compiler_flags import SANITIZER_FLAGS as SANITIZER_FLAGS
from fuzzgate.model.catalog import Target, Text

INPUT = "@@"

_SET_BY_FUZZGATE = {
    "i": "use the `corpus` and `seeds` keys",
    "o": "use `--out`",
    "s": "use `--seed`",
    "F": "use `producers`",
    "n": "it needs an instrumented program",
    "C": "leave it out",
    **dict.fromkeys("VE", "use the `smoke_seconds` key"),
    **dict.fromkeys("MSb", "use `--jobs`"),
}


class AflTarget(Target):
    known_sanitizers = ("address", "undefined", "memory", "none")
    malloc_sanitizers = ("address", "memory")

    binary: Text | None = Field(
        None, description="The harness program and its arguments; by default `$OUT/TARGET`."
    )
    replay: Text | None = Field(
        None, description="Shell command that replays one input: `@@`, else standard input."
    )
    mutator: Text | None = Field(None, description="A custom mutator: a library or a `.py` file.")
    afl_fuzz: Text | None = Field(
        None, description="A vendored `afl-fuzz`, in place of the PATH's."
    )

    @property
    def longest_input(self) -> int | None:
        given = re.findall(r"(?:^| )-G ?(\d+)", " ".join(split(self.args)[0]))
        return int(given[-1]) if given else self.max_len

    @field_validator("args")
    @classmethod
    def _check_flags(cls, args: list[str]) -> list[str]:
        for flag in split(args)[0]:
            if flag.startswith("-") and (advice := _SET_BY_FUZZGATE.get(flag[1:2])):
                raise ValueError(f"fuzzgate decides on {flag[:2]} itself: {advice}")
        return args


def split(args: Sequence[str]) -> tuple[list[str], list[str]]:
    """The flags of `afl-fuzz`, and the harness's own: those after `--`, or from `@@` on."""
    end = next((n for n, arg in enumerate(args) if arg in ("--", INPUT)), len(args))
    return list(args[:end]), list(args[end + (args[end : end + 1] == ["--"]) :])


TARGET_TYPE = AflTarget
