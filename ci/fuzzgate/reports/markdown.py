"""`summary.md`, which is also the workflow's step summary."""

from collections.abc import Iterator

from fuzzgate.model.report import Finding, LegReport, Report
from fuzzgate.model.status import Verdict
from fuzzgate.reports import change, nights, phrases
from fuzzgate.reports.text import block, cell, code, prose

MAX_BYTES = 900_000
"""GitHub drops a step summary of more than 1 MiB whole."""

_MARKS = {
    Verdict.PASS: "✅",
    Verdict.FAIL: "❌",
    Verdict.ERROR: "⚠️",
    Verdict.QUARANTINED: "⏸️",
    Verdict.UNAFFECTED: "⏭️",
}


def summary(report: Report) -> str:
    kept, size = [], 0
    for section in _sections(report):
        size += len(section.encode()) + 2
        if size > MAX_BYTES:
            kept.append("The rest is in `report.json`.")
            break
        kept.append(section)
    return "\n\n".join(kept) + "\n"


def _sections(report: Report) -> Iterator[str]:
    mark = _MARKS[report.verdict]
    yield f"## {mark} fuzzgate {prose(report.run)}: {phrases.verdict(report, report)}"
    yield f"{phrases.headline(report).capitalize()}."
    if report.change:
        answer, *details = (prose(sentence, 2000) for sentence in change.sentences(report.change))
        yield "\n".join([f"**{answer}**", *(f"- {detail}" for detail in details)])
    problems = [prose(error) for error in report.errors]
    problems += [f"{code(leg.name)}: {prose(leg.error)}" for leg in report.targets if leg.error]
    yield from _listed("Not shown to pass", problems)
    yield from _listed(
        "This change adds", [prose(a) for a in report.base.added] if report.base else []
    )
    for finding in report.findings:
        yield _finding(finding)
    yield "### Targets"
    header = ["| Target | Verdict | Check | Replay | Fuzz |", "|---|---|---|---|---|"]
    yield "\n".join([*header, *map(_row, report.targets)])
    yield from _listed("What ran, and why", [prose(s, 2000) for s in phrases.selection(report)])
    yield from _since_last_night(report)
    notes = [prose(notice) for notice in report.notices]
    notes += [prose(report.base.problem)] if report.base and report.base.problem else []
    notes += [
        f"{code(leg.name)}: {prose(remark, 2000)}"
        for leg in report.targets
        for remark in phrases.remarks(leg)
    ]
    yield from _listed("Notes", notes)


def _since_last_night(report: Report) -> Iterator[str]:
    rows = [
        f"| {code(c.leg)} | {c.since} | {c.coverage} | {c.corpus} | {c.speed} | {c.findings} |"
        for c in nights.changes(report)
    ]
    if rows:
        header = "| Target | Compared with | Coverage | Corpus | Executions a second | Findings |"
        rule = "|---|---|--:|--:|--:|---|"
        yield "\n".join(["### Since the night before", "", header, rule, *rows])


def _listed(title: str, items: list[str]) -> Iterator[str]:
    if items:
        yield f"### {title}\n\n" + "\n".join(f"- {item}" for item in items)


def _row(leg: LegReport) -> str:
    stages = {s.name: f"{_MARKS[s.verdict]} {prose(s.detail, 160)}" for s in leg.stages}
    cells = [code(leg.name), f"{_MARKS[leg.verdict]} {leg.verdict}"]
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
