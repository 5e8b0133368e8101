"""A checkout of the user's repository, and where fuzzgate keeps things for it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fuzzgate.model.errors import ToolError
from fuzzgate.system.sources import SourceTree

CATALOG = "fuzz/targets.yml"
REGISTRY = "fuzz/findings"
CORPUS = "corpus"
QUARANTINE = "corpus/_quarantine"
STATE = ".fuzzgate"


@dataclass(frozen=True)
class Checkout:
    root: Path
    state: Path
    """Builds and the working corpus; safe to delete."""
    base_of: "Checkout | None" = None
    """For the base commit: today's checkout, whose code must not run here."""

    @classmethod
    def around(cls, folder: Path) -> "Checkout":
        """The nearest folder with a catalog; without one, the repository's root or `folder`."""
        folder = folder.resolve()
        roots = (
            candidate
            for candidate in (folder, *folder.parents)
            if (candidate / CATALOG).exists() or (candidate / ".git").exists()
        )
        root = next(roots, folder)
        return cls(root, Path(os.environ.get("FUZZGATE_STATE") or root / STATE).resolve())

    @cached_property
    def sources(self) -> "SourceTree":

        return SourceTree(self.root)

    def working_corpus(self, target_name: str) -> Path:
        return self.state / "corpus" / target_name

    def relative(self, path: Path) -> str:
        """The path as a user at the root would write it."""
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def require_base_code(self, files: Iterable[str]) -> None:
        """On the base, refuse source files that are today's, or copies of today's changes."""
        if self.base_of is None:
            return
        for file in files:
            path = Path(os.path.realpath(self.root / file))
            if path.is_relative_to(self.root) or path.is_relative_to(self.state):
                continue
            today = self.base_of.sources.find(str(path))
            if today is None or today.path is None or not path.exists() or not any(today.lines):
                continue
            if path == self.base_of.root / today.path or self.sources.find(today.path) != today:
                raise ToolError(f"it ran today's {today.path} in place of its own")
