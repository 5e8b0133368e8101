"""The words of the gate's comment. The report is a stranger's, so it gives no link or command."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from fuzzgate.model.errors import ToolError
from fuzzgate.model.report import Finding, Report
from fuzzgate.model.status import Verdict
from fuzzgate.model.words import counted
from fuzzgate.reports import advice, markdown, phrases
from fuzzgate.reports.folder import OutFolder
from fuzzgate.reports.links import Links, commit_link, place_link
from fuzzgate.reports.reproduction import MAX_INLINE_BYTES, in_any_clone, with_input
from fuzzgate.reports.text import block, code, cut, folded, prose

COMMENT_VERSION = 1
MARKER_OPENING = "<!-- fuzzgate-gate "
MAX_BYTES = 60_000
"""GitHub refuses a comment of more than 65,536 characters."""

_IN_DETAIL = 10
_TARGETS_NAMED = 5
_PROBLEMS_LISTED = 10


@dataclass(frozen=True)
class GateRun:
    head: str
    succeeded: bool
    """As GitHub says."""
    links: Links
    folder: OutFolder
    report: Report | None

    @property
    def verdict(self) -> Verdict:
        """The comment never contradicts the check."""
        if self.succeeded:
            return Verdict.PASS
        has_failed = self.report and self.report.verdict is Verdict.FAIL
        return Verdict.FAIL if has_failed else Verdict.ERROR


def comment(gate: GateRun) -> str:
    marker = f"{MARKER_OPENING}{COMMENT_VERSION} -->"
    heading = f"### {markdown.MARKS[gate.verdict]} fuzzgate: {gate.verdict}"
    body = markdown.as_many_as_fit(_sections(gate), MAX_BYTES, "The run's page has the rest.")
    footer = (
        f"<sub>For {commit_link(gate.links, gate.head)}, from [this run]({gate.links.run}). "
        "Each run of the gate rewrites this comment.</sub>"
    )
    return "\n\n".join([f"{marker}\n{heading}", *body, footer])


def _sections(gate: GateRun) -> Iterator[str]:
    report = gate.report
    if report is None:
        yield "The run left no report that can be read. Its log says why."
        return
    if report.verdict is not gate.verdict:
        ending = "passed" if gate.succeeded else "failed"
        yield f"The run {ending}, but its report says `{report.verdict}`. Look in the run's log."
        return
    yield f"{phrases.headline(report).capitalize()}."
    yield from markdown.coverage_of_change(report, 400)
    blocking = [finding for finding in report.findings if finding.blocks]
    yield from (_in_detail(gate, finding) for finding in blocking[:_IN_DETAIL])
    yield from (f"❌ {_in_brief(gate, finding)}" for finding in blocking[_IN_DETAIL:])
    problems = markdown.problems(report)
    rest = [f"and {len(problems[_PROBLEMS_LISTED:]):,} more"] if problems[_PROBLEMS_LISTED:] else []
    yield from markdown.listed(markdown.PROBLEMS, problems[:_PROBLEMS_LISTED] + rest)


def _in_brief(gate: GateRun, finding: Finding) -> str:
    # Line numbers are those of the merge commit, which the gate fuzzed.
    fuzzed = gate.report.origin.commit if gate.report else ""
    commit = fuzzed if re.fullmatch("[0-9a-f]{40,64}", fuzzed) else gate.head
    place = finding.location
    where = f" at {place_link(gate.links, commit, place)}" if place else ""
    return f"{advice.label(finding)}: {code(finding.title, 200)}{where}"


def _in_detail(gate: GateRun, finding: Finding) -> str:
    targets = ", ".join(map(code, finding.targets[:_TARGETS_NAMED]))
    facts = f"Finding `{finding.id}`, in the target {targets}."
    why = f"{advice.why_heading(finding)}: {prose(advice.why(finding))}"
    parts = [f"#### ❌ {_in_brief(gate, finding)}", f"{facts} {why}"]
    if details := f"{finding.message[:600]}\n{phrases.stack_lines(finding)[:1200]}".strip():
        parts.append(folded("Message and stack", block(cut(details, 1800))))
    return "\n\n".join([*parts, *_reproduction(gate, finding)])


def _reproduction(gate: GateRun, finding: Finding) -> Iterator[str]:
    worst, data = finding.occurrences[0], None
    if not (worst.command and worst.input):
        yield prose(phrases.why_no_command(worst))
        return
    with suppress(ToolError):
        data = gate.folder.evidence(worst.input)
    if data is not None and len(data) <= MAX_INLINE_BYTES // 2:
        yield f"Reproduce it ({counted(len(data), 'byte')}):"
        yield block(with_input(worst.leg, data), "sh")
    else:
        artifact = f"[the run's `fuzz-report`]({gate.links.run}#artifacts)"
        yield f"To reproduce it, unpack {artifact} as `fuzz-out/`:"
        file = f"fuzz-out/findings/{finding.id}/input"
        yield block(in_any_clone(shlex.join(["fuzzgate", "repro", worst.leg, file])), "sh")
