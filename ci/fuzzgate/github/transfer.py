"""All that a workflow caches or uploads is packed here, and unpacked here.

The workflows' cache and artifact steps see nothing but these folders of `.fuzzgate/post/`:

    corpus/       a group's working corpus; the cache restores and saves it
    shard/        a shard's working corpus, for the job that merges them
    candidates/   failing inputs for the nightly to verify
    report/       a report folder, with the read sets that its job has taken
    reads/        every leg's read set; the cache restores and saves it
    inbox/        what the job has downloaded from the other jobs of its run
"""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from pathlib import Path

from pydantic import Field

from fuzzgate.disclosure import Disclosure
from fuzzgate.github.artifacts import Artifact, Artifacts, Unreachable
from fuzzgate.github.matrix import SHARED_BUILDS, possible_groups
from fuzzgate.model.base import Reported
from fuzzgate.model.errors import ToolError
from fuzzgate.model.report import Report
from fuzzgate.model.status import Status
from fuzzgate.reports.folder import REPORT, OutFolder
from fuzzgate.store import bundle, nights, read_sets
from fuzzgate.store.archive import CORPUS_LIMITS, Limits
from fuzzgate.store.bundle import Manifest, Section
from fuzzgate.store.corpus import files_in, input_name
from fuzzgate.system.files import make_ignored_folder, write_atomic

CORPUS_ARTIFACT = "fuzz-corpus@{group}"
CANDIDATES_ARTIFACT = "fuzz-candidates"
CANDIDATE_LIMITS = Limits(files=50, total_mb=8, file_mb=1)
"""For one run's candidates, which anyone who opens a pull request can write."""
WEEK = timedelta(days=7)
MOST_DOWNLOADS = 3
"""Of a corpus's copies, so many are tried for one that is sound."""

_WORKING = (Section.CORPUS, Section.SET_ASIDE, Section.NIGHTS)
_GATE_EVENTS = ("pull_request", "merge_group", "push")
_UPLOAD_TAKES = timedelta(hours=1)


class Restored(Reported):
    """What `unpack` found, kept for the steps that pack."""

    whole: bool = True
    cold: list[str] = Field([], description="The targets that start without a corpus.")
    warnings: list[str] = Field([])

    def notices_of(self, target: str) -> list[str]:
        cold = "cold start: no nightly has saved a working corpus for it, or that has expired."
        return [cold] if target in self.cold else []


