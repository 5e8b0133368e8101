"""Open findings that the work tree does not show: sealed ones, and the bot's unmerged ones."""

from pathlib import Path

from fuzzgate.model.catalog import Settings
from fuzzgate.model.record import Record
from fuzzgate.store.registry import load_registry
from fuzzgate.store.snapshot import ReadRegistry, RegistrySnapshot, packed_records, snapshot_of
from fuzzgate.system import git
from fuzzgate.system.files import write_atomic
from fuzzgate.system.trees import Tree


def known_records(
    root: Path, settings: Settings, scratch: Path, read: ReadRegistry, *, unmerged: bool
) -> dict[str, Record]:
    """The registry, with what is pending. Those records' reproducers are put in `scratch`.

    Nothing is fetched: the bot's branch counts as the clone last saw it.
    """
    records, sealed = load_registry(root), read(packed_records(root))
    records |= {r.id: _laid_out(r, sealed, scratch / "sealed") for r in sealed.records.values()}
    if unmerged and (tip := git.commit_of(root, f"refs/remotes/origin/{settings.bot.branch}")):
        snapshot = snapshot_of(Tree(root, tip), read)
        for record in snapshot.records.values():
            if _says_more(record, records.get(record.id)):
                records[record.id] = _laid_out(record, snapshot, scratch / "unmerged")
    return records


def _says_more(record: Record, merged: Record | None) -> bool:
    """The branch can be behind as well as ahead."""
    if record.status == "fixed" or merged is None:
        return record.status == "open"
    if merged.status == "fixed":
        # A record that was opened again expects the seeds of its first fix to fail.
        return {reproducer.path for reproducer in merged.reproducers} <= set(record.seeds)
    return len(record.reproducers) > len(merged.reproducers)


def _laid_out(record: Record, snapshot: RegistrySnapshot, folder: Path) -> Record:
    """Its reproducers get absolute paths, which stay as they are when joined to the root."""
    reproducers = []
    for reproducer in record.reproducers:
        file = folder / reproducer.path
        if reproducer.path in snapshot.files:
            write_atomic(file, snapshot.files[reproducer.path])
            reproducer = reproducer.model_copy(update={"path": str(file)})
        reproducers.append(reproducer)
    return record.model_copy(update={"reproducers": reproducers})
