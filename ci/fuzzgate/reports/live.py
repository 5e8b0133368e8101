"""A table of the running legs, redrawn in a terminal."""

from dataclasses import dataclass, field
from typing import Self

from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from fuzzgate.model.events import (
    BuildOutput,
    Event,
    EvidenceFound,
    LegEnded,
    Progressed,
    StageStarted,
)
from fuzzgate.reports.terminal import Terminal

_MOST_ROWS = 20
_DOING = {
    "check": "building",
    "replay": "replaying saved inputs",
    "fuzz": "fuzzing",
    "triage": "examining failures",
    "retime": "timing slow inputs",
    "coverage": "measuring which lines ran",
    "reads": "listing its files",
}


@dataclass
class _Row:
    stage: str = ""
    budget: float | None = None
    progress: Progressed | None = None
    findings: set[str] = field(default_factory=set)
    building: str = ""
    ended: bool = False


class LiveTerminal(Terminal):
    def __init__(self) -> None:
        super().__init__()
        self._rows: dict[str, _Row] = {}
        self._live = Live(get_renderable=self._table, refresh_per_second=4, transient=True)

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def show(self, event: Event) -> None:
        match event:
            case StageStarted(leg, stage, budget):
                row = self._rows.setdefault(leg, _Row())
                row.stage, row.budget, row.building = stage, budget, ""
            case BuildOutput(leg, _, seconds) if leg in self._rows:
                self._rows[leg].building = f" ({seconds:.0f} s) {self._builds.doing(event)[:40]}"
            case Progressed(leg):
                self._rows[leg].progress = event
            case EvidenceFound(leg, finding):
                self._rows[leg].findings.add(finding.id)
            case LegEnded(report) if report.name in self._rows:
                row = self._rows[report.name]
                row.stage, row.building, row.ended = report.verdict, "", True

    def _table(self) -> Table:
        table = Table("target", "doing", "", box=None, header_style="dim")
        for title in ("time left", "inputs tried", "failures"):
            table.add_column(title, justify="right")
        rows = sorted(self._rows.copy().items(), key=lambda item: item[1].ended)
        for leg, row in rows[:_MOST_ROWS]:
            now = row.progress
            left = now.seconds_left if now and row.stage == "fuzz" else None
            table.add_row(
                Text(leg, "bold"),
                Text(_DOING.get(row.stage, row.stage) + row.building),
                ProgressBar(row.budget, row.budget - left, 16) if row.budget and left else "",
                "" if left is None else f"{left:.0f} s",
                f"{now.executions:,}" if now else "",
                Text(str(len(row.findings) or ""), "red"),
            )
        return table
