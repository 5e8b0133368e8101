"""Each leg's read set: the repository's files that its build and its run have read."""

from contextlib import suppress
from pathlib import Path

from pydantic import AwareDatetime, Field, ValidationError

from fuzzgate.model.base import Reported
from fuzzgate.system.files import write_atomic

READ_SET_VERSION = 1
FOLDER = "reads"

_LARGEST_BYTES = 16 * 1024 * 1024


class ReadSet(Reported):
    version: int = Field(READ_SET_VERSION, ge=1, le=READ_SET_VERSION)
    taken: AwareDatetime
    files: list[str] = Field([], description="From the top of the repository.")
    suffixes: list[str] = Field([], description="The kinds of source of which none is missing.")
    fingerprint: str = Field("", description="Of all that decides which files are read.")
    problem: str = Field("", description="Why the leg's files cannot be listed.")


def load(folder: Path, leg: str) -> ReadSet | None:
    """One that cannot be read is none: the leg then runs, and writes a new one."""
    with suppress(OSError, ValidationError):
        if (file := folder / f"{leg}.json").stat().st_size <= _LARGEST_BYTES:
            return ReadSet.model_validate_json(file.read_bytes())
    return None


def save(folder: Path, leg: str, read_set: ReadSet) -> None:
    write_atomic(folder / f"{leg}.json", read_set.model_dump_json())
