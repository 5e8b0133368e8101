"""The failing inputs that libFuzzer saves. It never checks that a write has succeeded."""

import hashlib
import re
from pathlib import Path

from fuzzgate.model.errors import ToolError
from fuzzgate.system import disk


def read_artifact(file: Path) -> bytes:
    """Its name ends in the hash of the whole input, also if the disk has room again by now."""
    data, named = file.read_bytes(), re.search(r"-([0-9a-f]{40})$", file.name)
    if named and named[1] != hashlib.sha1(data, usedforsecurity=False).hexdigest():
        disk.require_writable()
        raise ToolError(
            f"the target failed, but the fuzzer could not save the whole input in {file.parent}. "
            "Check whether that disk is full or the size of files is limited, and run again."
        )
    return data
