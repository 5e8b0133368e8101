"""What each input adds to the coverage, as Go says while it loads its corpus."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from fuzzgate.engines.go.function import STARTUP_SECONDS, FuzzFunction
from fuzzgate.engines.go.fuzzing import WARMED_UP, Replay, fuzz_command
from fuzzgate.engines.values import Outcome
from fuzzgate.model.errors import ToolError
from fuzzgate.system import process

_NEW_BITS = re.compile(rb"DEBUG processed an initial input, id: .*, new bits: (\d+)")
_FIRST_BATCH = 500


def gains(
    function: FuzzFunction, replay: Replay, inputs: Sequence[Path], timeout: float
) -> Iterator[Outcome]:
    """Go stops loading at a failing input, so each batch is replayed first."""
    useful: list[bytes] = []
    done = 0
    while batch := inputs[done : done + max(_FIRST_BATCH, 2 * len(useful))]:
        done += len(batch)
        passed = []
        for outcome in replay(batch, timeout):
            if outcome.failure:
                yield outcome
            else:
                passed.append((outcome, function.encoded(outcome.input.read_bytes()) or b""))
        bits = _new_bits(function, [*useful, *(content for _, content in passed)])
        for content in useful:
            del bits[content]
        for outcome, content in passed:
            useful += [content] if (gain := bits.pop(content, 0)) else []
            yield replace(outcome, gain=gain)


def _new_bits(function: FuzzFunction, contents: Sequence[bytes]) -> dict[bytes, int]:
    if not (contents := [*dict.fromkeys(filter(None, contents))]):
        return {}
    new_bits: list[int] = []
    loaded = []

    def read(lines: bytes) -> None:
        new_bits.extend(map(int, _NEW_BITS.findall(lines)))
        loaded.extend(WARMED_UP.findall(lines))

    with function.builder.scratch() as scratch:
        (cache := scratch / "cache" / function.coordinator).mkdir(parents=True)
        for number, content in enumerate(contents):
            # Go reports on files in order, but not by name.
            (cache / f"{number:08}").write_bytes(content)
        command = fuzz_command(function, scratch, f"{len(contents) + 1}x", 1, [])
        timeout = function.builder.leg.target.deep_seconds + STARTUP_SECONDS
        done = process.run(command, timeout=timeout, on_lines=read)
    if not loaded or len(new_bits) < len(contents):
        raise ToolError(f"Go {done.ending} without trying every input", done.log)
    return dict(zip(contents, new_bits, strict=False))
