"""Screens a producer's files: failing ones go to triage, and the others to the fuzzer."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from fuzzgate.engines.abilities import Prunes
from fuzzgate.engines.values import FailingInput, Outcome
from fuzzgate.model.errors import ToolError
from fuzzgate.model.producer import Contribution, Producer
from fuzzgate.runs.leg import LegRun
from fuzzgate.runs.producers.inbox import FileVersion
from fuzzgate.store.corpus import WorkingCorpus, input_name
from fuzzgate.system.files import write_atomic
from fuzzgate.triage.values import Provenance

MAX_CANDIDATE_BYTES = 16 * 1024 * 1024
SCREEN_SECONDS = 3
"""An input that runs for longer is timed later, as a hang, and holds up no others."""

_ANNOUNCE_AFTER_SECONDS = 1.1


class Screener:
    def __init__(self, leg: LegRun, producer: Producer, tally: Contribution, home: Path) -> None:
        self._leg = leg
        self._corpus = WorkingCorpus(leg.run.checkout, leg.leg.target_name)
        self._started = time.monotonic()
        self._timeout = leg.triage.hangs.short_timeout(SCREEN_SECONDS)
        self._tally = tally
        self._largest_seed = producer.largest_seed(leg.target.max_len)
        self._seen = {input_name(seed.read_bytes()) for seed in leg.passing_seeds}
        self._pool = home / "pool" if producer.reduces else None
        """What coverage needs of all the seeds so far."""
        self.refusal = ""
        """Why the engine would not run a file, the first time that happened."""
        self._unannounced: deque[tuple[float, str]] = deque()

    def take(
        self, versions: Sequence[FileVersion], is_late: Callable[[], bool], *, seeds: bool
    ) -> None:
        largest = self._largest_seed if seeds else MAX_CANDIDATE_BYTES
        pooled = []
        with self._leg.builder.scratch() as scratch:
            # Copies: the producer may change its files between the screening and their use.
            names = self._copy_new(versions, largest, scratch)
            for outcome in self._screen(list(names), is_late):
                data = outcome.input.read_bytes()
                if outcome.failure:
                    self._triage(data, outcome, names[outcome.input])
                elif len(data) > self._largest_seed:
                    self._tally.too_large += 1
                elif seeds and self._pool:
                    pooled.append(data)
                else:
                    self._keep(data)
                self.announce()
        if pooled and self._pool:
            self._reduce(pooled, self._pool)

    def announce(self) -> bool:
        """Touch new seeds once more, and say whether that was the last of them.

        A fuzzer that compares times in whole seconds misses what came just after it last looked.
        """
        while self._unannounced and self._unannounced[0][0] <= time.monotonic():
            self._corpus.touch(self._unannounced.popleft()[1])
        return not self._unannounced

    def _screen(self, files: Sequence[Path], is_late: Callable[[], bool]) -> Iterator[Outcome]:
        """An engine may refuse a whole batch for one file that is not in its format."""
        done = 0
        try:
            for outcome in self._leg.triage.replayer.replay_files(files, self._timeout):
                yield outcome
                done += 1
                if is_late():
                    return
        except ToolError as error:
            self.refusal = self.refusal or str(error)
            rest, middle = files[done:], (len(files) - done) // 2
            for half in (rest[:middle], rest[middle:]) if middle else ():
                if not is_late():
                    yield from self._screen(half, is_late)

    def _copy_new(
        self, versions: Sequence[FileVersion], largest: int, folder: Path
    ) -> dict[Path, str]:
        names = {}
        for version in versions:
            if version.is_plain and version.size > largest:
                self._tally.too_large += 1
            elif (data := version.read()) is not None:
                name = input_name(data)
                if name in self._seen or (self._corpus.folder / name).exists():
                    self._tally.duplicates += 1
                    continue
                self._seen.add(name)
                (folder / name).write_bytes(data)
                names[folder / name] = version.path.name
        return names

    def _triage(self, data: bytes, outcome: Outcome, name: str) -> None:
        assert outcome.failure
        self._tally.failing += 1
        provenance = Provenance(name, self._tally.name, time.monotonic() - self._started)
        self._leg.triage.take(
            FailingInput(data, outcome.failure, outcome.log, name), provenance, self._timeout
        )

    def _keep(self, data: bytes) -> None:
        if not self._corpus.add(data):
            self._tally.duplicates += 1
            return
        self._tally.kept += 1
        due = time.monotonic() + _ANNOUNCE_AFTER_SECONDS
        self._unannounced.append((due, input_name(data)))

    def _reduce(self, batch: Sequence[bytes], pool: Path) -> None:
        """An engine that cannot prune keeps them all."""
        for data in batch:
            write_atomic(pool / input_name(data), data)
        needed = set(batch)
        with self._leg.builder.scratch() as kept, suppress(ToolError):
            if isinstance(harness := self._leg.harness(), Prunes):
                harness.prune(pool, kept)
                needed &= {file.read_bytes() for file in kept.iterdir()}
        for data in batch:
            if data in needed:
                self._keep(data)
            else:
                self._tally.redundant += 1
                (pool / input_name(data)).unlink()