class Transfer:
    def __init__(self, state: Path, targets: Collection[str], disclosure: Disclosure) -> None:
        make_ignored_folder(state)
        self._disclosure = disclosure
        self._state = state
        self._targets = list(targets)
        self._folder = state / "post"
        self._cached = self._folder / "corpus" / "corpus.zip"
        self._note = self._folder / "arrival.json"
        note = self._note.read_bytes() if self._note.exists() else b"{}"
        self.restored = Restored.model_validate_json(note)

    def unpack(self, group: str, wait: timedelta = timedelta()) -> None:
        """The cached corpus, and its last artifact if that is newer; then what is in the inbox.

        `wait` is how long a budget may leave the group out.
        """
        self.restored = Restored()
        # The gate saves nothing, so it loses nothing by an older corpus, and spares the calls.
        is_night = os.environ.get("GITHUB_EVENT_NAME") not in _GATE_EVENTS
        found = [*self._open([self._cached] if self._cached.exists() else [], _WORKING)]
        if not (found and found[0].whole):
            found += self._fetch_corpus(group)
        elif is_night:
            # A failed save of the cache is only a warning, and leaves the night before's entry.
            found += self._fetch_corpus(group, after=found[0])
        if found and is_night and group != SHARED_BUILDS:
            # A target that has shared a build for a while left an older corpus in its own group.
            found += self._fetch_corpus(SHARED_BUILDS, after=max(found, key=lambda m: m.saved))
        saved = {target for manifest in found for target in manifest.targets}
        # A target's corpus changes its group as it comes to share a job or a build.
        homes = {home for t in self._targets if t not in saved for home in possible_groups(t)}
        for home in sorted(homes - {group}):
            found += self._fetch_corpus(home)
        saved = {target for manifest in found for target in manifest.targets}
        self.restored.cold = [target for target in self._targets if target not in saved]
        if found and datetime.now(UTC) - (last := max(m.saved for m in found)) > WEEK + wait:
            self.restored.warnings.append(
                f"the nightly has not run for a week: it last saved a corpus on {last:%Y-%m-%d}. "
                "See whether it fails, or whether GitHub has disabled its schedule."
            )
        list(self._open(sorted((self._folder / "inbox").glob("*.zip")), list(Section)))
        self._open_candidates()
        write_atomic(self._note, self.restored.model_dump_json())

    def fetch_candidates(self) -> None:
        artifacts, since = Artifacts(), datetime.now(UTC) - WEEK
        try:
            for artifact in artifacts.newest(CANDIDATES_ARTIFACT):
                if artifact.may_be_a_forks and not self._disclosure.accepts_inputs_from_forks:
                    continue
                if not artifact.expired and artifact.created_at and artifact.created_at > since:
                    self._download(artifacts, artifact, [Section.CANDIDATES], CANDIDATE_LIMITS)
        except Unreachable as error:
            self.restored.warnings.append(f"the gate's failing inputs were not fetched: {error}.")

    def pack_corpus(self) -> int:
        for target in self._targets:
            nights.keep_latest(self._state, target)
        manifest = Manifest(targets=self._targets, whole=self.restored.whole, run=run_id())
        return self._pack_working(manifest, self._cached)

    def pack_shard(self, name: str) -> int:
        file = self._folder / "shard" / f"{name}.zip"
        return self._pack_working(Manifest(targets=self._targets), file)

    def pack_candidates(self, out: OutFolder) -> int:
        """Those that were fetched, and those of the report."""
        if (out.path / REPORT).exists():
            for target, data in _candidates_of(out):
                write_atomic(self._state / Section.CANDIDATES / target / input_name(data), data)
        if not (self._state / Section.CANDIDATES).exists():
            return 0
        file = self._folder / "candidates" / "candidates.zip"
        return bundle.pack(self._state, [Section.CANDIDATES], Manifest(targets=self._targets), file)

    def pack_report(self, out: OutFolder, name: str) -> int:
        """In a folder of its own, so that one download lays out like several."""
        copy = OutFolder(self._folder / "report" / name)
        if out.path.is_dir():
            shutil.copytree(out.path, copy.path, dirs_exist_ok=True)
        if self.restored.cold or self.restored.warnings:
            with suppress(ToolError):
                copy.write(self._with_notices(out.read()))
        if (taken := self._state / read_sets.FOLDER).is_dir() and copy.path.is_dir():
            shutil.copytree(taken, copy.path / read_sets.FOLDER, dirs_exist_ok=True)
        return len(files_in(copy.path))

    def gather_read_sets(self, legs: Iterable[str]) -> int:
        """Each leg's newest, from the cache and the inbox: for this job, and to be cached."""
        cached, count = self._folder / read_sets.FOLDER, 0
        folders = [cached, *self._folder.glob(f"inbox/*/{read_sets.FOLDER}")]
        for leg in legs:
            found = filter(None, (read_sets.load(folder, leg) for folder in folders))
            if newest := max(found, key=lambda read_set: read_set.taken, default=None):
                read_sets.save(cached, leg, newest)
                read_sets.save(self._state / read_sets.FOLDER, leg, newest)
                count += 1
        return count

    def _pack_working(self, manifest: Manifest, file: Path) -> int:
        with self._disclosure.packing(file, self._state) as clear:
            return bundle.pack(self._state, _WORKING, manifest, clear)

    def _unpack(self, file: Path, sections: Collection[Section], limits: Limits) -> Manifest:
        # What is saved tonight must not hide a corpus that only lacked its key.
        self.restored.whole &= self._disclosure.can_open(file)
        with self._disclosure.unpacking(file, self._state) as clear:
            return bundle.unpack(clear, self._state, sections, self._targets, limits)

    def _open_candidates(self) -> None:
        for file in files_in(self._state / Section.CANDIDATES):
            try:
                write_atomic(file, self._disclosure.open_input(file.read_bytes(), "a candidate"))
            except ToolError as error:
                file.unlink()
                self.restored.warnings.append(str(error))

    def _with_notices(self, report: Report) -> Report:
        report.notices += self.restored.warnings
        for leg in report.targets:
            leg.notices += self.restored.notices_of(leg.target)
        return report

    def _open(self, files: Collection[Path], sections: Collection[Section]) -> Iterator[Manifest]:
        for file in files:
            try:
                yield self._unpack(file, sections, CORPUS_LIMITS)
            except ToolError as error:
                self.restored.warnings.append(f"a corpus archive was refused: {error}")

    def _fetch_corpus(self, group: str, after: Manifest | None = None) -> list[Manifest]:
        artifacts, name = Artifacts(), CORPUS_ARTIFACT.format(group=group)
        copies = islice(artifacts.of_default_branch(name), MOST_DOWNLOADS)
        try:
            for artifact in takewhile(lambda copy: not after or _is_later(copy, after), copies):
                if manifests := self._download(artifacts, artifact, _WORKING, CORPUS_LIMITS):
                    return manifests
        except Unreachable as error:
            # What is saved tonight must not hide the corpus that could not be reached.
            self.restored.whole = False
            self.restored.warnings.append(f"an earlier corpus could not be looked for: {error}.")
        return []

    def _download(
        self,
        artifacts: Artifacts,
        artifact: Artifact,
        sections: Collection[Section],
        limits: Limits,
    ) -> list[Manifest]:

        with tempfile.TemporaryDirectory(dir=self._state) as scratch:
            try:
                inner = artifacts.download_bundle(artifact, Path(scratch), limits.total_mb)
                return [self._unpack(inner, sections, limits)]
            except Unreachable:
                raise
            except ToolError as error:
                self.restored.warnings.append(f"{artifact.name} {artifact.id} was refused: {error}")
                return []


def run_id() -> int | None:
    return int(given) if (given := os.environ.get("GITHUB_RUN_ID")) else None


def _is_later(copy: Artifact, cached: Manifest) -> bool:
    """A run uploads its copy just after it has cached the same bundle."""
    later = copy.created - cached.saved.replace(microsecond=0)
    return later >= (_UPLOAD_TAKES if copy.run == cached.run else timedelta())


def _candidates_of(out: OutFolder) -> Iterator[tuple[str, bytes]]:
    """The smallest first, for as long as the nightly would accept them."""
    seen = (occurrence for finding in out.read().findings for occurrence in finding.occurrences)
    unowned = [one for one in seen if one.status in (Status.PREEXISTING, Status.FLAKY)]
    sizes = [CANDIDATE_LIMITS.file_mb << 20]  # room for the manifest
    for occurrence in sorted(unowned, key=lambda occurrence: occurrence.size):
        sizes.append(occurrence.size)
        if occurrence.input and CANDIDATE_LIMITS.allow(sizes):
            yield occurrence.target, out.evidence(occurrence.input)
