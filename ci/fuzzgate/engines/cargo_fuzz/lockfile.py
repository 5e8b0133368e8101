"""Cargo writes a Cargo.lock where there is none, and cannot be told to put it elsewhere."""

import re
from contextlib import suppress
from pathlib import Path

from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError
from fuzzgate.system.files import sha256, write_atomic


def provide_lockfile(builder: Builder, crate: Path) -> None:
    """A workspace without one has ours for this run. It is kept, so that versions stay put."""
    # What is wrong with a manifest is for the build to say.
    with suppress(ToolError):
        argv = ["cargo", "locate-project", "--workspace", "--message-format=plain"]
        log = builder.step(argv, "cargo locate-project", cwd=crate) if crate.is_dir() else ""
        if workspace := re.search(r"^(/.*)/Cargo\.toml$", log, re.MULTILINE):
            lockfile = Path(workspace[1], "Cargo.lock")
            builder.workspace.once(lockfile, lambda: _provide(builder, lockfile))


def _provide(builder: Builder, lockfile: Path) -> None:
    if lockfile.exists():
        return
    kept = builder.checkout.state / "cargo" / f"{sha256(bytes(lockfile))[:12]}.lock"

    def save_and_remove() -> None:
        with suppress(FileNotFoundError):
            write_atomic(kept, lockfile.read_bytes())
            lockfile.unlink()

    builder.workspace.at_end(save_and_remove)
    if kept.exists():
        write_atomic(lockfile, kept.read_bytes())
