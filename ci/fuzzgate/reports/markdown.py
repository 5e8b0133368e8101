"""`summary.md`, which is also the workflow's step summary."""

from collections.abc import Iterable, Iterator

from fuzzgate.model.report import LegReport, Report
from fuzzgate.model.status import Verdict
from fuzzgate.reports import advice, change, finding_markdown, nights, phrases
from fuzzgate.reports.links import Links
from fuzzgate.reports.reproduction import Evidence, in_any_clone, read
from fuzzgate.reports.text import block, cell, code, folded, prose

MAX_BYTES = 900_000
"""GitHub drops a step summary of more than 1 MiB whole."""

PROBLEMS = "Problems with the run"
_LOGS_QUOTED = 3

MARKS = {
    Verdict.PASS: "✅",
    Verdict.FAIL: "❌",
    Verdict.ERROR: "⚠️",
    Verdict.QUARANTINED: "⏸️",
    Verdict.UNAFFECTED: "⏭️",
}


def summary(report: Report, evidence: Evidence = lambda _: b"", links: Links | None = None) -> str:
    sections = _sections(report, evidence, links or Links())
    kept = as_many_as_fit(sections, MAX_BYTES, "The rest is in `report.json`.")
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


def _sections(report: Report, evidence: Evidence, links: Links) -> Iterator[str]:
    mark = MARKS[report.verdict]
    yield f"## {mark} fuzzgate {prose(report.run)}: {phrases.verdict(report, report)}"
    yield f"**{phrases.headline(report).capitalize()}.**"
    yield from coverage_of_change(report, 2000)
    if report.verdict is not Verdict.PASS or report.findings:
        yield advice.WHAT_FUZZING_IS
    for finding in (finding for finding in report.findings if finding.blocks):
        yield finding_markdown.whole(finding, report, evidence, links)
    yield from listed(PROBLEMS, problems(report))
    yield from _failed_stages(report, evidence)
    added = report.base.added if report.base else []
    yield from listed("This change tells the check to accept", [*map(prose, added)])
    for finding in (finding for finding in report.findings if not finding.blocks):
        yield finding_markdown.whole(finding, report, evidence, links)
    yield "### Targets"
    header = ["| Target | Result | Build | Saved inputs | Fuzzing |", "|---|---|---|---|---|"]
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
    terms = (f"- **{term}:** {meaning}" for term, meaning in advice.GLOSSARY.items())
    yield folded("What these words mean", "\n".join(terms))


def _failed_stages(report: Report, evidence: Evidence) -> Iterator[str]:
    """Most often a harness that a change has broken. Many legs then say the same."""
    failed = [(t, s) for t in report.targets for s in t.stages if s.verdict is Verdict.ERROR]
    for leg, stage in [] if report.interrupted else failed[:_LOGS_QUOTED]:
        for log in finding_markdown.log_end(read(evidence, stage.log) or b""):
            yield f"From the log of {code(leg.name)}:\n\n{log}"
        if report.run == "smoke":
            command = in_any_clone(f"fuzzgate smoke {leg.name}")
            yield f"To try {code(leg.name)} in your checkout:\n\n{block(command, 'sh')}"


def _since_last_night(report: Report) -> Iterator[str]:
    rows = [
        f"| {code(c.leg)} | {c.since} | {c.coverage} | {c.corpus} | {c.speed} | {c.findings} |"
        for c in nights.changes(report)
    ]
    if rows:
        header = "| Target | Compared with | Branches | Inputs kept | Inputs a second | Findings |"
        rule = "|---|---|--:|--:|--:|---|"
        yield "\n".join(["### Since the night before", "", header, rule, *rows])


def listed(title: str, items: list[str]) -> Iterator[str]:
    if items:
        yield f"### {title}\n\n" + "\n".join(f"- {item}" for item in items)


def _row(leg: LegReport) -> str:
    stages = {s.name: f"{MARKS[s.verdict]} {prose(s.detail)}" for s in leg.stages}
    cells = [code(leg.name), f"{MARKS[leg.verdict]} {leg.verdict}"]
    cells += [stages.get(name, "") for name in ("check", "replay", "fuzz")]
    return f"| {' | '.join(map(cell, cells))} |"
