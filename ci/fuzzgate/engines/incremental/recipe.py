"""What is run in a build's copy of the checkout."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from fuzzgate.system import process


@dataclass(frozen=True)
class Site:
    root: Path
    """The copy of the catalog's root."""
    cwd: Path
    out: Path
    objects: Path
    """For a build tree. It is kept as long as the products in the copy are."""
    env: Mapping[str, str]
    execute: Callable[[process.Command], str]
    """Gives the command's output, or raises `ToolError`."""

    def run(self, *argv: str | Path, cwd: Path | None = None, **env: str) -> str:
        cwd = cwd or self.cwd
        return self.execute(process.Command(argv, cwd, {**self.env, "PWD": str(cwd), **env}))


class Recipe(Protocol):
    """Legs share a build if their recipes have the same `repr`."""

    def home(self, root: Path) -> str | None:
        """The name that the copy of `root` must have, if that matters."""

    @property
    def words(self) -> Sequence[str]:
        """The user's own text, in which paths outside the checkout may stand."""

    def follow(self, site: Site) -> None: ...


@dataclass(frozen=True)
class Script:
    text: str

    def home(self, root: Path) -> None:
        return None

    @property
    def words(self) -> Sequence[str]:
        return [self.text]

    def follow(self, site: Site) -> None:
        site.run(*process.shell(self.text))
