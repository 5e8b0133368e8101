"""Reads what an earlier run has left in a cache. Its loss costs time, and never a verdict."""

from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from fuzzgate.model.base import Reported

R = TypeVar("R", bound=Reported)


def read_cached(model: type[R], file: Path, largest_bytes: int) -> R | None:
    """None for a file that is missing, too large or damaged."""
    with suppress(OSError, ValidationError):
        if file.stat().st_size <= largest_bytes:
            return model.model_validate_json(file.read_bytes())
    return None
