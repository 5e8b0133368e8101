"""Signs of life while a run goes, and the answer when it ends."""

import os
import textwrap
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Self

import click

from fuzzgate.model.events import (
    BuildOutput,
    Emit,
    Event,
    EvidenceFound,
    Progressed,
    StageEnded,
    StageStarted,
)
from fuzzgate.model.failure import Kind
from fuzzgate.model.report import Finding, LegReport, Report
from fuzzgate.model.status import Verdict
from fuzzgate.model.words import counted
from fuzzgate.reports import advice, change, phrases
from fuzzgate.reports.build_progress import BuildProgress
from fuzzgate.reports.reproduction import Evidence, as_typed, reproduction_of
from fuzzgate.reports.text import for_terminal, one_line, telling_lines

COLORS = {
    Verdict.PASS: "green",
    Verdict.FAIL: "red",
    Verdict.ERROR: "red",
    Verdict.QUARANTINED: "yellow",
    Verdict.UNAFFECTED: "cyan",
}

_LOG_LINES = 20
_PROGRESS_EVERY_SECONDS = 30
_SHOWN_BYTES = 64
_LINES_AROUND = 2


def say(text: str = "", *, err: bool = False) -> None:
    click.echo(for_terminal(text), err=err)


def is_in_workflow() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def builds_on_stderr() -> Emit:
    """For a command with no report. It quotes no output, since the catalog may be private."""
    progress = BuildProgress()

    def show(event: Event) -> None:
        if isinstance(event, BuildOutput) and (line := progress.line(replace(event, text=""))):
            say(line, err=True)

    return show


class Terminal:
    """Standard output begins with the answer: only what takes long says so, on standard error.

    `verbose` prints each stage too. A workflow's log always has those lines, folded.
    `LiveTerminal` replaces them all with a table.
    """

    def __init__(self, *, verbose: bool = False) -> None:
        self._verbose = verbose or is_in_workflow()
        self._lock = threading.Lock()
        self._logs: dict[str, str] = {}
        self._announced: set[tuple[str, str]] = set()
        self._last_progress: dict[str, float] = {}
        self._builds = BuildProgress()

    def __enter__(self) -> Self:
        if is_in_workflow():
            click.echo("::group::Each stage of the run")
        return self

    def __exit__(self, *_: object) -> None:
        if is_in_workflow():
            click.echo("::endgroup::")
        elif self._verbose:
            say()

    def __call__(self, event: Event) -> None:
        with self._lock:
            if isinstance(event, StageEnded) and event.stage.verdict is Verdict.ERROR:
                self._logs.setdefault(event.leg, telling_lines(event.log, _LOG_LINES))
            self.show(event)

    def show(self, event: Event) -> None:
        if line := self._sign_of_life(event):
            say(line, err=not self._verbose)
        elif (line := self._stage_line(event)) and self._verbose:
            say(line)

    def _sign_of_life(self, event: Event) -> str:
        match event:
            case BuildOutput():
                return self._builds.line(event)
            case Progressed(leg, left, executions):
                now = time.monotonic()
                is_due = now - self._last_progress.setdefault(leg, now) >= _PROGRESS_EVERY_SECONDS
                if is_due and left > 5:
                    self._last_progress[leg] = now
                    found = sum(name == leg for name, _ in self._announced)
                    so_far = f", {counted(found, 'failure')} to examine" if found else ""
                    return f"{leg}: fuzzing: {executions:,} inputs tried{so_far}, {left:.0f} s left"
        return ""

    def _stage_line(self, event: Event) -> str:
        match event:
            case StageStarted(leg, "coverage"):
                return f"{leg}: coverage: measuring which lines ran"
            case StageStarted(leg, "reads"):
                return (
                    f"{leg}: reads: listing its files, so that changes to others can leave it out"
                )
            case StageEnded(leg, stage):
                failed = " failed" if stage.verdict is Verdict.ERROR else ""
                return f"{leg}: {stage.name}{failed}: {one_line(stage.detail)}"
            case EvidenceFound(leg, finding) if (leg, finding.id) not in self._announced:
                self._announced.add((leg, finding.id))
                verb = "suspects a" if finding.kind is Kind.HANG else "found"
                return f"{leg}: {verb} {one_line(finding.title)}"
        return ""

    def verdict(self, report: Report, out: Path, evidence: Evidence) -> None:
        """The answer, then what the reader must act on, then the rest."""
        word, color = phrases.verdict(report, report).upper(), COLORS[report.verdict]
        _tagged(f"{word}:", color, f"{phrases.headline(report)}.")
        for line in change.sentences(report.change) if report.change else ():
            say(one_line(line, 2000))
        for finding in (finding for finding in report.findings if finding.blocks):
            _show_finding(finding, report, out, evidence)
        for leg in (leg for leg in report.targets if leg.error):
            self._leg_error(leg, out)
        for error in report.errors:
            say()
            _tagged("error:", "red", one_line(error, 2000))
        for finding in (finding for finding in report.findings if not finding.blocks):
            _show_finding(finding, report, out, evidence)
        say()
        self._targets(report)
        for line in _run_lines(report):
            say(one_line(line, 2000))
        _tagged(word, color, f"after {report.seconds:.0f} s. The full report is {out}/report.html")

    def _targets(self, report: Report) -> None:
        width = max((len(leg.name) for leg in report.targets), default=0)
        for leg in report.targets:
            _tagged(
                f"{phrases.verdict(report, leg):<11}",
                COLORS[leg.verdict],
                f"{leg.name:<{width}}  {_figures(leg)}",
            )
            for remark in phrases.remarks(leg, in_detail=self._verbose):
                say(f"{'':12}{one_line(remark, 2000)}")

    def _leg_error(self, leg: LegReport, out: Path) -> None:
        say()
        _tagged("error:", "red", f"{leg.name}: {one_line(leg.error, 2000)}")
        if tail := self._logs.get(leg.name):
            say(textwrap.indent(tail, "  | "))
        for stage in leg.stages:
            if stage.verdict is Verdict.ERROR and stage.log:
                say(f"  log: {out / stage.log}")


