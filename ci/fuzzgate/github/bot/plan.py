"""What to do about a night, as data. Nothing here reads or writes anything.

Records are planned and committed first, so that no input waits on the issue tracker. Issues are
then planned from the records as they stand.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial

from fuzzgate.github.bot import texts
from fuzzgate.github.bot.fixes import FixStatus, all_ran, doubts, fix_status
from fuzzgate.github.bot.marker import MAX_TARGETS, OUTAGE_KEY, Marker, target_key
from fuzzgate.github.bot.state import BotState, Issue
from fuzzgate.model.failure import Impact
from fuzzgate.model.record import Record
from fuzzgate.model.report import Finding
from fuzzgate.model.status import Status
from fuzzgate.store import registry


@dataclass(frozen=True)
class RecordChange:
    verb: str
    record: Record
    changes: registry.Changes


@dataclass(frozen=True)
class NewIssue:
    marker: Marker
    title: str
    text: str


class Verb(StrEnum):
    CLOSE = "close"
    REOPEN = "reopen"
    COMMENT = "comment on"
    RENAME = "update the id of"
    COUNT = "update the count of"


@dataclass(frozen=True)
class IssueUpdate:
    verb: Verb
    issue: Issue
    marker: Marker
    comment: str = ""


@dataclass(frozen=True)
class IssuePlan:
    actions: list[NewIssue | IssueUpdate]
    postponed: int
    """Issues over the cap, which a later run files."""


def with_renamed_issues(state: BotState) -> BotState:
    """An issue that was filed under an earlier id of a finding is that finding's issue."""
    issues = dict(state.issues)
    in_use = {*state.findings, *state.snapshot.records, *state.snapshot.unreadable}
    for finding in state.believed.values():
        earlier = [issues[key] for key in finding.earlier_ids if key in issues.keys() - in_use]
        if earlier and finding.id not in issues:
            issue = min(earlier, key=lambda issue: (issue.closed_at is not None, issue.number))
            del issues[issue.marker.key]
            marker = issue.marker.model_copy(update={"key": finding.id})
            issues[finding.id] = replace(issue, marker=marker, is_renamed=True)
    return replace(state, issues=issues)


def plan_records(state: BotState) -> list[RecordChange]:
    known = state.snapshot.records
    found = (f for f in state.believed.values() if f.id not in state.snapshot.unreadable)
    saves = [_recording(state, finding, known.get(finding.id)) for finding in found]
    saves += [_promotion(state, record) for record in known.values() if record.status == "open"]
    return [save for save in saves if save and not _is_superseded(state, save.record.id)]


def plan_links(state: BotState) -> list[RecordChange]:
    return [
        RecordChange("link", record.model_copy(update={"issue": issue.url}), {})
        for record in state.snapshot.records.values()
        if record.status == "open" and not record.issue and (issue := state.issues.get(record.id))
    ]


def _recording(state: BotState, finding: Finding, existing: Record | None) -> RecordChange | None:
    if existing and existing.status == "fixed" and _may_predate_fix(state, existing):
        return None
    occurrences = [
        seen.model_copy(
            update={
                "input": seen.input if seen.input in state.attachments else None,
                "other_routes": [w for w in seen.other_routes if w.input in state.attachments],
            }
        )
        for seen in finding.occurrences
    ]
    title = existing.title if existing else texts.title_of(finding)
    finding = finding.model_copy(update={"occurrences": occurrences, "title": title})
    record, changes = registry.opened(
        finding, existing, state.moment, state.attachments.__getitem__
    )
    if existing is None or existing.status == "fixed":
        return RecordChange("reopen" if existing else "record", record, changes)
    is_news = changes or set(record.seeds) != set(existing.seeds)
    return RecordChange("extend", record, changes) if is_news else None


