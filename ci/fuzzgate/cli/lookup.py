"""Finds a finding by its id, in the registry or in the last report."""

from collections.abc import Callable
from functools import partial

from fuzzgate.disclosure import Disclosure
from fuzzgate.model.catalog import Leg, legs_to_replay
from fuzzgate.model.errors import ToolError, UsageError
from fuzzgate.model.record import Moment, Record, Reproducer
from fuzzgate.model.report import Finding, Report
from fuzzgate.reports.folder import REPORT, OutFolder
from fuzzgate.runs.bisection import Input, Sought
from fuzzgate.runs.context import Run
from fuzzgate.store import registry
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
    records = _records(run, disclosure)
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
    replays = [
        (leg, data)
        for target, sanitizer, data in dict.fromkeys(inputs)
        for leg in legs_to_replay(run.legs, target, sanitizer)
    ]
    if not replays:
        raise ToolError(f"none of the targets of {finding_id} is in the catalog any more.")
    return replays


def finding_to_bisect(run: Run, disclosure: Disclosure, finding_id: str) -> Sought:
    if record := _records(run, disclosure).get(finding_id):
        return _sought(run, record, partial(read_reproducer, run.checkout.root, record))
    # The run's own machine has a private report in the clear, and so needs no key.
    folder = OutFolder(disclosure.working_folder(run.checkout, run.options.out))
    if sought := _sought_in(run, disclosure, folder, finding_id):
        return sought
    disclosure.require_key(f"finding {finding_id}")
    if (run.options.out / REPORT).exists():
        with disclosure.open_report(OutFolder(run.options.out)) as folder:
            if sought := _sought_in(run, disclosure, folder, finding_id):
                return sought
    branch = run.catalog.settings.bot.branch
    raise UsageError(
        f"`{finding_id}` is not a finding of the registry, or of {run.options.out / REPORT}. For "
        f"an issue's finding, run: git fetch origin {branch}:refs/remotes/origin/{branch}. For a "
        "report's, give `--out` its folder."
    )


def reported_to_bisect(run: Run, folder: OutFolder, report: Report, finding: Finding) -> Sought:
    found = Moment(day=report.started.date(), commit=report.origin.commit)
    record, files = registry.opened(finding, None, found, folder.evidence)
    if known := run.matcher.records.get(finding.id):
        record = record.model_copy(update={"fixed": known.fixed})
    return _sought(run, record, lambda reproducer: files[reproducer.path] or b"")


def _sought_in(run: Run, disclosure: Disclosure, folder: OutFolder, name: str) -> Sought | None:
    if (folder.path / REPORT).exists():
        report = folder.read()
        for finding in report.findings:
            if name in (finding.id, disclosure.public_id(finding.id)):
                return reported_to_bisect(run, folder, report, finding)
    return None


def _sought(run: Run, record: Record, read: Callable[[Reproducer], bytes]) -> Sought:
    if not (alone := [reproducer for reproducer in record.reproducers if reproducer.alone]):
        raise ToolError(f"no single input shows {record.id}, so a commit cannot be tested for it.")
    inputs = [
        Input(leg, read(r), r.rate)
        for r in alone
        for leg in legs_to_replay(run.legs, r.target, r.sanitizer)
    ]
    if not inputs:
        raise ToolError(f"none of the targets of {record.id} is in the catalog any more.")
    return Sought(record, inputs)


def _records(run: Run, disclosure: Disclosure) -> dict[str, Record]:
    """By id, and by public id."""
    records = run.matcher.records
    return {**records, **{disclosure.public_id(record.id): record for record in records.values()}}
