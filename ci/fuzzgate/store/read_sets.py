"""Each leg's read set: the repository's files that its build and its run have read."""

from pathlib import Path

from pydantic import AwareDatetime, Field

from fuzzgate.model.base import Reported
from fuzzgate.store.cached import read_cached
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
    return read_cached(ReadSet, folder / f"{leg}.json", _LARGEST_BYTES)


def save(folder: Path, leg: str, read_set: ReadSet) -> None:
    write_atomic(folder / f"{leg}.json", read_set.model_dump_json())
