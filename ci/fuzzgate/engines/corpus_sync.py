"""The working corpus, for engines that keep a corpus of their own in another form."""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fuzzgate.engines.values import FuzzJob
from fuzzgate.system.files import write_atomic

_WAIT_SECONDS = 5
_MOST_SPENT_ON_RESTARTS = 0.04


class CorpusSync:
    """Hands a job's inputs to the engine, and the engine's finds to the working corpus."""

    def __init__(self, job: FuzzJob) -> None:
        self._job = job
        self._known: set[str] = set()

    def inputs(self) -> Iterator[bytes]:
        """What the job starts from."""
        yield from (seed.read_bytes() for seed in sorted(self._job.seeds.iterdir()))
        yield from self.arrivals()

    def arrivals(self) -> Iterator[bytes]:
        """What others have put in since the last call."""
        names = set(os.listdir(self._job.corpus)) - self._known  # noqa: PTH208
        self._known |= names
        for name in sorted(names):
            with suppress(FileNotFoundError):  # Another leg has set it aside.
                yield (self._job.corpus / name).read_bytes()

    def keep(self, data: bytes) -> None:
        name = hashlib.sha1(data, usedforsecurity=False).hexdigest()
        if name not in self._known:
            self._known.add(name)
            write_atomic(self._job.corpus / name, data, staging=self._job.corpus.parent)


class OutputFolder:
    """A folder in which an engine writes files in place, so that a new one may be half written."""

    def __init__(self, folder: Path, prefix: str = "") -> None:
        self._folder = folder
        self._prefix = prefix
        self._seen: set[str] = set()
        self._taken: set[str] = set()

    def take(self, *, finished: bool) -> Iterator[tuple[str, bytes]]:
        """Each file once: if it was there at the last call too, or the engine has ended."""
        names = set(os.listdir(self._folder)) if self._folder.is_dir() else set()  # noqa: PTH208
        whole, self._seen = names if finished else names & self._seen, names
        for name in sorted(name for name in whole - self._taken if name.startswith(self._prefix)):
            with suppress(FileNotFoundError):  # It is being trimmed.
                data = (self._folder / name).read_bytes()
                self._taken.add(name)
                yield name, data


def restart_is_due(waiting_since: float, fuzzed: float, startup: float, left: float) -> bool:
    """Whether to start an engine again for inputs that it will not take in as it runs."""
    is_cheap = startup < _MOST_SPENT_ON_RESTARTS * fuzzed
    return is_cheap and left > 2 and time.monotonic() - waiting_since > _WAIT_SECONDS
