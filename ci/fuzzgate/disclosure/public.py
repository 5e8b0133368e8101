"""The interface of disclosure, with the behaviour of `disclosure: public`: nothing is hidden."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from fuzzgate.model.errors import ToolError, UsageError
from fuzzgate.model.events import Event
from fuzzgate.model.report import Report
from fuzzgate.reports.folder import OutFolder
from fuzzgate.store.snapshot import RegistrySnapshot
from fuzzgate.system.checkout import Checkout


class RunFolder:
    """Writes a run's `--out` folder, and gives back what a terminal may show."""

    note = ""
    """For the user, after the verdict."""

    def __init__(self, path: Path) -> None:
        self.clear = OutFolder(path)

    def begin(self, run: str, legs: Iterable[str]) -> None:
        self.clear.begin(run, legs)

    def take(self, event: Event) -> Event | None:
        self.clear(event)
        return event

    def conclude(self, report: Report) -> Report:
        self.clear.write(report)
        return report

    def errors_hidden(self) -> AbstractContextManager[None]:
        return nullcontext()


class Disclosure:
    accepts_inputs_from_forks = True
    publishes_findings = True
    """Whether a comment, an alert or a workflow's log may describe one."""

    def require_key(self, purpose: str) -> None:
        """Refuse, if what is stored cannot be read here."""

    # What is said in public:

    def public_id(self, finding_id: str) -> str:
        return finding_id

    def public_title(self, title: str) -> str:
        return title

    def public_error(self, error: ToolError, of: str) -> ToolError:
        return error

    # Inputs:

    def open_input(self, data: bytes, name: str) -> bytes:
        return data

    def open_inputs(self, paths: Sequence[Path]) -> AbstractContextManager[Sequence[Path]]:
        """Files and folders that hold the same inputs, fit to be replayed."""
        return nullcontext(paths)

    # The `--out` folder:

    def run_folder(self, checkout: Checkout, out: Path) -> RunFolder:
        return RunFolder(out)

    def working_folder(self, checkout: Checkout, out: Path) -> Path:
        """Where a command reads back what it wrote to `out`."""
        return out

    @contextmanager
    def open_report(self, folder: OutFolder) -> Iterator[OutFolder]:
        if folder.read().sealed:
            raise UsageError(f"{folder.path} is sealed, but the catalog's `disclosure` is public.")
        yield folder

    def unseal_report(self, folder: OutFolder, out: OutFolder) -> Report:
        raise UsageError(
            f"there is nothing to unseal: {folder.path} or the catalog is not private."
        )

    # Archives that are cached or uploaded:

    def packing(self, archive: Path, scratch: Path) -> AbstractContextManager[Path]:
        """The file to write, which is `archive` by the end of the block."""
        return nullcontext(archive)

    def can_open(self, archive: Path) -> bool:
        return True

    def unpacking(self, archive: Path, scratch: Path) -> AbstractContextManager[Path]:
        return nullcontext(archive)

    # Records and issues:

    def registry(self, files: Mapping[str, bytes]) -> RegistrySnapshot:
        return RegistrySnapshot(files)

    def publish_record(self, root: Path, name: str) -> str:
        """Have a record in the clear in the work tree. `name` is either id; give the real one."""
        return name

    def require_clear_records(self) -> None:
        """Refuse, if the record of an open finding may not be committed as it is."""

    def require_fit_tracker(self, name: str, *, is_private: bool) -> None:
        """Refuse a repository whose issues would tell too much."""
