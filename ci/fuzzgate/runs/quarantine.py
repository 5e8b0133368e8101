"""Puts a finding into the registry, and takes it out again as a regression seed."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime

from fuzzgate.model.base import FINDING_ID_PATTERN
from fuzzgate.model.catalog import Catalog
from fuzzgate.model.errors import UsageError
from fuzzgate.model.record import Moment, Record
from fuzzgate.model.report import Finding, Report
from fuzzgate.runs.context import origin_of
from fuzzgate.store import registry
from fuzzgate.store.corpus import corpus_folder, files_in
from fuzzgate.store.document import nearest
from fuzzgate.store.reproducers import (
    QUARANTINED,
    patterns_for,
    read_reproducer,
    require_as_committed,
    write_attributes,
)
from fuzzgate.system.checkout import QUARANTINE, Checkout


def require_target_or_id(catalog: Catalog, name: str) -> None:
    if name not in catalog.targets and not re.fullmatch(FINDING_ID_PATTERN, name):
        raise UsageError(
            f"`{name}` is neither a target nor a finding's id. {nearest(name, catalog.targets)}"
        )


def accept(
    checkout: Checkout,
    report: Report,
    finding: Finding,
    evidence: Callable[[str], bytes],
    terms: dict[str, str | date | None],
) -> tuple[Record, list[str]]:
    """`terms` are the record's `reason`, `until` and `issue`. Gives the files to commit too."""
    existing = registry.load_registry(checkout.root).get(finding.id)
    found = Moment(
        day=report.started.date(), commit=report.origin.commit, run=report.origin.run_url
    )
    record, changes = registry.opened(finding, existing, found, evidence)
    if not record.excuses_on(datetime.now(UTC).date()):
        # Accepting it again must not keep the date that ended the last time.
        record = record.model_copy(update={"until": None})
    record = record.model_copy(update={key: value for key, value in terms.items() if value})
    attributes = write_attributes(checkout.root, [QUARANTINED])
    registry.save(checkout.root, record, changes)
    reproducers = (reproducer.path for reproducer in record.reproducers)
    return record, [registry.record_path(record.id), *reproducers, *attributes]


def promote(checkout: Checkout, catalog: Catalog, record: Record) -> Record:
    root = checkout.root
    if record.status == "fixed" and not any(QUARANTINE in r.path for r in record.reproducers):
        raise UsageError(f"finding {record.id} is fixed already.")
    for reproducer in record.reproducers:
        if not (root / reproducer.path).is_file():
            raise UsageError(f"{reproducer.path} is missing. Restore it from git, then lift again.")
        read_reproducer(root, record, reproducer)
        require_as_committed(root, record, reproducer)
    folders = {
        name: corpus_folder(root, name, catalog.targets[name])
        for name in record.targets
        if name in catalog.targets
    }
    corpora = {
        name: (checkout.relative(folder), [file.name for file in files_in(folder)])
        for name, folder in folders.items()
    }
    now = Moment(day=datetime.now(UTC).date(), commit=origin_of(checkout).commit)
    record, changes = registry.fixed(record, now, lambda path: (root / path).read_bytes(), corpora)
    write_attributes(root, patterns_for(root, catalog, record))
    registry.save(root, record, changes)
    return record
