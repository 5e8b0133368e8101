"""A sanitizer's report from a child of the harness, which the harness itself outlives."""

import re
from pathlib import Path

from fuzzgate import crashes
from fuzzgate.model.failure import Failure, Frame
from fuzzgate.system.checkout import Checkout

REPORT_END = rb"SUMMARY: \w+Sanitizer: .*\n"

_LONGEST_REPORT = 128 * 1024


class FirstReport:
    """Keeps the output that leads up to the first report, which a capped log may drop."""

    def __init__(self) -> None:
        self.text = ""
        self._recent = bytearray()

    def read(self, lines: bytes) -> None:
        if not self.text:
            end = re.search(REPORT_END, lines)
            self._recent += lines[: end.end()] if end else lines
            del self._recent[:-_LONGEST_REPORT]
            self.text = self._recent.decode(errors="replace") if end else ""


def has_report(log: str) -> bool:
    return bool(re.search(REPORT_END.decode(), log))


def child_failure(log: str, checkout: Checkout, runtime: str = "native") -> Failure | None:
    """A target may print an input that looks like a report, but that names none of our code."""

    def is_ours(frame: Frame) -> bool:
        if frame.file:
            return bool((source := checkout.sources.find(frame.file)) and source.path)
        return any(map(Path(frame.module).is_relative_to, (checkout.root, checkout.state)))

    failure = crashes.parse(log, runtime) if has_report(log) else None
    return failure if failure and any(map(is_ours, failure.frames)) else None
