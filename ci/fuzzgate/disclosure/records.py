"""The registry under `disclosure: private`, where an open finding's record is encrypted."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from fuzzgate.disclosure.keyring import SUFFIX, Keyring
from fuzzgate.model.record import Record
from fuzzgate.store.registry import Changes, record_path
from fuzzgate.store.snapshot import RegistrySnapshot, in_registry
from fuzzgate.system.checkout import REGISTRY
from fuzzgate.system.files import write_atomic


class SealedRegistry(RegistrySnapshot):
    """A sealed record is one file with its reproducers in it, and outranks a clear one."""

    def __init__(self, files: Mapping[str, bytes], keyring: Keyring) -> None:
        self._keyring = keyring
        self._sealed_in: dict[str, str] = {}
        clear = dict(files)
        for path in in_registry(files, SUFFIX) if keyring.has_key else []:
            inside = keyring.unpack(files[path], path)
            clear |= inside
            self._sealed_in |= {PurePosixPath(p).stem: path for p in in_registry(inside, ".yml")}
        super().__init__(clear)

    def public_id(self, record: Record) -> str:
        return self._keyring.alias(record.id) if record.status == "open" else record.id

    def enter(self, record: Record, changes: Changes) -> Changes:
        changes = super().enter(record, changes)
        inside = self._files_of(record)
        earlier = self._sealed_in.pop(record.id, None)
        removal: Changes = {earlier: None} if earlier else {}
        if record.status == "fixed":
            return removal | changes | inside
        sealed = self._sealed_in[record.id] = f"{REGISTRY}/{self.public_id(record)}{SUFFIX}"
        return removal | {sealed: self._keyring.pack(inside)}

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