def _promotion(state: BotState, record: Record) -> RecordChange | None:
    evidence, issue = fix_status(state, record), state.issues.get(record.id)
    settled = evidence in (FixStatus.UNPROVEN, FixStatus.SILENT) and issue and issue.completed
    if evidence is not FixStatus.PASSES and not settled:
        return None
    files = state.snapshot.files
    return RecordChange(
        "promote", *registry.fixed(record, state.moment, files.__getitem__, state.corpora)
    )


def _is_superseded(state: BotState, key: str) -> bool:
    """A later run has had its say, as when an old workflow run is started again."""
    issue = state.issues.get(key)
    return bool(issue and issue.marker.as_of and issue.marker.as_of > state.report.started)


def _may_predate_fix(state: BotState, record: Record) -> bool:
    """A fix can land while the nightly still runs on the commit before it."""
    if state.is_current:
        return False
    issue, started = state.issues.get(record.id), state.report.started
    if issue and issue.closed_at and issue.closed_at > started:
        return True
    return bool(record.fixed and record.fixed.day >= started.date())


def plan_issues(state: BotState, most_counts: int) -> IssuePlan:
    """Counts are news to nobody, so only the `most_counts` stalest are brought up to date."""
    updates = [u for u in _updates(state) if u and not _is_superseded(state, u.marker.key)]
    counts = [update for update in updates if update.verb is Verb.COUNT]
    counts.sort(key=lambda update: update.issue.marker.as_of or state.report.started)
    waiting, cap = _unfiled(state), state.catalog.settings.bot.max_issues
    actions: list[NewIssue | IssueUpdate] = [write() for write in waiting[:cap]]
    actions += [update for update in updates if update.verb is not Verb.COUNT]
    return IssuePlan([*actions, *counts[:most_counts]], len(waiting[cap:]))


def _unfiled(state: BotState) -> list[Callable[[], NewIssue]]:
    """In their order of filing. What may be a failed download never takes the place of a bug.

    A target that stays broken does, or a backlog of bugs would hide for weeks that it is.
    """
    records = [
        record
        for record in state.snapshot.records.values()
        if record.status == "open" and not record.issue and record.id not in state.issues
    ]
    records.sort(key=lambda record: _severity(state, record))
    broken = [name for name in state.broken if target_key(name) not in state.issues]
    has_outage = bool(state.lost_again) and OUTAGE_KEY not in state.issues
    return [
        *(partial(_target_issue, state, n) for n in broken if state.is_broken_again(n)),
        *(partial(_finding_issue, state, record) for record in records),
        *(partial(_target_issue, state, n) for n in broken if not state.is_broken_again(n)),
        *([partial(_outage_issue, state)] if has_outage else []),
    ]


def wanted_issues(state: BotState) -> dict[str, str]:
    """The keys whose issue must be found if it exists, each with its link if that is known."""
    outage = [OUTAGE_KEY] if state.lost_again else []
    wanted = dict.fromkeys([*state.believed, *map(target_key, state.broken), *outage], "")
    records = state.snapshot.records.values()
    return wanted | {r.id: r.issue or "" for r in records if r.status == "open" or r.id in wanted}


def _severity(state: BotState, record: Record) -> tuple[object, ...]:
    finding = state.findings.get(record.id)
    status = finding.status if finding else Status.KNOWN
    return list(Impact).index(record.impact), list(Status).index(status), record.found.day


def _finding_issue(state: BotState, record: Record) -> NewIssue:
    marker = _first_marker(state, record.id, record.targets)
    return NewIssue(marker, *texts.finding_issue(state, record))


def _target_issue(state: BotState, name: str) -> NewIssue:
    return NewIssue(
        _first_marker(state, target_key(name), [name]), *texts.target_issue(state, name)
    )


def _outage_issue(state: BotState) -> NewIssue:
    """One for all targets, since they mostly share the cause."""
    targets = sorted({leg.target for leg in state.lost_again})
    return NewIssue(_first_marker(state, OUTAGE_KEY, targets), *texts.outage_issue(state, targets))


