"""`summary.md`, which is also the workflow's step summary."""

from collections.abc import Iterable, Iterator

from fuzzgate.model.report import Finding, LegReport, Report
from fuzzgate.model.status import Verdict
from fuzzgate.reports import change, nights, phrases
from fuzzgate.reports.text import block, cell, code, prose

MAX_BYTES = 900_000
"""GitHub drops a step summary of more than 1 MiB whole."""

MARKS = {
    Verdict.PASS: "✅",
    Verdict.FAIL: "❌",
    Verdict.ERROR: "⚠️",
    Verdict.QUARANTINED: "⏸️",
    Verdict.UNAFFECTED: "⏭️",
}


def summary(report: Report) -> str:
    kept = as_many_as_fit(_sections(report), MAX_BYTES, "The rest is in `report.json`.")
    return "\n\n".join(kept) + "\n"


def as_many_as_fit(sections: Iterable[str], most_bytes: int, rest: str) -> Iterator[str]:
    """`rest` stands for those that do not."""
    size = 0
    for section in sections:
        size += len(section.encode()) + 2
        if size > most_bytes:
            yield rest
            return
        yield section


def coverage_of_change(report: Report, line_limit: int) -> Iterator[str]:
    if report.change:
        answer, *details = (prose(line, line_limit) for line in change.sentences(report.change))
        yield "\n".join([f"**{answer}**", *(f"- {detail}" for detail in details)])


def problems(report: Report) -> list[str]:
    of_legs = (f"{code(leg.name)}: {prose(leg.error)}" for leg in report.targets if leg.error)
    return [*map(prose, report.errors), *of_legs]


def _sections(report: Report) -> Iterator[str]:
    mark = MARKS[report.verdict]
    yield f"## {mark} fuzzgate {prose(report.run)}: {phrases.verdict(report, report)}"
    yield f"{phrases.headline(report).capitalize()}."
    yield from coverage_of_change(report, 2000)
    yield from listed("Not shown to pass", problems(report))
    yield from listed(
        "This change adds", [prose(a) for a in report.base.added] if report.base else []
    )
    for finding in report.findings:
        yield _finding(finding)
    yield "### Targets"
    header = ["| Target | Verdict | Check | Replay | Fuzz |", "|---|---|---|---|---|"]
    yield "\n".join([*header, *map(_row, report.targets)])
    yield from listed("What ran, and why", [prose(s, 2000) for s in phrases.selection(report)])
    yield from _since_last_night(report)
    notes = [prose(notice) for notice in report.notices]
    notes += [prose(report.base.problem)] if report.base and report.base.problem else []
    notes += [
        f"{code(leg.name)}: {prose(remark, 2000)}"
        for leg in report.targets
        for remark in phrases.remarks(leg)
    ]
    yield from listed("Notes", notes)


def _since_last_night(report: Report) -> Iterator[str]:
    rows = [
        f"| {code(c.leg)} | {c.since} | {c.coverage} | {c.corpus} | {c.speed} | {c.findings} |"
        for c in nights.changes(report)
    ]
    if rows:
        header = "| Target | Compared with | Coverage | Corpus | Executions a second | Findings |"
        rule = "|---|---|--:|--:|--:|---|"
        yield "\n".join(["### Since the night before", "", header, rule, *rows])


def listed(title: str, items: list[str]) -> Iterator[str]:
    if items:
        yield f"### {title}\n\n" + "\n".join(f"- {item}" for item in items)


def _row(leg: LegReport) -> str:
    stages = {s.name: f"{MARKS[s.verdict]} {prose(s.detail, 160)}" for s in leg.stages}
    cells = [code(leg.name), f"{MARKS[leg.verdict]} {leg.verdict}"]
    cells += [stages.get(name, "") for name in ("check", "replay", "fuzz")]
    return f"| {' | '.join(map(cell, cells))} |"


def _finding(finding: Finding) -> str:
    worst, targets = finding.occurrences[0], ", ".join(map(code, finding.targets))
    title = f"### {'❌ ' if finding.blocks else ''}{finding.status}: {code(finding.title)}"
    facts = [
        f"- Finding {code(finding.id)} ({finding.impact}) in {targets}",
        f"- At {code(str(finding.location))}" if finding.location else "",
        f"- {'Blocks' if finding.blocks else 'Does not block'}: {prose(worst.reason)}",
        finding.input and f"- Input {code(finding.input)}: {phrases.input_facts(finding)}",
        worst.source and f"- Source: {prose(worst.source)}",
        worst.decoded and f"- It decodes to {code(worst.decoded)}",
        "" if worst.command else f"- {prose(phrases.why_no_command(worst))}",
    ]
    details = f"{finding.message[:2000]}\n{phrases.stack_lines(finding)}".strip()
    blocks = [details and block(details), worst.command and block(worst.command, "sh")]
    return "\n\n".join(filter(None, [title, "\n".join(filter(None, facts)), *blocks]))
