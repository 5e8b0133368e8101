"""The sample of the fuzzer's corpus that a producer may read."""

import os
import time
import zlib
from contextlib import suppress
from pathlib import Path

from fuzzgate.runs.leg import LegRun
from fuzzgate.store.corpus import WorkingCorpus, input_name
from fuzzgate.system.files import write_atomic

_REFRESH_SECONDS = 5
_LARGEST_BYTES = 1024 * 1024


class CorpusSample:
    """Copies, so that a producer cannot damage the corpus, named by their content."""

    def __init__(self, folder: Path, most: int, leg: LegRun) -> None:
        folder.mkdir()
        self.folder = folder
        self._most = most
        self._corpus = WorkingCorpus(leg.run.checkout, leg.leg.target_name)
        self._seeds = leg.passing_seeds
        self._due = time.monotonic()
        self._copies: dict[Path, str] = {}

    def refresh(self) -> None:
        """Does nothing if it was refreshed a moment ago."""
        if time.monotonic() < self._due:
            return
        copies = {}
        for file in self._choose():
            with suppress(OSError):
                copies[file] = self._copies.get(file) or input_name(file.read_bytes())
        # Out before in, so that the folder is never over its limit.
        for name in set(self._copies.values()) - set(copies.values()):
            with suppress(OSError):
                (self.folder / name).unlink()
        for file, name in copies.items():
            with suppress(OSError):
                if not (self.folder / name).exists():
                    write_atomic(self.folder / name, file.read_bytes(), staging=self.folder.parent)
        self._copies, self._due = copies, time.monotonic() + _REFRESH_SECONDS

    def _choose(self) -> list[Path]:
        """Half are the fuzzer's latest finds; the rest are spread evenly, and seldom change."""
        changed = {}
        for file in (*self._seeds, *self._corpus.files()):
            with suppress(OSError):
                if (facts := file.stat()).st_size <= _LARGEST_BYTES:
                    changed[file] = facts.st_mtime_ns
        files = sorted(changed, key=changed.__getitem__, reverse=True)
        latest, others = files[: self._most // 2], files[self._most // 2 :]
        others.sort(key=lambda file: zlib.crc32(os.fsencode(file.name)))
        return (latest + others)[: self._most]
