"""Findings in the shape that GitHub's code scanning accepts: a run's, or the open records."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from urllib.parse import quote

from fuzzgate import __version__
from fuzzgate.model.failure import Impact, Location
from fuzzgate.model.record import Record
from fuzzgate.model.report import Finding, Report
from fuzzgate.reports import phrases
from fuzzgate.reports.text import one_line
from fuzzgate.system.checkout import CATALOG

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_SEVERITY = {Impact.MEMORY_SAFETY: "8.0", Impact.DENIAL_OF_SERVICE: "5.0", Impact.OTHER: "3.0"}
# Brackets make a link, and braces a placeholder.
_IN_MESSAGE = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})


@dataclass(frozen=True)
class _Alert:
    bug: Finding | Record
    place: Location
    level: str
    message: str


def sarif(report: Report) -> str:
    """`findings.sarif`."""
    return _document(report.fuzzgate, [_of_finding(finding) for finding in report.findings])


def sarif_of_records(records: Iterable[Record], seen: Mapping[str, Finding], prefix: str) -> str:
    """`seen` are the last run's findings, whose lines are newer than their records'.

    `prefix` leads from the top of the repository to the folder that has the catalog.
    """
    alerts = [_of_record(record, seen.get(record.id), prefix) for record in records]
    # An upload replaces the last one of its category, which is the id up to its last slash.
    return _document(__version__, alerts, automationDetails={"id": f"fuzzgate/{prefix}"})


def _of_finding(finding: Finding) -> _Alert:
    worst = finding.occurrences[0]
    advice = f"Reproduce it: {worst.command}" if worst.command else phrases.why_no_command(worst)
    place, level = _own(finding.location, *finding.stack), "error" if finding.blocks else "warning"
    return _Alert(finding, place, level, f"{finding.title} ({finding.status}). {advice}")


def _of_record(record: Record, seen: Finding | None, prefix: str) -> _Alert:
    place = _own((seen or record).location)
    is_replayable = any(reproducer.alone for reproducer in record.reproducers)
    sentences = [
        f"{record.title}, in {', '.join(record.targets)}.",
        f"Reproduce it: fuzzgate repro {record.id}"
        if is_replayable
        else "No input alone shows it.",
        f"(issue: {record.issue})" if record.issue else "",
    ]
    place = place.model_copy(update={"file": prefix + place.file})
    return _Alert(record, place, "error", " ".join(sentences))


def _own(*places: Location | None) -> Location:
    """An alert needs a place in the repository, also for a failure that has none."""
    return next((place for place in places if place and place.own), Location(file=CATALOG, line=1))


def _document(version: str, alerts: list[_Alert], **of_run: object) -> str:
    rules = {_rule_id(alert.bug): _rule(alert.bug) for alert in alerts}
    driver = {"name": "fuzzgate", "version": version, "rules": list(rules.values())}
    run = {"tool": {"driver": driver}, **of_run, "results": list(map(_result, alerts))}
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule_id(bug: Finding | Record) -> str:
    return f"{bug.kind}/{'-'.join(one_line(bug.signature.type, 80).split())}"


def _rule(bug: Finding | Record) -> dict[str, object]:
    name = one_line(bug.signature.type, 80)
    return {
        "id": _rule_id(bug),
        "shortDescription": {"text": name},
        "fullDescription": {"text": f"Fuzzing found an input that causes: {name}."},
        "help": {"text": "The result's message says how to see the failure. Fix it with a test."},
        "properties": {"security-severity": _SEVERITY[bug.impact], "tags": ["fuzzing", bug.impact]},
    }


def _result(alert: _Alert) -> dict[str, object]:
    bug, place = alert.bug, alert.place
    return {
        "ruleId": _rule_id(bug),
        "level": alert.level,
        "message": {"text": one_line(alert.message, 2000).translate(_IN_MESSAGE)},
        "locations": [
            {
                "physicalLocation": {
                    "artifactLocation": {"uri": quote(place.file)},
                    "region": {"startLine": max(1, place.line)},
                }
            }
        ],
        "partialFingerprints": {
            # GitHub reads only this key. Left to itself, it hashes the text from that line on, so
            # that an edit below the line opens a new alert.
            "primaryLocationLineHash": f"{bug.id}:1",
            "fuzzgateFinding/v1": bug.id,
        },
        "properties": {"status": bug.status, "class": bug.impact, "targets": bug.targets},
    }
