"""What one run of the bot knows."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from fuzzgate.github.bot.marker import Marker
from fuzzgate.model.catalog import Catalog
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import Kind
from fuzzgate.model.findings import merge_findings
from fuzzgate.model.record import Moment
from fuzzgate.model.report import Finding, LegReport, Report
from fuzzgate.model.status import Status, Verdict
from fuzzgate.reports.folder import OutFolder
from fuzzgate.reports.links import Links
from fuzzgate.store.snapshot import RegistrySnapshot

MAX_REPRODUCER_BYTES = 32 * 1024 * 1024
"""GitHub refuses a whole push for one file of 100 MB."""

_LOG_BYTES = 64 * 1024


@dataclass(frozen=True)
class Issue:
    number: int
    url: str
    body: str
    marker: Marker
    closed_at: datetime | None = None
    dismissed: bool = False
    """Closed as not planned, or as a duplicate."""
    is_renamed: bool = False
    """Its body still has an earlier id than `marker`."""

    @property
    def completed(self) -> bool:
        return self.closed_at is not None and not self.dismissed


@dataclass(frozen=True)
class BotState:
    report: Report
    attachments: Mapping[str, bytes]
    """The report's inputs, and the telling ends of its logs."""
    catalog: Catalog
    snapshot: RegistrySnapshot
    corpora: Mapping[str, tuple[str, list[str]]]
    """Each target's folder of seeds, and the names in it."""
    links: Links
    is_current: bool
    """The default branch has not moved since the report's commit."""
    recurring: frozenset[str] = frozenset()
    """The unconfirmed findings that an earlier run showed too."""
    outages: Mapping[str, datetime] = field(default_factory=dict)
    """By leg: the run since which it has had only infrastructure errors."""
    breakages: Mapping[str, datetime] = field(default_factory=dict)
    """By leg: the run since which it has been broken."""
    issues: Mapping[str, Issue] = field(default_factory=dict)

    @cached_property
    def findings(self) -> dict[str, Finding]:
        return {finding.id: finding for finding in merge_findings(self.report.findings)}

    @cached_property
    def believed(self) -> dict[str, Finding]:
        findings = self.findings.values()
        return {f.id: f for f in findings if is_confirmed(f) or f.id in self.recurring}

    @cached_property
    def broken(self) -> dict[str, list[LegReport]]:
        """By target."""
        legs: dict[str, list[LegReport]] = {}
        for leg in filter(is_broken, self.report.targets):
            legs.setdefault(leg.target, []).append(leg)
        return legs

    def is_broken_again(self, target: str) -> bool:
        started = self.report.started
        return any(self.breakages.get(leg.name, started) < started for leg in self.broken[target])

    @cached_property
    def lost_again(self) -> list[LegReport]:
        """The legs with an infrastructure error, both tonight and when they were last tried."""
        started = self.report.started
        hit = (leg for leg in self.report.targets if leg.infrastructure)
        return [leg for leg in hit if self.outages.get(leg.name, started) < started]

    @property
    def moment(self) -> Moment:
        commit = self.report.origin.commit
        return Moment(day=self.report.started.date(), commit=commit, run=self.links.run)


def was_tried(leg: LegReport) -> bool:
    """A run also lists the legs that it left out."""
    return leg.verdict in (Verdict.FAIL, Verdict.ERROR, Verdict.PASS, Verdict.QUARANTINED)


def is_broken(leg: LegReport) -> bool:
    """A run that was cancelled says nothing about its targets."""
    return bool(leg.error) and not (leg.infrastructure or leg.error.endswith(": interrupted"))


def is_confirmed(finding: Finding) -> bool:
    if finding.status is Status.UNTRIAGED:
        # Only triage tells a hang from a busy machine.
        return finding.kind is not Kind.HANG and finding.occurrences[0].reproduces
    return finding.status is not Status.FLAKY


def require_default_branch(report: Report, repository: str, branch: str) -> None:
    origin = report.origin
    if origin.repository and origin.repository.lower() != repository.lower():
        source = f"the repository {origin.repository}"
    elif origin.event.startswith(("pull_request", "merge_group")):
        source = f"a {origin.event} event"
    elif origin.branch != branch:
        source = f"the branch {origin.branch}" if origin.branch else "no branch"
    elif not re.fullmatch("[0-9a-f]{40,64}", origin.commit) or report.started.tzinfo is None:
        source = "no known commit and time"
    else:
        return
    raise ToolError(
        f"the report comes from {source}, and is refused. The bot acts only on a run of the "
        f"default branch, {branch}."
    )


def read_attachments(folder: OutFolder, report: Report) -> tuple[dict[str, bytes], list[str]]:
    """The files, and what is wrong with those left out. A path that leads outside raises."""
    files, problems = {}, []
    for name, part in _named_files(report):
        exists = (folder.path / name).exists()
        content = folder.evidence(name) if exists else b""
        if part:
            files[name] = content[part]
        elif not exists:
            problems.append(f"the report lacks its input {name}.")
        elif len(content) > MAX_REPRODUCER_BYTES:
            limit = MAX_REPRODUCER_BYTES >> 20
            problems.append(f"{name} is over the limit of {limit} MiB. Keep it from the artifact.")
        else:
            files[name] = content
    return files, problems


def _named_files(report: Report) -> Iterator[tuple[str, slice | None]]:
    """Each with the part of it that is wanted, if that is not all."""
    occurrences = [seen for finding in report.findings for seen in finding.occurrences]
    stages = [stage for leg in report.targets if leg.error for stage in leg.stages]
    yield from ((seen.original, slice(0)) for seen in occurrences if seen.original)
    yield from ((seen.log, slice(_LOG_BYTES)) for seen in occurrences if seen.log)
    yield from ((stage.log, slice(-_LOG_BYTES, None)) for stage in stages if stage.log)
    yield from ((w.input, None) for seen in occurrences for w in seen.witnesses if w.input)