def _first_marker(state: BotState, key: str, targets: list[str]) -> Marker:
    started = state.report.started
    return Marker(key=key, targets=targets[:MAX_TARGETS], seen=started.date(), as_of=started)


def _updates(state: BotState) -> Iterator[IssueUpdate | None]:
    for key, issue in state.issues.items():
        if issue.dismissed:
            continue
        if key == OUTAGE_KEY:
            yield _outage_update(state, issue)
        elif key.startswith(target_key("")):
            yield _target_update(state, issue, key.removeprefix(target_key("")))
        elif record := state.snapshot.records.get(key):
            yield _finding_update(state, issue, record)


def _finding_update(state: BotState, issue: Issue, record: Record) -> IssueUpdate | None:
    evidence = fix_status(state, record)
    if record.status == "fixed":
        # An issue that the bot has closed once, and a person has opened again, stays open.
        is_due = not issue.closed_at and issue.marker.state != "fixed"
        is_quiet = evidence is not FixStatus.FAILS and record.id not in state.findings
        if is_due and is_quiet and all_ran(state, record.targets):
            return _turn(state, Verb.CLOSE, issue, "fixed", texts.fixed_comment(state, record))
    elif evidence is FixStatus.FAILS:
        if not (issue.closed_at and _may_predate_fix(state, record)):
            comment = texts.returned_comment(state, record, issue)
            return _seen_again(state, issue, record.targets, comment)
    elif evidence is FixStatus.UNPROVEN and not issue.closed_at and issue.marker.state == "open":
        comment = texts.unproven_comment(state, record, doubts(state, record))
        return _turn(state, Verb.COMMENT, issue, "unproven", comment)
    return None


def _target_update(state: BotState, issue: Issue, name: str) -> IssueUpdate | None:
    if name in state.broken:
        if issue.closed_at and issue.closed_at > state.report.started and not state.is_current:
            return None
        return _seen_again(state, issue, [name], texts.broken_again_comment(state, name))
    if issue.closed_at or issue.marker.state == "fixed" or not all_ran(state, [name]):
        return None
    return _turn(state, Verb.CLOSE, issue, "fixed", texts.recovered_comment(state, name))


def _outage_update(state: BotState, issue: Issue) -> IssueUpdate | None:
    if state.lost_again:
        targets = [leg.target for leg in state.lost_again]
        return _seen_again(state, issue, targets, texts.outage_again_comment(state))
    waiting = {leg.target_name for leg in state.catalog.legs if leg.name in state.outages}
    if issue.closed_at or issue.marker.state == "fixed" or waiting & {*issue.marker.targets}:
        return None
    return _turn(state, Verb.CLOSE, issue, "fixed", texts.outage_over_comment(state))


def _seen_again(
    state: BotState, issue: Issue, targets: list[str], comment: str
) -> IssueUpdate | None:
    """The comment is made only if the issue has to be opened again."""
    old, started = issue.marker, state.report.started
    is_counted = old.as_of == started
    tally = {
        "runs": old.runs + (not is_counted),
        "targets": sorted({*old.targets, *targets})[:MAX_TARGETS],
        "seen": started.date(),
    }
    marker = old.model_copy(update=tally | {"state": "open", "as_of": started})
    if issue.closed_at:
        marker.turns += 1
        return IssueUpdate(Verb.REOPEN, issue, marker, comment)
    if issue.is_renamed:
        # Once the bug is fixed, no report tells its earlier ids, so the marker cannot wait.
        return IssueUpdate(Verb.RENAME, issue, marker)
    return None if is_counted else IssueUpdate(Verb.COUNT, issue, marker)


def _turn(state: BotState, verb: Verb, issue: Issue, to: str, comment: str) -> IssueUpdate:
    turned = {"state": to, "turns": issue.marker.turns + 1, "as_of": state.report.started}
    return IssueUpdate(verb, issue, issue.marker.model_copy(update=turned), comment)
