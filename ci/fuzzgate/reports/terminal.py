"""Plain lines while a run goes, and the verdict when it ends."""

import os
import textwrap
import threading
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
from fuzzgate.reports import change, phrases
from fuzzgate.reports.build_progress import BuildProgress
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


def say(text: str = "", *, err: bool = False) -> None:
    click.echo(for_terminal(text), err=err)


def as_typed(command: str) -> str:
    """Someone who came through nox may have no `fuzzgate` command."""
    if nox := os.environ.get("FUZZGATE_NOX"):
        return command.replace("fuzzgate repro ", f"{nox} -s fuzz_repro -- ", 1)
    return command


def builds_on_stderr() -> Emit:
    """For a command with no report. It quotes no output, since the catalog may be private."""
    progress = BuildProgress()

    def show(event: Event) -> None:
        if isinstance(event, BuildOutput) and (line := progress.line(replace(event, text=""))):
            say(line, err=True)

    return show


class Terminal:
    """In a pipe. `LiveTerminal` replaces the lines with a table."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._logs: dict[str, str] = {}
        self._announced: set[tuple[str, str]] = set()
        self._last_progress: dict[str, float] = {}
        self._builds = BuildProgress()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def __call__(self, event: Event) -> None:
        with self._lock:
            if isinstance(event, StageEnded) and event.stage.verdict is Verdict.ERROR:
                self._logs.setdefault(event.leg, telling_lines(event.log, _LOG_LINES))
            self.show(event)

    def show(self, event: Event) -> None:
        match event:
            case StageStarted(leg, "coverage"):
                say(f"{leg}: coverage: measuring which lines ran")
            case StageStarted(leg, "reads"):
                say(f"{leg}: reads: listing its files, so that changes to others can leave it out")
            case StageEnded(leg, stage):
                failed = " failed" if stage.verdict is Verdict.ERROR else ""
                say(f"{leg}: {stage.name}{failed}: {one_line(stage.detail)}")
            case EvidenceFound(leg, finding) if (leg, finding.id) not in self._announced:
                self._announced.add((leg, finding.id))
                verb = "suspects a" if finding.kind is Kind.HANG else "found"
                say(f"{leg}: {verb} {one_line(finding.title)}")
            case BuildOutput() if line := self._builds.line(event):
                say(line)
            case Progressed(leg, left, executions, _, coverage):
                if (
                    self._last_progress.setdefault(leg, left) - left >= _PROGRESS_EVERY_SECONDS
                    and left > 5
                ):
                    self._last_progress[leg] = left
                    reached = f", coverage {coverage:,}" if coverage else ""
                    say(f"{leg}: fuzzing: {executions:,} executions{reached}, {left:.0f} s left")

    def verdict(self, report: Report, out: Path) -> None:
        say()
        if report.change:
            say("".join(f"{one_line(line, 2000)}\n" for line in change.sentences(report.change)))
        width = max((len(leg.name) for leg in report.targets), default=0)
        for leg in report.targets:
            _tagged(
                f"{phrases.verdict(report, leg):<11}",
                COLORS[leg.verdict],
                f"{leg.name:<{width}}  {_figures(leg)}",
            )
            for remark in phrases.remarks(leg):
                say(f"{'':12}{one_line(remark, 2000)}")
        for finding in report.findings:
            say()
            color = "red" if finding.blocks else "yellow"
            _tagged(f"{finding.status}:", color, f"{one_line(finding.title)} [{finding.id}]")
            say(textwrap.indent("\n".join(_finding_lines(finding, out)), "  "))
        for leg in (leg for leg in report.targets if leg.error):
            self._leg_error(leg, out)
        say()
        for line in _run_lines(report):
            say(one_line(line, 2000))
        outcome = f"{phrases.headline(report)} ({report.seconds:.0f} s). Reports are in {out}/"
        _tagged(f"{phrases.verdict(report, report).upper()}:", COLORS[report.verdict], outcome)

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
    worked = (s for s in leg.stages if s.verdict is not Verdict.ERROR)
    details = {stage.name: one_line(stage.detail) for stage in worked}
    return "; ".join(details[name] for name in ("replay", "fuzz") if name in details)


def _finding_lines(finding: Finding, out: Path) -> Iterator[str]:
    worst = finding.occurrences[0]
    where = f"at {one_line(str(finding.location))}, " if finding.location else ""
    yield f"{where}in {', '.join(finding.targets)}; {one_line(worst.reason)}"
    if finding.message:
        yield one_line(finding.message, 200)
    if finding.input:
        yield f"input: {out / finding.input} ({phrases.input_facts(finding)})"
    if worst.source:
        yield f"source: {one_line(worst.source)}"
    if worst.decoded:
        yield f"decoded: {one_line(worst.decoded)}"
    if worst.command:
        yield f"reproduce: {as_typed(worst.command)}"
    else:
        yield one_line(phrases.why_no_command(worst), 400)


def _run_lines(report: Report) -> Iterator[str]:
    if report.base:
        yield from (f"this change adds: {addition}" for addition in report.base.added)
        yield from filter(None, [report.base.problem])
    yield from phrases.selection(report)
    yield from report.notices
    yield from (f"error: {error}" for error in report.errors)
