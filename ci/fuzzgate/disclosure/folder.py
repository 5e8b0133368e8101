"""The `--out` folder under `disclosure: private`.

A run writes all that it has to a clear copy of the folder, which stays in the state folder.
The folder itself gets only ciphertext, and reports rendered from the redacted copy.
"""

import secrets
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fuzzgate.disclosure.keyring import SUFFIX, Keyring
from fuzzgate.disclosure.public import RunFolder
from fuzzgate.disclosure.redaction import Redactor
from fuzzgate.model.errors import DiskFull, ToolError, UsageError
from fuzzgate.model.events import Event, EvidenceFound
from fuzzgate.model.merging import merge_reports
from fuzzgate.model.report import Report
from fuzzgate.model.status import Verdict
from fuzzgate.reports.folder import REPORT, OutFolder
from fuzzgate.reports.gather import SEALED, ReportCollection
from fuzzgate.system import disk, temporary
from fuzzgate.system.files import walk_files, write_atomic

_NAME_NOTE = ".parcel"
"""In the clear copy: the name under which it is sealed."""


class SealedFolder(RunFolder):
    def __init__(self, path: Path, clear: Path, keyring: Keyring) -> None:
        super().__init__(clear)
        self.note = f"On this machine only, they are in the clear in {clear}/"
        self._public = OutFolder(path)
        self._keyring = keyring
        self._redactor = Redactor(keyring.alias, lambda name: (path / name).stat().st_size)

    def begin(self, run: str, legs: Iterable[str]) -> None:
        legs = list(legs)
        self._public.begin(run, legs)
        self.clear.begin(run, legs)

    def take(self, event: Event) -> Event | None:
        """Give what a terminal may show of it. Evidence is sealed at once, in case of a kill."""
        super().take(event)
        if isinstance(event, EvidenceFound):
            for name, content in event.files.items():
                self._public.keep(self._redactor.path(name), self._keyring.seal(content))
        return self._redactor.event(event)

    def conclude(self, report: Report) -> Report:
        """Give the report that may be shown."""
        self.clear.write(report)
        public = self._redactor.report(self._with_sealed_inputs(report))
        public.sealed = [self._seal_clear_copy()]
        self._public.write(public)
        return public

    def _with_sealed_inputs(self, report: Report) -> Report:
        """A resumed campaign also reports what an earlier session found."""
        for name in (s.input for f in report.findings for s in f.occurrences if s.input):
            if not (self._public.path / self._redactor.path(name)).exists():
                sealed = self._keyring.seal(self.clear.evidence(name))
                self._public.keep(self._redactor.path(name), sealed)
        return report

    def _seal_clear_copy(self) -> str:
        """While the clear copy lasts, each sealed one holds all that the one before it did."""
        clear, note = self.clear.path, self.clear.path / _NAME_NOTE
        if not note.exists():
            write_atomic(note, secrets.token_hex(8))
        files = {str(f.relative_to(clear)): f.read_bytes() for f in walk_files(clear) if f != note}
        name = f"{SEALED}/{note.read_text()}{SUFFIX}"
        write_atomic(self._public.path / name, self._keyring.pack(files))
        return name

    @contextmanager
    def errors_hidden(self) -> Iterator[None]:
        """An error that ends the run may quote a target, so it is sealed like the rest."""
        try:
            with disk.blamed():
                yield
        except (UsageError, DiskFull):
            raise
        except Exception as error:
            log = error.log if isinstance(error, ToolError) else ""
            write_atomic(self.clear.path / "error.log", f"{traceback.format_exc()}{log}")
            sealed = self._public.path / self._seal_clear_copy()
            where = f"{self.clear.path / 'error.log'}, and encrypted in {sealed}"
            raise ToolError(f"the run failed. The cause is in {where}.") from None


def unseal_into(folder: OutFolder, keyring: Keyring, name: str, into: Path) -> None:
    for path, content in keyring.unpack(folder.evidence(name), name).items():
        write_atomic(into / path, content)


def unseal_report(folder: OutFolder, keyring: Keyring, out: OutFolder) -> Report:
    """Write the whole report in the clear, merged as the public one was."""
    public = folder.read()
    with temporary.folder() as scratch:
        parts = [Path(scratch, str(number)) for number, _ in enumerate(public.sealed)]
        for name, part in zip(public.sealed, parts, strict=True):
            unseal_into(folder, keyring, name, part)
            # A campaign's batches have files of the same name, which are no reports.
            for inner in part.glob(f"*/**/{REPORT}"):
                inner.unlink()
        gathered = ReportCollection(parts, out.path)
    report = merge_reports(gathered.reports, [], {}, gathered.errors) if parts else public
    _add_losses(report, public)
    out.begin(report.run, (leg.name for leg in report.targets))
    gathered.write_into(out)
    out.write(report)
    return report


def _add_losses(report: Report, public: Report) -> None:
    """Only the job that merged the public reports knew which ones were missing."""
    legs = {leg.name: leg for leg in report.targets}
    for lost in (leg for leg in public.targets if leg.error):
        leg = legs.setdefault(lost.name, lost)
        leg.error, leg.verdict = leg.error or lost.error, lost.verdict
        leg.infrastructure = lost.infrastructure
    report.targets = list(legs.values())
    report.verdict = Verdict.overall([report.verdict, public.verdict])
