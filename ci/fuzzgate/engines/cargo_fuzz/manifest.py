"""A fuzz crate's targets, read from its Cargo.toml as cargo-fuzz reads them."""

import posixpath
import tomllib
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from pydantic import BaseModel, Field

from fuzzgate.engines.conventions import nearest_file, safe_name, text_of
from fuzzgate.engines.discovery import Discovery
from fuzzgate.system.sources import SourceTree

MANIFEST = "Cargo.toml"


class Bin(BaseModel):
    name: str
    path: str | None = None
    required_features: list[str] = Field([], alias="required-features")

    @property
    def source(self) -> str:
        return self.path or f"src/bin/{self.name}.rs"


class _Metadata(BaseModel):
    is_fuzz_crate: bool = Field(False, alias="cargo-fuzz")


class _Package(BaseModel):
    metadata: _Metadata


class _Manifest(BaseModel):
    package: _Package
    bin: list[Bin] = []


def bins_of(manifest: str) -> list[Bin]:
    """Nothing, unless it is a fuzz crate's. What is wrong with a manifest is cargo's to say."""
    with suppress(ValueError, RecursionError):
        read = _Manifest.model_validate(tomllib.loads(manifest))
        return read.bin if read.package.metadata.is_fuzz_crate else []
    return []


@dataclass(frozen=True)
class _Found:
    folder: str
    bin: Bin


def discover(tree: SourceTree) -> list[Discovery]:
    found = [
        _Found(posixpath.dirname(file) or ".", entry)
        for file in tree.files
        if posixpath.basename(file) == MANIFEST and "cargo-fuzz" in (text := text_of(tree, file))
        for entry in bins_of(text)
    ]
    uses = Counter(each.bin.name for each in found)
    return [_describe(tree, each, is_unique=uses[each.bin.name] == 1) for each in found]


def _describe(tree: SourceTree, found: _Found, *, is_unique: bool) -> Discovery:
    folder, entry = found.folder, found.bin
    crate = folder.removesuffix("fuzz").strip("/.")
    name = safe_name(entry.name if is_unique or not crate else f"{crate}-{entry.name}")
    source = posixpath.normpath(posixpath.join(folder, entry.source))
    keys = {
        "fuzz_dir": folder if folder != "fuzz" else None,
        "bin": entry.name if entry.name != name else None,
        "dict": nearest_file(tree, [f"{entry.name}.dict"], source),
    }
    return Discovery(name, source, {key: value for key, value in keys.items() if value})
