"""Tells a night's build that the repository broke from one that a download or the runner did.

No log is read: the last good night's code is the witness, whatever the build system.
"""

from fuzzgate.change.affected import select
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import Interrupted, ToolError
from fuzzgate.runs.leg import LegRun
from fuzzgate.runs.nights import changed_since
from fuzzgate.triage.bisection.commits import OldCommits


def note_outage(leg: LegRun) -> None:
    """Marks a failed build as an infrastructure error, if no change can have caused it."""
    report = leg.report
    if leg.is_built or not report.error or report.infrastructure or report.quarantine:
        return
    try:
        evidence = (last := changed_since(leg)) and _evidence(leg, last)
    except Interrupted:
        return
    if evidence:
        report.infrastructure = True
        report.notices.append(
            f"it built at {last[:12]}, {evidence}. So the cause lies outside the repository, "
            "as a failed download or a change of the runner's tools does."
        )


def _evidence(leg: LegRun, last: str) -> str:
    builder = leg.builder
    if not select(builder.checkout, [leg.leg], last)[0].runs:
        return "and none of its files has changed since"
    if leg.run.workspace.once(("fails", builder.out, last), lambda: _fails_at(builder, last)):
        return "and that commit no longer builds either"
    return ""


def _fails_at(builder: Builder, commit: str) -> bool:
    try:
        OldCommits(builder.workspace).build(commit, builder.leg, None)
    except ToolError as error:
        # Without a log no build has run: fuzzgate has refused that commit for a reason of its own.
        return bool(error.log)
    return False
