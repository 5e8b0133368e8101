"""Turns a case into a finding, and hands its files over to be kept."""

import os
import shlex
import threading
from collections import defaultdict
from pathlib import Path

from fuzzgate.engines.builds import harness_of
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.catalog import Gate
from fuzzgate.model.events import Emit, EvidenceFound
from fuzzgate.model.failure import Diagnosis, Sources
from fuzzgate.model.report import Excerpt, Finding, Occurrence
from fuzzgate.system.files import sha256
from fuzzgate.triage.case import Case
from fuzzgate.triage.identity import Identities
from fuzzgate.triage.retest import harness_digest

_LINES_AROUND = 5
_LONGEST_LINE = 200


class Evidence:
    def __init__(self, out: Path, gate: Gate, identities: Identities, emit: Emit) -> None:
        self._out = out
        self._gate = gate
        self._identities = identities
        self._emit = emit
        self._folders: dict[str, dict[int, str]] = defaultdict(dict)
        self._lock = threading.Lock()

    def keep(self, builder: Builder, case: Case) -> Finding:
        finding_id = self._identities.id_of(case.diagnosis)
        folder = self._folder(finding_id, builder.leg.name, case)
        occurrence = self._occurrence(builder, case, folder)
        finding = Finding(
            **dict(case.diagnosis),
            id=finding_id,
            status=case.status,
            blocks=case.status in self._gate.block,
            targets=[builder.leg.target_name],
            input=occurrence.input,
            sources=[*dict.fromkeys(map(_as_text, case.sources))],
            excerpt=_excerpt(case.diagnosis, builder.checkout.sources),
            occurrences=[occurrence],
        )
        files = {"original": case.inputs[0], "input": case.smallest, "log": case.log.encode()}
        named = {f"{folder}/{name}": content for name, content in files.items()}
        self._emit(EvidenceFound(builder.leg.name, finding, named))
        return finding

    def _folder(self, finding_id: str, leg: str, case: Case) -> str:
        """The first leg to show a bug gets its folder, and each other leg one inside it."""
        with self._lock:
            taken = self._folders[finding_id]
            inside = f"/{len(taken) + 1}-{leg}" if taken else ""
            return taken.setdefault(id(case), f"findings/{finding_id}{inside}")

    def _occurrence(self, builder: Builder, case: Case, folder: str) -> Occurrence:
        leg = builder.leg
        return Occurrence(
            leg=leg.name,
            target=leg.target_name,
            sanitizer=leg.sanitizer,
            status=case.status,
            reason=_as_text(case.reason),
            input=f"{folder}/input",
            original=f"{folder}/original",
            log=f"{folder}/log",
            size=len(case.smallest),
            sha256=sha256(case.smallest),
            reproduces=case.reproduces,
            command=shlex.join(["fuzzgate", "repro", leg.name, str(self._out / folder / "input")]),
            count=case.count,
            seeds=[_as_text(seed) for seed in case.seeds],
            minimization=case.minimization,
            seconds=case.seconds and round(case.seconds, 2),
            peak_mb=case.peak_mb or None,
            found_by=case.first.found_by,
            found_after=round(case.first.found_after, 2),
            harness=harness_digest(builder.checkout, harness_of(builder), case.failure),
            decoded=case.decoded,
            provenance=dict(case.provenances.get(case.inputs[0], {})),
        )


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


def _as_text(file_name: str) -> str:
    return os.fsencode(file_name).decode(errors="replace")
