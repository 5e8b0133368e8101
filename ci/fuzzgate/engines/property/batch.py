"""The input of a finding that only a whole batch shows: the batch's seed and size."""

from typing import Literal, Self

from pydantic import Field, ValidationError

from fuzzgate.model.base import Reported
from fuzzgate.model.catalog import Limit
from fuzzgate.model.errors import ToolError

SEEDS = 2**64

_MARK = "fuzzgate seeded batch"


class SeededBatch(Reported):
    version: Literal[1] = 1
    seed: int = Field(ge=0, lt=SEEDS)
    rounds: Limit
    command: str = Field("", description="For the reader. What runs is the catalog's `generate`.")
    captured: str | None = Field(None, description="In hex, an input that `replay` cannot use.")

    @classmethod
    def from_input(cls, data: bytes) -> Self | None:
        """None for a raw input."""
        head, _, body = data.partition(b"\n")
        if head[:100].decode("utf-8-sig", errors="replace").rstrip() != _MARK:
            return None
        try:
            return cls.model_validate_json(body)
        except ValidationError as invalid:
            problem = invalid.errors()[0]["msg"]
            raise ToolError(f"a seeded batch's file is damaged: {problem}. Restore it.") from None

    def as_input(self) -> bytes:
        return f"{_MARK}\n{self.model_dump_json(indent=2, exclude_none=True)}\n".encode()