def _tagged(tag: str, color: str, text: str) -> None:
    click.echo(f"{click.style(tag, fg=color, bold=True)} {for_terminal(text).rstrip()}")


def _figures(leg: LegReport) -> str:
    details = {
        stage.name: one_line(stage.detail)
        for stage in leg.stages
        # A stage with both a finding and an error has the finding's verdict.
        if stage.verdict is not Verdict.ERROR and f"{stage.name}: {stage.detail}" not in leg.error
    }
    return "; ".join(details[name] for name in ("replay", "fuzz") if name in details)


def _show_finding(finding: Finding, report: Report, out: Path, evidence: Evidence) -> None:
    say()
    where = f" at {finding.location}" if finding.location else ""
    _tagged(
        f"{advice.label(finding)}:",
        "red" if finding.blocks else "yellow",
        f"{one_line(finding.title + where)} [{finding.id}]",
    )
    say(textwrap.indent("\n".join(_finding_lines(finding, report, out, evidence)), "  "))


def _finding_lines(
    finding: Finding, report: Report, out: Path, evidence: Evidence
) -> Iterator[str]:
    worst, again = finding.occurrences[0], reproduction_of(finding, evidence)
    if finding.blocks:
        yield from filter(None, [advice.meaning(finding)])
    if finding.message:
        yield f"Message: {one_line(finding.message, 200)}"
    if finding.blocks and finding.excerpt:
        yield f"\n{advice.source_lines(finding.excerpt, _LINES_AROUND)}\n"
    yield f"{advice.why_heading(finding)}: {one_line(advice.why(finding), 1000)}"
    if report.sealed:
        yield advice.NEEDS_KEY
    elif finding.input:
        is_short = again.data is not None and len(again.data) <= _SHOWN_BYTES
        shown = repr(again.data) if is_short else out / finding.input
        targets = ", ".join(finding.targets)
        yield f"Input to {targets}: {shown}, {phrases.input_facts(finding)}"
    if worst.decoded:
        yield f"The harness decodes it to: {one_line(worst.decoded)}"
    if not worst.command:
        yield one_line(phrases.why_no_command(worst), 400)
    else:
        # Whoever reads a workflow's log does not have its files.
        yield f"Reproduce it: {again.command if is_in_workflow() else as_typed(worst.command)}"
    yield f"What to do: {' '.join(advice.next_steps(finding))}"


def _run_lines(report: Report) -> Iterator[str]:
    if report.base:
        yield from (phrases.accepted(addition) for addition in report.base.added)
        yield from filter(None, [report.base.problem])
    yield from phrases.selection(report)
    yield from report.notices
