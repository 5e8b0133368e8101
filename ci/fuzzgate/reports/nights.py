"""The change from the night before, in words that every format shares."""

from dataclasses import dataclass

from fuzzgate.model.report import LegReport, Report


@dataclass(frozen=True)
class NightChange:
    leg: str
    since: str
    coverage: str
    corpus: str
    speed: str
    findings: str


def changes(report: Report) -> list[NightChange]:
    return [change for leg in report.targets if (change := _change(leg))]


def _change(leg: LegReport) -> NightChange | None:
    if not (before := leg.night_before):
        return None
    new, gone = {*leg.findings} - {*before.findings}, {*before.findings} - {*leg.findings}
    counts = {"new": len(new), "again": len(leg.findings) - len(new), "not seen again": len(gone)}
    faster = f" ({leg.per_second / before.per_second - 1:+.0%})" if before.per_second else ""
    return NightChange(
        leg=leg.name,
        since=f"{before.started:%Y-%m-%d}",
        coverage=_moved(leg.coverage, before.coverage),
        corpus=_moved(leg.corpus_at_end, before.corpus),
        speed=f"{leg.per_second:,.0f}{faster}",
        findings=", ".join(f"{count} {what}" for what, count in counts.items() if count) or "none",
    )


def _moved(now: int | None, before: int | None) -> str:
    if now is None or before is None:
        return "" if now is None else f"{now:,}"
    return f"{now:,} ({now - before:+,})" if now != before else f"{now:,} (no change)"
