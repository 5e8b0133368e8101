"""The `classpath` key as paths. The JVM passes over a missing entry in silence; we do not."""

import glob
import os
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError


def resolve(builder: Builder, written: Sequence[str]) -> list[Path]:
    entries = [path for entry in written for path in _paths(builder, entry)]
    for entry in entries:
        if os.pathsep in str(entry):
            raise ToolError(f"the JVM cannot take `{os.pathsep}` in a class path: move {entry}")
    if builder.checkout.base_of:
        _require_base_code(builder, entries)
    return entries


def classes_in(entry: Path) -> list[str]:
    """The paths of the class files in a folder or a jar."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(entry) as jar:
        return [name for name in jar.namelist() if name.endswith(".class")]
    return [str(file.relative_to(entry)) for file in entry.rglob("*.class")]


def _paths(builder: Builder, entry: str) -> list[Path]:
    if entry.startswith("@"):
        listed = builder.file(entry[1:], "classpath").read_text(encoding="utf-8-sig").strip()
        return [builder.source / path for path in listed.split(os.pathsep) if path]
    matches = glob.glob(builder.expand(entry, glob.escape), root_dir=builder.source, recursive=True)  # noqa: PTH207
    if not matches:
        raise ToolError(
            f"nothing matches `{entry}`. Make the build write it, or correct the `classpath` key.",
            builder.log,
        )
    return [builder.source / match for match in sorted(matches)]


def _require_base_code(builder: Builder, entries: Sequence[Path]) -> None:
    """Only released jars may come from elsewhere; a snapshot may be one installed from today."""
    assert builder.checkout.base_of
    checkouts = (builder.checkout, builder.checkout.base_of)
    places = [place for checkout in checkouts for place in (checkout.root, checkout.state)]

    def is_library(entry: Path) -> bool:
        is_released = entry.suffix == ".jar" and "SNAPSHOT" not in entry.name
        return is_released and not any(map(entry.resolve().is_relative_to, places))

    for entry in [entry for entry in entries if not is_library(entry)] or entries:
        builder.require_base_program(entry)
