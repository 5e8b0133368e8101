"""Shows a report on the workflow run's page: annotations, and the step summary."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import click

from fuzzgate.model.change import Change
from fuzzgate.model.report import Finding, Report
from fuzzgate.reports import advice, phrases
from fuzzgate.reports.change import never_reached
from fuzzgate.reports.links import Links
from fuzzgate.reports.markdown import summary
from fuzzgate.reports.reproduction import Evidence, reproduction_of
from fuzzgate.reports.terminal import is_in_workflow
from fuzzgate.reports.text import printable

PER_LEVEL = 10
"""GitHub drops a step's further annotations, and cuts a message at 4,096 characters."""
_MESSAGE_CHARACTERS = 4000
_COMMAND_CHARACTERS = 1000

Level = Literal["error", "warning", "notice"]

_IN_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_DATA | str.maketrans({":": "%3A", ",": "%2C"})


@dataclass(frozen=True)
class Annotation:
    level: Level
    message: str
    title: str = "fuzzgate"
    file: str = ""
    line: int = 0

    def __str__(self) -> str:
        given = {"file": self.file, "line": self.line, "title": self.title[:200]}
        properties = ",".join(
            f"{key}={_inert(str(value)).translate(_IN_PROPERTY)}"
            for key, value in given.items()
            if value
        )
        message = _inert(self.message)[:_MESSAGE_CHARACTERS].translate(_IN_DATA)
        return f"::{self.level} {properties}::{message}"


def _inert(text: str) -> str:
    return printable(text).replace("##[", "## [")


def publish(report: Report, root: Path, evidence: Evidence) -> None:
    """A matrix's legs set FUZZGATE_PUBLISH=false, and leave this to the job that merges them."""
    if not is_in_workflow() or os.environ.get("FUZZGATE_PUBLISH") == "false":
        return
    workspace = Path(os.environ.get("GITHUB_WORKSPACE") or root).resolve()
    inside = root.relative_to(workspace) if root.is_relative_to(workspace) else Path()
    for annotation in within_limits(annotations_of(report, inside, evidence)):
        click.echo(annotation)
    if file := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(file).open("a", encoding="utf-8") as page:
            page.write(summary(report, evidence, _links(inside)))


def _links(inside: Path) -> Links:
    server, name, run = (
        os.getenv(f"GITHUB_{key}") for key in ("SERVER_URL", "REPOSITORY", "RUN_ID")
    )
    if not (server and name and run):
        return Links()
    prefix = "".join(f"{part}/" for part in inside.parts)
    return Links(f"{server}/{name}", prefix, f"{server}/{name}/actions/runs/{run}")


def annotations_of(report: Report, inside: Path, evidence: Evidence) -> Iterator[Annotation]:
    """`inside` is the catalog's root, as seen from the repository's."""
    yield from (_of_finding(finding, inside, evidence) for finding in report.findings)
    yield from (Annotation("error", error) for error in report.errors)
    yield from (Annotation("error", leg.error, leg.name) for leg in report.targets if leg.error)
    if base := report.base:
        yield from (Annotation("warning", text) for text in [base.problem] if text)
        yield from (Annotation("warning", phrases.accepted(text)) for text in base.added)
    yield from (Annotation("warning", notice) for notice in report.notices)
    change = report.change or Change()
    for function in change.unreached:
        title, file = f"The fuzzers never reached {function.name}", str(inside / function.file)
        yield Annotation("notice", never_reached(function, change), title, file, function.line)
    for leg in report.targets:
        yield from (Annotation("notice", notice, leg.name) for notice in leg.notices)


def within_limits(annotations: Iterable[Annotation]) -> Iterator[Annotation]:
    annotations = list(annotations)
    for level in get_args(Level):
        same = [annotation for annotation in annotations if annotation.level == level]
        if len(same) > PER_LEVEL:
            rest = len(same) - PER_LEVEL + 1
            same[PER_LEVEL - 1 :] = [Annotation(level, f"{rest:,} more are in the summary.")]
        yield from same


def _of_finding(finding: Finding, inside: Path, evidence: Evidence) -> Annotation:
    place = next((p for p in (finding.location, *finding.stack) if p and p.own), None)
    again = reproduction_of(finding, evidence)
    if not again.command:
        how = phrases.why_no_command(finding.occurrences[0])
    elif again.needs_report or len(again.command) > _COMMAND_CHARACTERS:
        how = "The run's summary says how to reproduce it."
    else:
        how = f"Reproduce it in your checkout: {again.command}"
    lines = [
        f"Fuzzing found an input that causes {finding.title[:400]}. {advice.meaning(finding)}",
        finding.message[:1000],
        f"{advice.why_heading(finding)}: {advice.why(finding)[:1000]}",
        how,
        f"Finding {finding.id}, in the target {', '.join(finding.targets)}.",
    ]
    return Annotation(
        "error" if finding.blocks else "notice",
        "\n".join(filter(None, lines)),
        f"{advice.label(finding)}: {finding.title}",
        str(inside / place.file) if place else "",
        place.line if place else 0,
    )
