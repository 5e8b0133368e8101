"""The registry and its reproducers as data: those of any commit, sealed ones included."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from fuzzgate.model.errors import UsageError
from fuzzgate.model.record import Record
from fuzzgate.store.keyring import SUFFIX, Keyring
from fuzzgate.store.registry import Changes, parse_record, record_path, record_text
from fuzzgate.system.checkout import QUARANTINE, REGISTRY
from fuzzgate.system.files import write_atomic
from fuzzgate.system.trees import Tree


class RegistrySnapshot:
    """A sealed record is one file with its reproducers in it, and outranks a clear one."""

    def __init__(self, files: Mapping[str, bytes], keyring: Keyring | None) -> None:
        self.files = dict(files)
        self.records: dict[str, Record] = {}
        self.unreadable: dict[str, str] = {}
        """By the file's stem: what is wrong with it."""
        self._keyring = keyring
        self._sealed_in: dict[str, str] = {}
        for path in _in_registry(files, SUFFIX) if keyring and keyring.has_key else []:
            self._unseal(path)
        for path in _in_registry(self.files, ".yml"):
            try:
                record = parse_record(self.files[path], path)
                self.records[record.id] = record
            except UsageError as error:
                self.unreadable[PurePosixPath(path).stem] = str(error)

    @classmethod
    def of_tree(cls, tree: Tree, keyring: Keyring | None) -> "RegistrySnapshot":
        snapshot = cls(tree.files(REGISTRY, QUARANTINE), keyring)
        still_open = (record for record in snapshot.records.values() if record.status == "open")
        elsewhere = {r.path for record in still_open for r in record.reproducers} - {
            *snapshot.files
        }
        snapshot.files |= tree.files(*elsewhere)
        return snapshot

    @classmethod
    def sealed_in(cls, root: Path, keyring: Keyring | None) -> "RegistrySnapshot":
        files = (root / REGISTRY).glob(f"*{SUFFIX}")
        return cls({f"{REGISTRY}/{file.name}": file.read_bytes() for file in files}, keyring)

    def _unseal(self, path: str) -> None:
        assert self._keyring
        inside = self._keyring.unpack(self.files[path], path)
        self.files |= inside
        self._sealed_in |= {PurePosixPath(name).stem: path for name in _in_registry(inside, ".yml")}

    def disclose(self, root: Path, name: str) -> str:
        """Put a sealed record in the clear. `name` is either of its ids; give the real one."""
        for record in self.records.values():
            if record.id in self._sealed_in and name in (record.id, self.public_id(record)):
                for path, content in self._files_of(record).items():
                    write_atomic(root / path, content)
                (root / self._sealed_in[record.id]).unlink()
                return record.id
        return name

    def _files_of(self, record: Record) -> dict[str, bytes]:
        own = [*(reproducer.path for reproducer in record.reproducers), record_path(record.id)]
        return {path: self.files[path] for path in own if path in self.files}

    def public_id(self, record: Record) -> str:
        is_secret = self._keyring and record.status == "open"
        return self._keyring.alias(record.id) if self._keyring and is_secret else record.id

    def enter(self, record: Record, changes: Changes) -> Changes:
        """Take in a record and its changes, and give the files to write for them."""
        path = record_path(record.id)
        changes = changes | {path: record_text(record, self.files.get(path))}
        # The gate refuses a registry with a record that it cannot read, such as a huge one.
        parse_record(changes[path] or b"", path)
        self.records[record.id] = record
        self.files = {p: data for p, data in (self.files | changes).items() if data is not None}
        if self._keyring is None:
            return changes
        inside = self._files_of(record)
        earlier = self._sealed_in.pop(record.id, None)
        removal: Changes = {earlier: None} if earlier else {}
        if record.status == "fixed":
            return removal | changes | inside
        sealed = self._sealed_in[record.id] = f"{REGISTRY}/{self.public_id(record)}{SUFFIX}"
        return removal | {sealed: self._keyring.pack(inside)}


def _in_registry(files: Mapping[str, bytes], suffix: str) -> list[str]:
    paths = map(PurePosixPath, files)
    return [str(path) for path in paths if (str(path.parent), path.suffix) == (REGISTRY, suffix)]
