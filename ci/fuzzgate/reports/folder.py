"""The `--out` folder."""

import json
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from fuzzgate.model.base import first_problem
from fuzzgate.model.errors import ToolError, UsageError
from fuzzgate.model.events import (
    BuildOutput,
    Event,
    EvidenceFound,
    FileMade,
    Progressed,
    StageEnded,
)
from fuzzgate.model.report import Report
from fuzzgate.model.status import Verdict
from fuzzgate.reports import html
from fuzzgate.reports.junit import junit
from fuzzgate.reports.manifest import manifest
from fuzzgate.reports.markdown import summary
from fuzzgate.reports.sarif import sarif
from fuzzgate.system import disk
from fuzzgate.system.files import make_ignored_folder, sha256, write_atomic
from fuzzgate.system.locks import folder_lock

REPORT = "report.json"
PAGE = "report.html"
SUMMARY = "summary.md"
MAX_REPORT_BYTES = 64 * 1024 * 1024
MAX_EVIDENCE_BYTES = 256 * 1024 * 1024

# `report.json` comes last: whoever finds it finds the others too.
_FORMATS: dict[str, Callable[[Report], str]] = {
    "junit.xml": junit,
    "findings.sarif": sarif,
    "MANIFEST.jsonl": manifest,
    REPORT: lambda report: report.model_dump_json(indent=2) + "\n",
}


class OutFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._written: dict[str, int] = {}
        self._lock = threading.Lock()

    @contextmanager
    def claimed(self, *, keeps_pass: bool = False) -> Iterator[None]:
        """For the whole of a command that writes a report here.

        An earlier pass goes at once, whatever becomes of the command. A report of failures stays
        until `begin`, so that a mistyped command does not cost it.
        """
        disk.watch(self.path, "give --out a folder on another disk")
        is_new = not self.path.exists()
        self.path.mkdir(parents=True, exist_ok=True)
        refusal = f"another run is writing to {self.path}. Wait for it, or choose another --out."
        with folder_lock(self.path, UsageError(refusal)):
            if not keeps_pass and not self._reports_failures():
                self._remove_reports()
            try:
                yield
            finally:
                if is_new:
                    with suppress(OSError):  # Unless it has got files.
                        self.path.rmdir()

    def _reports_failures(self) -> bool:
        with suppress(ToolError, ValueError, LookupError, TypeError):
            report = json.loads(self._read(REPORT, MAX_REPORT_BYTES))
            return bool(report["verdict"] != Verdict.PASS and report["targets"])
        return False

    def _remove_reports(self) -> None:
        """Unlike writing, this works on a full disk."""
        for name in (PAGE, SUMMARY, *_FORMATS):
            (self.path / name).unlink(missing_ok=True)

    def begin(self, run: str, legs: Iterable[str]) -> None:
        """Replace the last run's verdict at once, so that a killed run never shows it."""
        self._remove_reports()
        make_ignored_folder(self.path)
        for leg in legs:
            shutil.rmtree(self.path / "logs" / leg, ignore_errors=True)
        errors = ["the run did not finish; any input that it found is under findings/"]
        now = datetime.now(UTC)
        write_atomic(self.path / PAGE, html.placeholder(errors[0]))
        self._write_formats(
            Report(verdict=Verdict.ERROR, run=run, started=now, errors=errors, targets=[])
        )

    def __call__(self, event: Event) -> None:
        match event:
            case StageEnded(stage=stage, log=log) if stage.log:
                write_atomic(self.path / stage.log, log)
            case BuildOutput(leg, text) if text:
                (self.path / "logs" / leg).mkdir(parents=True, exist_ok=True)
                with (self.path / "logs" / leg / "build.log").open("a", errors="replace") as file:
                    file.write(text)
            case Progressed():
                html.prepare()
            case FileMade(name, text):
                write_atomic(self.path / name, text)
            case EvidenceFound(files=files):
                for name, content in files.items():
                    self.keep(name, content)

    def keep(self, name: str, content: bytes) -> None:
        """An input from an earlier run moves to `earlier/` in place of being replaced."""
        file = self.path / name
        with self._lock:
            if self._written.get(name) == hash(content):
                return
            is_earlier = name not in self._written and file.name != "log" and file.is_file()
            if is_earlier and (earlier := file.read_bytes()) != content:
                write_atomic(file.parent / "earlier" / sha256(earlier)[:16], earlier)
            write_atomic(file, content)
            self._written[name] = hash(content)

    def write(self, report: Report) -> None:
        try:
            self._write_formats(report)
            # Last, so that a fault in the page cannot cost the verdict.
            write_atomic(self.path / PAGE, html.page(report, self.evidence))
        except OSError:
            if report.verdict is Verdict.PASS:
                self._remove_reports()
            raise

    def _write_formats(self, report: Report) -> None:
        write_atomic(self.path / SUMMARY, summary(report, self.evidence))
        for name, render in _FORMATS.items():
            write_atomic(self.path / name, render(report))

    def read(self) -> Report:
        return parse_report(self._read(REPORT, MAX_REPORT_BYTES), str(self.path / REPORT))

    def evidence(self, name: str) -> bytes:
        return self._read(name, MAX_EVIDENCE_BYTES)

    def _read(self, name: str, limit: int) -> bytes:
        """The folder may come from an artifact, so nothing in it may lead out of it."""
        file = self.path / name
        if not file.resolve().is_relative_to(self.path.resolve()):
            raise ToolError(f"{file} points outside its folder, and is refused.")
        if not file.is_file():
            raise ToolError(
                f"there is no {file}. Run `fuzzgate smoke`, or name its `--out` folder."
            )
        if file.stat().st_size > limit:
            raise ToolError(f"{file} is over the limit of {limit >> 20} MiB, and is refused.")
        return file.read_bytes()


def parse_report(content: bytes, name: str) -> Report:
    try:
        return Report.model_validate_json(content)
    except ValidationError as invalid:
        problem = first_problem(invalid)
        step = "Upgrade fuzzgate" if problem.startswith("schema:") else "Make it again"
        raise ToolError(f"{name} is not a usable report: {problem}. {step}.") from None
