"""Collects the report folders of many jobs, and their evidence, into one `--out` folder.

The folders are untrusted: only what a valid report names is read, and only from inside them.
"""

import os
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from fuzzgate.model.errors import ToolError
from fuzzgate.model.findings import severity
from fuzzgate.model.merging import worst_first
from fuzzgate.model.report import Finding, LegReport, Report
from fuzzgate.model.status import Verdict
from fuzzgate.reports.folder import REPORT, OutFolder
from fuzzgate.system.files import sha256, write_atomic

SEALED = "sealed"
"""The folder of encrypted reports, which are carried along unread."""

_EVIDENCE = ("input", "original", "log")
_RERUN = re.compile(r"(.+)@attempt(\d+)")
"""How the workflows name the folder of a job that was run again."""


class ReportCollection:
    """Reads everything before `write_into` writes, because `out` may be one of the folders."""

    def __init__(self, paths: Sequence[Path], out: Path) -> None:
        self.errors: list[str] = []
        self._out = out
        self._evidence: dict[str, bytes] = {}
        self._logs: dict[str, bytes] = {}
        folders = dict.fromkeys(folder for path in paths for folder in self._folders_in(path))
        self._sources = [source for f in _one_per_job(folders) for source in self._read(f)]
        self._take_findings()
        self._take_logs()
        self._take_producer_logs()
        self._take_line_coverage()

    @property
    def reports(self) -> list[Report]:
        return [report for _, report in self._sources]

    def write_into(self, out: OutFolder) -> None:
        for name, content in self._evidence.items():
            out.keep(name, content)
        for name, content in self._logs.items():
            write_atomic(out.path / name, content)

    def _folders_in(self, path: Path) -> list[Path]:
        found = []
        for parent, folders, names in os.walk(path):
            if REPORT in names:
                found.append(Path(parent).resolve())
                folders[:] = set(folders) - {"findings", "logs"}
        if not found:
            self.errors.append(f"there is no {REPORT} in {path}. Was it uploaded?")
            self._take_unjudged(OutFolder(path))
        # An earlier merge into this folder is no part of this one.
        return sorted(folder for folder in found if folder != self._out.resolve()) or found

    def _read(self, folder: OutFolder) -> Iterator[tuple[OutFolder, Report]]:
        try:
            report = folder.read()
        except ToolError as error:
            self.errors.append(str(error))
            report = None
        if report:
            yield folder, report
        for name in (f"{SEALED}/{file.name}" for file in folder.path.glob(f"{SEALED}/*")):
            if (content := self._content(folder, name)) is not None:
                self._logs[name] = content
        if not (report and report.targets):
            self._take_unjudged(folder)

    def _take_unjudged(self, folder: OutFolder) -> None:
        """A killed run leaves inputs that no report names."""
        for file in folder.path.glob("findings/*/**/original"):
            name = file.relative_to(folder.path)
            if (data := self._content(folder, str(name))) is not None:
                self._evidence[f"findings/unjudged/{name.parts[1]}-{sha256(data)[:12]}"] = data

    def _take_findings(self) -> None:
        """The worst occurrence gets the finding's folder, and each other one a folder inside."""
        parts = [(folder, part) for folder, report in self._sources for part in report.findings]
        parts.sort(key=lambda pair: (severity(pair[1]), pair[1].occurrences[0].size))
        seen: Counter[str] = Counter()
        for folder, finding in parts:
            for index, occurrence in enumerate(finding.occurrences):
                seen[finding.id] += 1
                inside = f"/{seen[finding.id]}-{occurrence.leg}" if seen[finding.id] > 1 else ""
                self._move(folder, finding, index, f"findings/{finding.id}{inside}")
            finding.input = finding.occurrences[0].input

    def _move(self, folder: OutFolder, finding: Finding, index: int, home: str) -> None:
        occurrence = finding.occurrences[index]
        for key in _EVIDENCE:
            name = getattr(occurrence, key)
            content = self._content(folder, name) if name else None
            setattr(occurrence, key, None if content is None else f"{home}/{key}")
            if content is not None:
                self._evidence[f"{home}/{key}"] = content
        for witness in occurrence.other_routes:
            content = self._content(folder, witness.input) if witness.input else None
            witness.input = None if content is None else f"{home}/routes/{witness.route}"
            if content is not None:
                self._evidence[f"{home}/routes/{witness.route}"] = content
        repro = ["fuzzgate", "repro", occurrence.leg, str(self._out / home / "input")]
        occurrence.command = shlex.join(repro) if occurrence.input and occurrence.command else ""

    def _take_logs(self) -> None:
        """Of a leg's shards, the one whose stages the merged report shows."""
        legs = [(folder, leg) for folder, report in self._sources for leg in report.targets]
        shown: dict[str, tuple[OutFolder, LegReport]] = {}
        for folder, leg in sorted(legs, key=lambda pair: worst_first(pair[1])):
            shown.setdefault(leg.name, (folder, leg))
        for folder, leg in shown.values():
            for stage in (stage for stage in leg.stages if stage.log):
                name, stage.log = Path(stage.log or ""), None
                if (folder.path / name).exists() and (log := self._content(folder, str(name))):
                    stage.log = f"logs/{leg.name}/{name.name}"
                    self._logs[stage.log] = log

    def _take_producer_logs(self) -> None:
        """Of every shard, since each runs its own producers."""
        for folder, report in self._sources:
            for leg, producer in ((t.name, p) for t in report.targets for p in t.producers):
                name, producer.log = producer.log, None
                if name and (folder.path / name).exists() and (log := self._content(folder, name)):
                    producer.log = f"logs/{leg}/producer-{producer.name}-{sha256(log)[:8]}.log"
                    self._logs[producer.log] = log

    def _take_line_coverage(self) -> None:
        for folder, report in self._sources:
            for leg in report.targets:
                if leg.lines and (lcov := self._content(folder, leg.lines.lcov)):
                    leg.lines.lcov = f"coverage/{leg.target}.lcov"
                    self._logs[leg.lines.lcov] = lcov

    def _content(self, folder: OutFolder, name: str) -> bytes | None:
        try:
            return folder.evidence(name)
        except ToolError as error:
            self.errors.append(f"evidence is lost: {error}")
            return None


def _one_per_job(folders: Iterable[Path]) -> Iterator[OutFolder]:
    """A job's last attempt; but a fuzzer's bad luck in that one clears no earlier verdict."""
    jobs: dict[Path, dict[int, OutFolder]] = defaultdict(dict)
    for folder in folders:
        job, attempt = m.groups() if (m := _RERUN.fullmatch(folder.name)) else (folder.name, 1)
        jobs[folder.parent / job][int(attempt)] = OutFolder(folder)
    for attempts in jobs.values():
        last, *earlier = (attempts[number] for number in sorted(attempts, reverse=True))
        yield next(filter(_has_failed, [last, *earlier]), last) if earlier else last


def _has_failed(folder: OutFolder) -> bool:
    """For good: where the base could not be asked, the next attempt may find the bug old."""
    with suppress(ToolError):
        report = folder.read()
        return report.verdict is Verdict.FAIL and not (report.base and report.base.problem)
    return False
