"""Finds Go harnesses."""

import os
from pathlib import Path

from fuzzgate.engines.discovery import Discoverer, Discovery
from fuzzgate.engines.go import GoTarget
from fuzzgate.engines.go.source import discover


def covers(name: str, target: GoTarget, found: Discovery) -> bool:
    if (target.func or name) != found.keys.get("func", found.name):
        return False
    folder, written = Path(found.file).parent, Path(target.package)
    if folder in (written, target.dir / written):
        return True
    # An import path ends with the package's folder within its module.
    has_domain = "." in "".join(written.parts[:1]).strip(".")
    inside = Path(os.path.relpath(folder, target.dir)).as_posix()
    return has_domain and (inside == "." or target.package.endswith(f"/{inside}"))


DISCOVERER = Discoverer(discover, covers, is_exact=True, keys_from_name={"func": "{}"})
