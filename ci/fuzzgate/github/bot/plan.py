"""What to do about a night, as data. Nothing here reads or writes anything.

Records are planned and committed first, so that no input waits on the issue tracker. Issues are
then planned from the records as they stand.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from fuzzgate.github.bot import texts
from fuzzgate.github.bot.evidence import Evidence, all_ran, doubts, evidence_of
from fuzzgate.github.bot.marker import MAX_TARGETS, Marker, target_key
from fuzzgate.github.bot.night import Issue, Night
from fuzzgate.model.failure import Impact
from fuzzgate.model.record import Record
from fuzzgate.model.report import Finding
from fuzzgate.model.status import Status
from fuzzgate.store import registry


@dataclass(frozen=True)
class Save:
    verb: str
    record: Record
    changes: registry.Changes


@dataclass(frozen=True)
class File:
    marker: Marker
    title: str
    text: str


class Verb(StrEnum):
    CLOSE = "close"
    REOPEN = "reopen"
    COMMENT = "comment on"
    COUNT = "update the count of"


@dataclass(frozen=True)
class Update:
    verb: Verb
    issue: Issue
    marker: Marker
    comment: str = ""


@dataclass(frozen=True)
class IssuePlan:
    actions: list[File | Update]
    postponed: int
    """Issues over the cap, which a later run files."""


def plan_records(night: Night) -> list[Save]:
    known = night.snapshot.records
    found = (f for f in night.believed.values() if f.id not in night.snapshot.unreadable)
    saves = [_recording(night, finding, known.get(finding.id)) for finding in found]
    saves += [_promotion(night, record) for record in known.values() if record.status == "open"]
    return [save for save in saves if save and not _is_superseded(night, save.record.id)]


def plan_links(night: Night) -> list[Save]:
    return [
        Save("link", record.model_copy(update={"issue": issue.url}), {})
        for record in night.snapshot.records.values()
        if record.status == "open" and not record.issue and (issue := night.issues.get(record.id))
    ]


def _recording(night: Night, finding: Finding, existing: Record | None) -> Save | None:
    if existing and existing.status == "fixed" and _may_predate_fix(night, existing):
        return None
    occurrences = [
        seen if seen.input in night.attachments else seen.model_copy(update={"input": None})
        for seen in finding.occurrences
    ]
    title = existing.title if existing else texts.title_of(finding)
    finding = finding.model_copy(update={"occurrences": occurrences, "title": title})
    record, changes = registry.opened(
        finding, existing, night.moment, night.attachments.__getitem__
    )
    if existing is None or existing.status == "fixed":
        return Save("reopen" if existing else "record", record, changes)
    is_news = changes or set(record.seeds) != set(existing.seeds)
    return Save("extend", record, changes) if is_news else None


def _promotion(night: Night, record: Record) -> Save | None:
    evidence, issue = evidence_of(night, record), night.issues.get(record.id)
    settled = evidence in (Evidence.UNPROVEN, Evidence.SILENT) and issue and issue.completed
    if evidence is not Evidence.PASSES and not settled:
        return None
    files = night.snapshot.files
    return Save("promote", *registry.fixed(record, night.moment, files.__getitem__, night.corpora))


def _is_superseded(night: Night, key: str) -> bool:
    """A later run has had its say, as when an old workflow run is started again."""
    issue = night.issues.get(key)
    return bool(issue and issue.marker.as_of and issue.marker.as_of > night.report.started)


def _may_predate_fix(night: Night, record: Record) -> bool:
    """A fix can land while the nightly still runs on the commit before it."""
    if night.is_current:
        return False
    issue, started = night.issues.get(record.id), night.report.started
    if issue and issue.closed_at and issue.closed_at > started:
        return True
    return bool(record.fixed and record.fixed.day >= started.date())


def plan_issues(night: Night, most_counts: int) -> IssuePlan:
    """Counts are news to nobody, so only the `most_counts` stalest are brought up to date."""
    updates = [u for u in _updates(night) if u and not _is_superseded(night, u.marker.key)]
    counts = [update for update in updates if update.verb is Verb.COUNT]
    counts.sort(key=lambda update: update.issue.marker.as_of or night.report.started)
    broken = [name for name in night.broken if target_key(name) not in night.issues]
    unfiled = [
        record
        for record in night.snapshot.records.values()
        if record.status == "open" and not record.issue and record.id not in night.issues
    ]
    unfiled.sort(key=lambda record: _severity(night, record))
    cap = night.catalog.settings.bot.max_issues
    actions: list[File | Update] = [_target_issue(night, name) for name in broken[:cap]]
    actions += [_finding_issue(night, record) for record in unfiled[: cap - len(actions)]]
    postponed = len(broken) + len(unfiled) - len(actions)
    actions += [update for update in updates if update.verb is not Verb.COUNT]
    return IssuePlan([*actions, *counts[:most_counts]], postponed)


def wanted_issues(night: Night) -> dict[str, str]:
    """The keys whose issue must be found if it exists, each with its link if that is known."""
    wanted = dict.fromkeys([*night.believed, *map(target_key, night.broken)], "")
    records = night.snapshot.records.values()
    return wanted | {r.id: r.issue or "" for r in records if r.status == "open" or r.id in wanted}


def _severity(night: Night, record: Record) -> tuple[object, ...]:
    finding = night.findings.get(record.id)
    status = finding.status if finding else Status.KNOWN
    return list(Impact).index(record.impact), list(Status).index(status), record.found.day


def _finding_issue(night: Night, record: Record) -> File:
    marker = _first_marker(night, record.id, record.targets)
    return File(marker, *texts.finding_issue(night, record))


def _target_issue(night: Night, name: str) -> File:
    return File(_first_marker(night, target_key(name), [name]), *texts.target_issue(night, name))


def _first_marker(night: Night, key: str, targets: list[str]) -> Marker:
    started = night.report.started
    return Marker(key=key, targets=targets[:MAX_TARGETS], seen=started.date(), as_of=started)


def _updates(night: Night) -> Iterator[Update | None]:
    for key, issue in night.issues.items():
        if issue.dismissed:
            continue
        if key.startswith(target_key("")):
            yield _target_update(night, issue, key.removeprefix(target_key("")))
        elif record := night.snapshot.records.get(key):
            yield _finding_update(night, issue, record)


def _finding_update(night: Night, issue: Issue, record: Record) -> Update | None:
    evidence = evidence_of(night, record)
    if record.status == "fixed":
        # An issue that the bot has closed once, and a person has opened again, stays open.
        is_due = not issue.closed_at and issue.marker.state != "fixed"
        is_quiet = evidence is not Evidence.FAILS and record.id not in night.findings
        if is_due and is_quiet and all_ran(night, record.targets):
            return _turn(night, Verb.CLOSE, issue, "fixed", texts.fixed_comment(night, record))
    elif evidence is Evidence.FAILS:
        if not (issue.closed_at and _may_predate_fix(night, record)):
            comment = texts.returned_comment(night, record, issue)
            return _sighting(night, issue, record.targets, comment)
    elif evidence is Evidence.UNPROVEN and not issue.closed_at and issue.marker.state == "open":
        comment = texts.unproven_comment(night, record, doubts(night, record))
        return _turn(night, Verb.COMMENT, issue, "unproven", comment)
    return None


def _target_update(night: Night, issue: Issue, name: str) -> Update | None:
    if name in night.broken:
        if issue.closed_at and issue.closed_at > night.report.started and not night.is_current:
            return None
        return _sighting(night, issue, [name], texts.broken_again_comment(night, name))
    if issue.closed_at or issue.marker.state == "fixed" or not all_ran(night, [name]):
        return None
    return _turn(night, Verb.CLOSE, issue, "fixed", texts.recovered_comment(night, name))


def _sighting(night: Night, issue: Issue, targets: list[str], comment: str) -> Update | None:
    """The comment is made only if the issue has to be opened again."""
    old, started = issue.marker, night.report.started
    is_counted = old.as_of == started
    tally = {
        "runs": old.runs + (not is_counted),
        "targets": sorted({*old.targets, *targets})[:MAX_TARGETS],
        "seen": started.date(),
    }
    marker = old.model_copy(update=tally | {"state": "open", "as_of": started})
    if issue.closed_at:
        marker.turns += 1
        return Update(Verb.REOPEN, issue, marker, comment)
    return None if is_counted else Update(Verb.COUNT, issue, marker)


def _turn(night: Night, verb: Verb, issue: Issue, state: str, comment: str) -> Update:
    turned = {"state": state, "turns": issue.marker.turns + 1, "as_of": night.report.started}
    return Update(verb, issue, issue.marker.model_copy(update=turned), comment)
