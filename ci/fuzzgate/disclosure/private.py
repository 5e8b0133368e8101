"""`disclosure: private`: whatever leaves the machine is encrypted, or says nothing of the bug."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from fuzzgate.disclosure.folder import SealedFolder, unseal_into, unseal_report
from fuzzgate.disclosure.keyring import Keyring, is_sealed
from fuzzgate.disclosure.public import Disclosure
from fuzzgate.disclosure.records import SealedRegistry
from fuzzgate.model.errors import ToolError, UsageError
from fuzzgate.model.report import Report
from fuzzgate.reports.folder import REPORT, OutFolder
from fuzzgate.store.corpus import files_in
from fuzzgate.store.snapshot import packed_records
from fuzzgate.system import temporary
from fuzzgate.system.checkout import Checkout
from fuzzgate.system.files import make_ignored_folder, sha256, write_atomic


class PrivateDisclosure(Disclosure):
    # An outsider's input could exploit the target, on a machine that holds the key.
    accepts_inputs_from_forks = False
    publishes_findings = False

    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring

    def require_key(self, purpose: str) -> None:
        self._keyring.require_key(purpose)

    def public_id(self, finding_id: str) -> str:
        return self._keyring.alias(finding_id)

    def public_title(self, title: str) -> str:
        return ""

    def public_error(self, error: ToolError, of: str) -> ToolError:
        return ToolError(f"{of} failed; its log is private")

    def open_input(self, data: bytes, name: str) -> bytes:
        """A private report's input would pass, were it replayed as ciphertext."""
        return self._keyring.unseal(data, name)

    @contextmanager
    def open_inputs(self, paths: Sequence[Path]) -> Iterator[Sequence[Path]]:
        def opened(file: Path) -> Path:
            if not is_sealed(file):
                return file
            sealed = file.read_bytes()
            clear = Path(scratch, sha256(sealed), file.name)
            write_atomic(clear, self.open_input(sealed, file.name))
            return clear

        with temporary.folder() as scratch:
            clear: list[Path] = []
            for path in paths:
                files = files_in(path) if path.is_dir() else [path]
                clear += map(opened, files) if any(map(is_sealed, files)) else [path]
            yield clear

    def run_folder(self, checkout: Checkout, out: Path) -> SealedFolder:
        return SealedFolder(out, _clear_copy(checkout, out), self._keyring)

    def working_folder(self, checkout: Checkout, out: Path) -> Path:
        """A clear copy that is gone is made again from the sealed one."""
        clear, public = _clear_copy(checkout, out), OutFolder(out)
        if self._keyring.has_key and not clear.exists() and (out / REPORT).exists():
            for name in public.read().sealed[:1]:
                unseal_into(public, self._keyring, name, clear)
        return clear

    @contextmanager
    def open_report(self, folder: OutFolder) -> Iterator[OutFolder]:
        if not folder.read().sealed:
            yield folder
            return
        with temporary.folder() as scratch:
            unseal_report(folder, self._keyring, clear := OutFolder(Path(scratch)))
            yield clear

    def unseal_report(self, folder: OutFolder, out: OutFolder) -> Report:
        if not folder.read().sealed:
            return super().unseal_report(folder, out)
        if out.path.resolve().is_relative_to(folder.path.resolve()):
            raise UsageError(f"{folder.path} is public. Give --out a folder outside it.")
        return unseal_report(folder, self._keyring, out)

    @contextmanager
    def packing(self, archive: Path, scratch: Path) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            clear, sealed = Path(folder, archive.name), Path(folder, "sealed")
            yield clear
            self._keyring.seal_file(clear, sealed)
            archive.parent.mkdir(parents=True, exist_ok=True)
            sealed.replace(archive)

    def can_open(self, archive: Path) -> bool:
        return self._keyring.has_key or not is_sealed(archive)

    @contextmanager
    def unpacking(self, archive: Path, scratch: Path) -> Iterator[Path]:
        if not is_sealed(archive):
            yield archive
            return
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            self._keyring.unseal_file(archive, clear := Path(folder, archive.name))
            yield clear

    def registry(self, files: Mapping[str, bytes]) -> SealedRegistry:
        return SealedRegistry(files, self._keyring)

    def publish_record(self, root: Path, name: str) -> str:
        return self.registry(packed_records(root)).disclose(root, name)

    def require_clear_records(self) -> None:
        raise UsageError(
            "disclosure is private, and a record would publish this finding. A bug that the "
            "base has too does not block, and the nightly records it encrypted."
        )

    def require_fit_tracker(self, name: str, *, is_private: bool) -> None:
        if not is_private:
            raise ToolError(
                f"disclosure is private, but {name} is public, so no issue was filed. "
                "Set `bot.tracker` to a private repository."
            )


def _clear_copy(checkout: Checkout, out: Path) -> Path:
    make_ignored_folder(checkout.state)
    return checkout.state / "clear" / sha256(bytes(out.resolve()))[:8]
