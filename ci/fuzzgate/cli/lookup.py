"""Finds a finding by its id, in the registry or in the last report."""

from fuzzgate.disclosure import Disclosure
from fuzzgate.model.catalog import Leg
from fuzzgate.model.errors import ToolError, UsageError
from fuzzgate.model.report import Finding, Report
from fuzzgate.reports.folder import REPORT, OutFolder
from fuzzgate.runs.context import Run
from fuzzgate.store.reproducers import read_reproducer


def reported_finding(folder: OutFolder, finding_id: str) -> tuple[Report, Finding]:
    if (folder.path / REPORT).exists():
        report = folder.read()
        for finding in report.findings:
            if finding.id == finding_id:
                return report, finding
    raise UsageError(
        f"`{finding_id}` is not a finding of {folder.path / REPORT}. Check the id, or give "
        "`--out` the folder of the run that found it."
    )


def inputs_of_finding(
    run: Run, disclosure: Disclosure, folder: OutFolder, finding_id: str
) -> list[tuple[Leg, bytes]]:
    if finding_id in run.catalog.targets:
        raise UsageError(f"give the input too: fuzzgate repro {finding_id} FILE")
    records = dict(run.matcher.records)
    records |= {disclosure.public_id(record.id): record for record in records.values()}
    if finding_id not in records and not (folder.path / REPORT).exists():
        disclosure.require_key(f"finding {finding_id}")
    if record := records.get(finding_id):
        root = run.checkout.root
        inputs = [
            (r.target, r.sanitizer, read_reproducer(root, record, r)) for r in record.reproducers
        ]
    else:
        seen = reported_finding(folder, finding_id)[1].occurrences
        inputs = [(s.target, s.sanitizer, folder.evidence(s.input)) for s in seen if s.input]
    replays = []
    for target, sanitizer, data in dict.fromkeys(inputs):
        legs = [leg for leg in run.legs if leg.target_name == target]
        replays += [
            (leg, data) for leg in [leg for leg in legs if leg.sanitizer == sanitizer] or legs
        ]
    if not replays:
        raise ToolError(f"none of the targets of {finding_id} is in the catalog any more.")
    return replays
