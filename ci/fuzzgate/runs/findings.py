"""Turns a bug into a finding, and hands its files over to be kept."""

import shlex
import threading
from collections import defaultdict
from pathlib import Path

from fuzzgate.model.catalog import Gate
from fuzzgate.model.events import Emit, EvidenceFound
from fuzzgate.model.failure import Diagnosis, Sources
from fuzzgate.model.report import Excerpt, Finding, Occurrence, SavedWitness
from fuzzgate.model.status import Status
from fuzzgate.model.words import legible_name
from fuzzgate.system.files import sha256
from fuzzgate.triage.matcher import Matcher, bug_key
from fuzzgate.triage.replay import Replayer
from fuzzgate.triage.retest import harness_digest
from fuzzgate.triage.values import (
    CANDIDATE,
    FUZZER,
    GIVEN,
    REGISTRY,
    SEED,
    Bug,
    Provenance,
    Witness,
)

_LINES_AROUND = 5
_LONGEST_LINE = 200
_SOURCES = {
    FUZZER: "the fuzzer",
    REGISTRY: "the record of an earlier bug",
    CANDIDATE: "an input that failed elsewhere",
    GIVEN: "an input that you gave",
}


class FindingWriter:
    def __init__(self, out: Path, gate: Gate, matcher: Matcher, emit: Emit) -> None:
        self._out = out
        self._gate = gate
        self._matcher = matcher
        self._emit = emit
        self._folders: dict[str, dict[tuple[str, str], str]] = defaultdict(dict)
        self._lock = threading.Lock()

    def keep(self, replayer: Replayer, bug: Bug) -> Finding:
        leg, shown = replayer.builder.leg, bug.witness
        finding_id = self._matcher.id_of(bug.diagnosis)
        folder = self._folder(finding_id, leg.name, bug)
        others = {
            f"{folder}/routes/{witness.diagnosis.route_id}": witness
            for witness in bug.witnesses[1:]
            if witness.reproduces
        }
        occurrence = self._occurrence(replayer, bug, folder)
        # A route that blocks needs a reproducer of its own, even if a recorded one now takes it.
        occurrence.recorded &= bug.status is not Status.NEW
        occurrence.other_routes = [self._saved(*named) for named in others.items()]
        finding = Finding(
            **dict(bug.diagnosis),
            id=finding_id,
            status=bug.status,
            blocks=bug.status in self._gate.block,
            targets=[leg.target_name],
            input=occurrence.input,
            sources=[*dict.fromkeys(map(legible_name, bug.sources))],
            excerpt=_excerpt(bug.diagnosis, replayer.builder.checkout.sources),
            occurrences=[occurrence],
        )
        files = {
            f"{folder}/original": shown.data if shown.original is None else shown.original,
            f"{folder}/input": shown.data,
            f"{folder}/log": shown.log.encode(),
            **{name: witness.data for name, witness in others.items()},
        }
        self._emit(EvidenceFound(leg.name, finding, files))
        return finding

    def _folder(self, finding_id: str, leg: str, bug: Bug) -> str:
        """The first leg to show a bug gets its folder, and each other leg one inside it."""
        with self._lock:
            taken = self._folders[finding_id]
            inside = f"/{len(taken) + 1}-{leg}" if taken else ""
            return taken.setdefault((leg, bug_key(bug.diagnosis)), f"findings/{finding_id}{inside}")

    def _saved(self, name: str, witness: Witness) -> SavedWitness:
        return SavedWitness(
            input=name,
            size=len(witness.data),
            sha256=sha256(witness.data),
            route=witness.diagnosis.route_id,
            recorded=self._matcher.has_route(witness.diagnosis),
            rate=witness.rate,
            decoded=witness.decoded,
        )

    def _occurrence(self, replayer: Replayer, bug: Bug, folder: str) -> Occurrence:
        leg, shown = replayer.builder.leg, bug.witness
        repro = ["fuzzgate", "repro", leg.name, str(self._out / folder / "input")]
        return Occurrence(
            **dict(self._saved(f"{folder}/input", shown)),
            leg=leg.name,
            target=leg.target_name,
            sanitizer=leg.sanitizer,
            status=bug.status,
            reason=legible_name(bug.reason),
            original=f"{folder}/original",
            log=f"{folder}/log",
            reproduces=shown.reproduces,
            command=shlex.join(repro) if shown.reproduces or shown.failure.unsteady else "",
            count=bug.count,
            seeds=[legible_name(seed.provenance.seed_path or "") for seed in bug.seeds],
            minimization=shown.minimization,
            seconds=shown.timed_seconds and round(shown.timed_seconds, 2),
            peak_mb=shown.peak_mb or None,
            found_by=bug.first.found_by,
            source=legible_name(_source(bug.first)),
            found_after=round(bug.first.found_after, 2),
            harness=harness_digest(replayer, shown.failure),
            provenance=_provenance(shown.provenance),
        )


def _source(of: Provenance) -> str:
    if of.found_by == SEED:
        return f"the seed {of.seed_place or of.seed_path}"
    return of.source or _SOURCES.get(of.found_by, f"the producer {of.found_by}")


def _provenance(of: Provenance) -> dict[str, object]:
    return {**({"seed_file": of.seed_path, "mutations": []} if of.seed_path else {}), **of.details}


def _excerpt(diagnosis: Diagnosis, sources: Sources) -> Excerpt | None:
    """Only from the repository's own files: a log may name any file on the machine."""
    for place in filter(None, (diagnosis.location, *diagnosis.stack)):
        source = sources.find(place.file) if place.own else None
        if source and 0 < place.line <= len(source.lines):
            first = max(1, place.line - _LINES_AROUND)
            lines = source.lines[first - 1 : place.line + _LINES_AROUND]
            shown = [line[:_LONGEST_LINE].rstrip() for line in lines]
            return Excerpt(file=place.file, line=place.line, first=first, lines=shown)
    return None
