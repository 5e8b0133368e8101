"""What a change adds that excuses a failure, for its reviewer to see."""

from collections.abc import Mapping

from fuzzgate.model.catalog import Catalog
from fuzzgate.model.errors import UsageError
from fuzzgate.model.record import Record
from fuzzgate.store.registry import parse_record, record_path
from fuzzgate.system.checkout import REGISTRY
from fuzzgate.triage.base import BaseCommit


def added_excuses(base: BaseCommit, catalog: Catalog, records: Mapping[str, Record]) -> list[str]:
    before = base.catalog() or Catalog(catalog.settings, {})
    added = [
        f"open finding {record.id}: {record.title}"
        + (f" ({record.reason})" if record.reason else "")
        for record in _newly_excused(base, records)
    ]
    for name, target in catalog.targets.items():
        old = before.targets.get(name)
        rules = (rule for rule in target.ignore if not old or rule not in old.ignore)
        added += [f"ignore rule for {name}: {rule.match} ({rule.reason})" for rule in rules]
        if target.quarantine and (not old or old.quarantine != target.quarantine):
            added.append(f"quarantine of {name}: {target.quarantine.reason}")
    added += [
        f"removal of the target {name}" for name in before.targets if name not in catalog.targets
    ]
    unblocked = (s for s in before.settings.gate.block if s not in catalog.settings.gate.block)
    return added + [f"{status} findings no longer block" for status in unblocked]


def _newly_excused(base: BaseCommit, records: Mapping[str, Record]) -> list[Record]:
    files = base.tree.files(REGISTRY) if records else {}

    def excuses_more(record: Record) -> bool:
        path = record_path(record.id)
        if path not in files or path not in base.diff.old_names:
            return path not in files
        try:
            old = parse_record(files[path], path)
        except UsageError:
            return True
        terms = ("status", "seeds", "until", "signature", "reproducers")
        return any(getattr(old, term) != getattr(record, term) for term in terms)

    return [r for r in records.values() if r.status == "open" and excuses_more(r)]
