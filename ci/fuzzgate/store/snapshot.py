"""The registry and its reproducers as data: those of any commit."""

from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath

from fuzzgate.model.errors import UsageError
from fuzzgate.model.record import Record
from fuzzgate.store.registry import Changes, parse_record, record_path, record_text
from fuzzgate.system.checkout import QUARANTINE, REGISTRY
from fuzzgate.system.trees import Tree

PACKED_RECORDS = "*.age"


class RegistrySnapshot:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = dict(files)
        self.records: dict[str, Record] = {}
        self.unreadable: dict[str, str] = {}
        """By the file's stem: what is wrong with it."""
        for path in in_registry(self.files, ".yml"):
            try:
                record = parse_record(self.files[path], path)
                self.records[record.id] = record
            except UsageError as error:
                self.unreadable[PurePosixPath(path).stem] = str(error)

    def public_id(self, record: Record) -> str:
        return record.id

    def enter(self, record: Record, changes: Changes) -> Changes:
        """Take in a record and its changes, and give the files to write for them."""
        path = record_path(record.id)
        changes = changes | {path: record_text(record, self.files.get(path))}
        # The gate refuses a registry with a record that it cannot read, such as a huge one.
        parse_record(changes[path] or b"", path)
        self.records[record.id] = record
        self.files = {p: data for p, data in (self.files | changes).items() if data is not None}
        return changes


ReadRegistry = Callable[[Mapping[str, bytes]], RegistrySnapshot]


def snapshot_of(tree: Tree, read: ReadRegistry) -> RegistrySnapshot:
    snapshot = read(tree.files(REGISTRY, QUARANTINE))
    still_open = (record for record in snapshot.records.values() if record.status == "open")
    paths = {reproducer.path for record in still_open for reproducer in record.reproducers}
    snapshot.files |= tree.files(*(paths - snapshot.files.keys()))
    return snapshot


def packed_records(root: Path) -> dict[str, bytes]:
    """The work tree's records that are no plain YAML, for a `ReadRegistry` to open."""
    return {f"{REGISTRY}/{f.name}": f.read_bytes() for f in (root / REGISTRY).glob(PACKED_RECORDS)}


def in_registry(files: Mapping[str, bytes], suffix: str) -> list[str]:
    paths = map(PurePosixPath, files)
    return [str(path) for path in paths if (str(path.parent), path.suffix) == (REGISTRY, suffix)]
