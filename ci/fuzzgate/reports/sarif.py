"""`findings.sarif`, in the shape that GitHub's code scanning accepts."""

import json
from urllib.parse import quote

from fuzzgate.model.failure import Impact, Location
from fuzzgate.model.report import Finding, Report
from fuzzgate.reports import phrases
from fuzzgate.reports.text import one_line
from fuzzgate.system.checkout import CATALOG

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_SEVERITY = {Impact.MEMORY_SAFETY: "8.0", Impact.DENIAL_OF_SERVICE: "5.0", Impact.OTHER: "3.0"}
# Brackets make a link, and braces a placeholder.
_IN_MESSAGE = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})


def sarif(report: Report) -> str:
    rules = {_rule_id(finding): _rule(finding) for finding in report.findings}
    driver = {"name": "fuzzgate", "version": report.fuzzgate, "rules": list(rules.values())}
    run = {"tool": {"driver": driver}, "results": [_result(finding) for finding in report.findings]}
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule_id(finding: Finding) -> str:
    return f"{finding.kind}/{'-'.join(one_line(finding.signature.type, 80).split())}"


def _rule(finding: Finding) -> dict[str, object]:
    name = one_line(finding.signature.type, 80)
    return {
        "id": _rule_id(finding),
        "shortDescription": {"text": name},
        "fullDescription": {"text": f"Fuzzing found an input that causes: {name}."},
        "help": {"text": "The result's message says how to see the failure. Fix it with a test."},
        "properties": {
            "security-severity": _SEVERITY[finding.impact],
            "tags": ["fuzzing", finding.impact],
        },
    }


def _result(finding: Finding) -> dict[str, object]:
    # An alert needs a place in the repository, also for a failure that has none.
    own = (place for place in (finding.location, *finding.stack) if place and place.own)
    place = next(own, Location(file=CATALOG, line=1))
    worst = finding.occurrences[0]
    advice = f"Reproduce it: {worst.command}" if worst.command else phrases.why_no_command(worst)
    text = f"{finding.title} ({finding.status}). {advice}"
    return {
        "ruleId": _rule_id(finding),
        "level": "error" if finding.blocks else "warning",
        "message": {"text": one_line(text, 2000).translate(_IN_MESSAGE)},
        "locations": [
            {
                "physicalLocation": {
                    "artifactLocation": {"uri": quote(place.file)},
                    "region": {"startLine": max(1, place.line)},
                }
            }
        ],
        "partialFingerprints": {"fuzzgateFinding/v1": finding.id},
        "properties": {
            "status": finding.status,
            "class": finding.impact,
            "targets": finding.targets,
        },
    }
