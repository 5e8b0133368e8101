"""A command's temporary folders, named so that its supervisor can remove them after a kill."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

_prefix = "fuzzgate-"


def choose_prefix() -> None:
    """One that only this process and its later forks know."""
    global _prefix
    _prefix = f"fuzzgate-{os.urandom(5).hex()}-"


def folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix=_prefix, ignore_cleanup_errors=True)


def remove_all() -> None:
    # If no temporary folder can be written to, `gettempdir` raises.
    with suppress(OSError):
        for left in Path(tempfile.gettempdir()).glob(f"{_prefix}*"):
            shutil.rmtree(left, ignore_errors=True)
