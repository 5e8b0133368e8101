"""How an engine finds its harnesses in a repository."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from fuzzgate.model.events import Emit
from fuzzgate.system.sources import SourceTree


@dataclass(frozen=True)
class Discovery:
    """A harness found in a repository."""

    name: str
    file: str
    keys: Mapping[str, object]
    """Its catalog entry."""
    note: str = ""
    """What the user should check, if the entry is a guess."""


@dataclass(frozen=True)
class Progress:
    """How a slow search tells the user what it does."""

    say: Callable[[str], None]
    emit: Emit


@dataclass(frozen=True)
class Discoverer:
    discover: Callable[[SourceTree], Sequence[Discovery]]
    """Reads files only: it runs where no toolchain is installed."""
    covers: Callable[[str, Any, Discovery], bool]
    """Whether the catalog's target of this name fuzzes a discovered harness."""
    is_exact: bool = False
    """It finds every harness and nothing else."""
    keys_from_name: Mapping[str, str] = field(default_factory=dict)
    """Keys that default to the target's name, `{}`. A renamed discovery must spell them out."""
    with_builds: Callable[[SourceTree, Sequence[Discovery], Progress], list[Discovery]] | None = (
        None
    )
    """For `init` alone: tries the project's own builds, and gives the entries that they suggest."""
