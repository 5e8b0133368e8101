"""The failures that a fuzzer caught without stopping.

It writes them into a folder: `N.log` and then `N.input`, for N from 0. The Nth 64-bit number in
`counts` says how many failures that input stands for.
"""

from array import array
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from fuzzgate.engines.values import FailingInput, Watcher


class RecoveredFailures:
    def __init__(
        self, folder: Path, watcher: Watcher, read: Callable[[bytes, str], FailingInput]
    ) -> None:
        """`read` gets an input and its log."""
        self._folder = folder
        self._watcher = watcher
        self._read = read
        self.reported: list[FailingInput] = []

    def pass_on_new(self) -> None:
        while (file := self._folder / f"{len(self.reported)}.input").exists():
            log = file.with_suffix(".log").read_text(errors="replace")
            self.reported.append(self._read(file.read_bytes(), log))
            self._watcher.failure(self.reported[-1])

    def pass_on_rest(self) -> None:
        """Once the fuzzer has ended."""
        self.pass_on_new()
        counts = array("Q", (self._folder / "counts").read_bytes() if self.reported else b"")
        for failing, count in zip(self.reported, counts, strict=False):
            if count > 1:
                self._watcher.failure(replace(failing, count=count - 1))
