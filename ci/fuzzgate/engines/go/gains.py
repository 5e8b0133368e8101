"""What each input adds to the coverage, as Go says while it loads its corpus."""

import re
import time
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from fuzzgate.engines.go.function import STARTUP_SECONDS, FuzzFunction
from fuzzgate.engines.go.fuzzing import Replay, fuzz_command
from fuzzgate.engines.go.workers import Workers
from fuzzgate.engines.values import Outcome
from fuzzgate.model.errors import ToolError
from fuzzgate.system import process

_NEW_BITS = re.compile(rb"DEBUG processed an initial input, id: .*, new bits: (\d+)")
_BATCH_BYTES = 512 * 1024
_BYTES_PER_FILE = 1024
"""What a file costs beside its content."""


def gains(
    function: FuzzFunction, replay: Replay, inputs: Sequence[Path], timeout: float
) -> Iterator[Outcome]:
    """Go stops loading at a failing input, and is started again with those that have gained."""
    waiting, useful = deque(inputs), dict[bytes, None]()
    while waiting:
        if not (batch := _next_batch(function, waiting, useful)):
            return
        loading = _Loading(function, timeout)
        for bits in islice(loading.new_bits([*useful, *batch]), len(useful), None):
            file = batch.pop(content := next(iter(batch)))
            if bits:
                useful[content] = None
            yield Outcome(file, 0, alone=False, gain=bits)
        if batch:
            failing, *rest = batch.values()
            waiting.extendleft(reversed(rest))
            outcome = next(replay([failing], timeout))
            if not (outcome.failure or loading.was_stopped):
                raise ToolError("Go ended without trying every input. Run it again.", outcome.log)
            # A busy machine may have held it up. It may then add coverage, and must not be pruned.
            yield outcome if outcome.failure else replace(outcome, gain=1)


def _next_batch(
    function: FuzzFunction, waiting: deque[Path], useful: Collection[bytes]
) -> dict[bytes, Path]:
    """Go reads all its files before it runs one, so a deadline needs small batches."""
    batch: dict[bytes, Path] = {}
    room = max(_BATCH_BYTES, 3 * sum(len(content) + _BYTES_PER_FILE for content in useful))
    while waiting and room > 0:
        content = function.encoded((file := waiting.popleft()).read_bytes())
        if content and content not in useful:
            batch.setdefault(content, file)
            room -= len(content) + _BYTES_PER_FILE
    return batch


class _Loading:
    """One start of Go's fuzzer, which by itself would wait 10 s for an input that hangs."""

    def __init__(self, function: FuzzFunction, timeout: float) -> None:
        self.was_stopped = False
        self._function = function
        self._timeout = timeout

    def new_bits(self, contents: Sequence[bytes]) -> Iterator[int]:
        """Up to the first that fails. What Go has said before a deadline still counts."""
        function, new_bits = self._function, list[int]()

        def read(lines: bytes) -> None:
            new_bits.extend(map(int, _NEW_BITS.findall(lines)))

        with function.builder.scratch() as scratch:
            (cache := scratch / "cache" / function.coordinator).mkdir(parents=True)
            for number, content in enumerate(contents):
                # Go reports on files in order, but not by name.
                (cache / f"{number:08}").write_bytes(content)
            command = fuzz_command(function, scratch, f"{len(contents) + 1}x", 1, [])
            longest = function.builder.leg.target.deep_seconds + STARTUP_SECONDS
            watch = partial(self._stop_if_stuck, Workers(scratch), new_bits)
            try:
                process.run(command, timeout=longest, on_lines=read, on_tick=watch)
            except ToolError:
                yield from new_bits
                raise
        yield from new_bits[: len(contents)]

    def _stop_if_stuck(self, workers: Workers, reported: Sequence[int], pid: int) -> None:
        """Before its first report, the worker may still be starting."""
        if reported and time.monotonic() - workers.busy_since() > self._timeout:
            self.was_stopped = self.was_stopped or workers.abort_slowest(pid)
