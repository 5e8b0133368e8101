"""The files by which a property program reports. docs/engines/property.md defines them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError

from fuzzgate.crashes.text import one_line
from fuzzgate.model.base import Reported, first_problem
from fuzzgate.model.errors import ToolError

VARIABLE = "FUZZGATE_RESULT"
MAX_INPUT_BYTES = 64 * 1024 * 1024
MAX_TEXT_BYTES = 64 * 1024

Count = Annotated[int, Field(strict=True, ge=0)]


class Counters(Reported):
    version: Literal[1] = 1
    generated: Count
    checked: Count
    skipped: Count
    failed: Count


@dataclass(frozen=True)
class ResultFiles:
    """What one process left in its folder."""

    counters: Counters | None
    """None unless they add up."""
    problem: str
    """Why there are no counters."""
    input: bytes | None
    identity: str
    claims_failure: bool

    @classmethod
    def read(cls, folder: Path, trials: int) -> Self:
        identity = _read(folder / "identity", MAX_TEXT_BYTES)
        counters, problem = _counters(_read(folder / "counters.json", MAX_TEXT_BYTES))
        problem = problem or (_inconsistency(counters, trials) if counters else "")
        return cls(
            counters=None if problem else counters,
            problem=problem,
            input=_read(folder / "input", MAX_INPUT_BYTES),
            identity=one_line((identity or b"").decode("utf-8-sig", errors="replace")),
            claims_failure=identity is not None or bool(counters and counters.failed),
        )


def _read(file: Path, limit: int) -> bytes | None:
    if not file.is_file():
        return None
    if file.stat().st_size > limit:
        raise ToolError(f"the program's `{file.name}` is over the limit of {limit >> 10:,} KiB.")
    return file.read_bytes()


def _counters(content: bytes | None) -> tuple[Counters | None, str]:
    if content is None:
        return None, f"it wrote no ${VARIABLE}/counters.json"
    try:
        return Counters.model_validate_json(content.decode("utf-8-sig", errors="replace")), ""
    except ValidationError as invalid:
        return None, f"its counters.json is invalid: {first_problem(invalid)}"


def _inconsistency(counters: Counters, trials: int) -> str:
    generated, judged = counters.generated, counters.checked + counters.skipped + counters.failed
    if generated != judged:
        return f"it generated {generated} trials, but checked, skipped or failed {judged}"
    if generated > trials or (generated < trials and not counters.failed):
        return f"it generated {generated} trials, and was asked for {trials}"
    return ""
