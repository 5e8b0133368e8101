"""The archive in which inputs travel between jobs and from night to night.

It is a zip file: a manifest first, then `SECTION/TARGET/NAME` as in the state folder.
"""

import zipfile
from collections import deque
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from enum import StrEnum
from itertools import chain
from pathlib import Path

from pydantic import AwareDatetime, Field, ValidationError

from fuzzgate.model.base import Reported
from fuzzgate.model.errors import ToolError
from fuzzgate.store.archive import CORPUS_LIMITS, Limits, members
from fuzzgate.store.corpus import files_in, input_name
from fuzzgate.system.files import write_atomic

BUNDLE_VERSION = 1
MANIFEST = "fuzzgate-bundle.json"


class Section(StrEnum):
    """A folder of the state folder, with a folder in it for each target."""

    CORPUS = "corpus"
    SET_ASIDE = "set-aside"
    CANDIDATES = "candidates"
    NIGHTS = "nights"


class Manifest(Reported):
    version: int = Field(BUNDLE_VERSION, ge=1, le=BUNDLE_VERSION)
    saved: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    targets: list[str] = Field([], description="Also those that have no input yet.")
    whole: bool = Field(True, description="False if an earlier corpus could not be reached.")
    run: int | None = Field(None, description="The id of the workflow run that saved it.")


def pack(state: Path, sections: Collection[Section], manifest: Manifest, bundle: Path) -> int:
    """Give the number of inputs."""
    folders = (state / section / target for section in sections for target in manifest.targets)
    files = [file for folder in folders for file in files_in(folder)]
    # A bundle that `unpack` refuses must not take the place of one that it reads.
    CORPUS_LIMITS.enforce(bundle.name, chain([1024], (file.stat().st_size for file in files)))
    bundle.parent.mkdir(parents=True, exist_ok=True)
    unfinished = state / f"{bundle.name}.unfinished"
    with zipfile.ZipFile(unfinished, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as opened:
        opened.writestr(MANIFEST, manifest.model_dump_json())
        for file in files:
            opened.write(file, file.relative_to(state))
    unfinished.replace(bundle)
    return len(files)


def unpack(
    bundle: Path,
    state: Path,
    sections: Collection[Section],
    targets: Collection[str],
    limits: Limits = CORPUS_LIMITS,
) -> Manifest:
    """Add to what is there. An input that any bundle has set aside leaves the corpus."""
    contents = members(bundle, limits)
    manifest = _manifest(bundle, *next(contents, ("", b"")))
    folders = {f"{section}/{target}" for section in sections for target in targets}
    for name, data in contents:
        folder = "/".join(name.split("/")[:2])
        if folder in folders and not (file := state / folder / input_name(data)).exists():
            write_atomic(file, data, staging=state)
    for target in targets:
        for file in files_in(state / Section.SET_ASIDE / target):
            (state / Section.CORPUS / target / file.name).unlink(missing_ok=True)
    return manifest


def verify(bundle: Path) -> None:
    """Raises `ToolError` unless `unpack` would read all of it."""
    contents = members(bundle)
    _manifest(bundle, *next(contents, ("", b"")))
    deque(contents, maxlen=0)


def corpus_inputs(archive: Path, target: str) -> Iterator[bytes]:
    """Of a bundle, the target's corpus; of any other archive, every file."""
    prefix = ""
    for name, data in members(archive):
        if name == MANIFEST:
            prefix = f"{Section.CORPUS}/{target}/"
        elif name.startswith(prefix):
            yield data


def _manifest(bundle: Path, name: str, content: bytes) -> Manifest:
    try:
        return Manifest.model_validate_json(content if name == MANIFEST else b"")
    except ValidationError:
        raise ToolError(f"{bundle.name} is not a bundle that this fuzzgate can read.") from None
