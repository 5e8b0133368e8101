"""What `init` tells the user about each thing that it does."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fuzzgate.adopt.pins import text_at
from fuzzgate.system.files import write_atomic


@dataclass(frozen=True)
class Action:
    kind: Literal[
        "wrote", "updated", "kept", "removed", "found", "skipped", "to do", "note", "warning"
    ]
    text: str

    @property
    def file(self) -> str | None:
        return self.text if self.kind in ("wrote", "updated", "kept") else None


def write(root: Path, path: str, text: str) -> Action:
    if (present := text_at(root / path)) == text:
        return Action("kept", path)
    write_atomic((root / path).resolve(), text)
    return Action("wrote" if present is None else "updated", path)
