"""What the page shows that takes more than a look-up in the report."""

from dataclasses import dataclass
from datetime import date

from fuzzgate.model.change import ChangedFile
from fuzzgate.model.report import Report
from fuzzgate.model.words import counted
from fuzzgate.reports import phrases

HEX_BYTES = 512
_ROW_BYTES = 16


@dataclass(frozen=True)
class HexView:
    rows: list[tuple[str, str, str]]
    """The offset, the bytes and their text."""
    left_out: int


@dataclass(frozen=True)
class Quarantined:
    kind: str
    name: str
    days: int | None
    terms: str

    @property
    def age(self) -> str:
        return "unknown" if self.days is None else counted(self.days, "day")


def hex_view(data: bytes) -> HexView:
    starts = range(0, min(len(data), HEX_BYTES), _ROW_BYTES)
    rows = [_row(start, data[start : start + _ROW_BYTES]) for start in starts]
    return HexView(rows, max(0, len(data) - HEX_BYTES))


def _row(offset: int, data: bytes) -> tuple[str, str, str]:
    text = "".join(chr(byte) if 32 <= byte < 127 else "·" for byte in data)
    return f"{offset:04x}", data.hex(" ").ljust(3 * _ROW_BYTES - 1), text


def quarantines(report: Report) -> list[Quarantined]:
    """Quarantined targets and open findings, oldest first."""

    def days(since: date | None) -> int | None:
        return max(0, (report.started.date() - since).days) if since else None

    found = {}
    for leg in report.targets:
        if terms := leg.quarantine:
            text = phrases.quarantine_terms(terms) + "; it can be lifted" * leg.liftable
            found["target", leg.target] = days(terms.since), text
        for retest in leg.retests:
            text = f"{retest.title}; its reproducer: {retest.result}"
            found.setdefault(("finding", retest.id), (days(retest.since), text))
    rows = [Quarantined(*key, *value) for key, value in found.items()]
    return sorted(rows, key=lambda row: -(row.days or 0))


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{round(seconds, 1):g} s"
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def line_states(file: ChangedFile) -> dict[int, str]:
    return {
        line: state for state in ("executed", "missed", "unlinked") for line in getattr(file, state)
    }
