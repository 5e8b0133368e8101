"""Joins what several legs or several reports say about the same bug."""

from collections import defaultdict
from collections.abc import Iterable

from fuzzgate.model.failure import Impact
from fuzzgate.model.report import Finding
from fuzzgate.model.status import Status


def severity(finding: Finding) -> tuple[bool, int, int, str]:
    """A sort key: the finding to look at first is the least."""
    ranks = list(Status).index(finding.status), list(Impact).index(finding.impact)
    return not finding.blocks, *ranks, finding.id


def merge_findings(findings: Iterable[Finding]) -> list[Finding]:
    by_id = defaultdict(list)
    for finding in findings:
        by_id[finding.id].append(finding)
    return sorted(map(_merged, by_id.values()), key=severity)


def _merged(parts: list[Finding]) -> Finding:
    parts = sorted(parts, key=lambda part: (severity(part), part.occurrences[0].size))
    joined = {
        "targets": sorted({target for part in parts for target in part.targets}),
        "sources": sorted({source for part in parts for source in part.sources}),
        "earlier_ids": sorted({name for part in parts for name in part.earlier_ids}),
        "occurrences": [occurrence for part in parts for occurrence in part.occurrences],
    }
    return parts[0].model_copy(update=joined)
