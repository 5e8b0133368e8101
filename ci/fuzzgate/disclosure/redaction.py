"""What may be said in public under `disclosure: private`.

Each copy is built from a list of what is allowed, so a field that is added to the report stays
private until it is named here.
"""

from collections.abc import Callable

from fuzzgate.model.events import (
    BuildOutput,
    Event,
    EvidenceFound,
    LegEnded,
    Progressed,
    StageEnded,
    StageStarted,
)
from fuzzgate.model.failure import Impact, Kind, Signature
from fuzzgate.model.findings import merge_findings
from fuzzgate.model.report import Base, Finding, LegReport, Occurrence, Report, Stage
from fuzzgate.model.status import Verdict
from fuzzgate.model.words import counted

NOTICE = (
    "disclosure is private: details, logs and inputs are encrypted, and each finding's title, "
    "kind and class are placeholders. `fuzzgate unseal` opens this report with the key."
)

_SEALED = "the details are encrypted"
_OF_REPORT = (
    *("verdict", "run", "fuzzgate", "started", "seconds"),
    *("interrupted", "origin", "campaign", "selection"),
)
_OF_LEG = (
    *("name", "target", "engine", "sanitizer", "verdict", "infrastructure"),
    *("quarantine", "liftable"),
    *("replayed", "executions", "fuzz_seconds", "coverage", "corpus_at_start", "corpus_at_end"),
)


class Redactor:
    def __init__(self, alias: Callable[[str], str], size_of: Callable[[str], int]) -> None:
        """`size_of` measures a file of the public folder."""
        self._alias = alias
        self._size_of = size_of

    def path(self, name: str) -> str:
        """Of a piece of evidence, `findings/ID/…`."""
        folder, finding_id, rest = name.split("/", 2)
        return f"{folder}/{self._alias(finding_id)}/{rest}"

    def event(self, event: Event) -> Event | None:
        match event:
            case StageStarted() | Progressed():
                return event
            case BuildOutput(leg, _, seconds):
                return BuildOutput(leg, "", seconds)
            case StageEnded(leg, stage):
                return StageEnded(leg, _stage(stage))
            case EvidenceFound(leg, finding):
                return EvidenceFound(leg, self._finding(finding), {})
            case LegEnded(report):
                return LegEnded(self._leg(report))
        return None

    def report(self, report: Report) -> Report:
        return Report(
            **{key: getattr(report, key) for key in _OF_REPORT},
            base=_base(report.base) if report.base else None,
            errors=[f"{counted(len(report.errors), 'error')}; {_SEALED}"] if report.errors else [],
            notices=[NOTICE],
            targets=[self._leg(leg) for leg in report.targets],
            # Sorted again, because their order would tell their class.
            findings=merge_findings(map(self._finding, report.findings)),
        )

    def _leg(self, leg: LegReport) -> LegReport:
        failed = (stage.name for stage in leg.stages if stage.verdict is Verdict.ERROR)
        return LegReport(
            **{key: getattr(leg, key) for key in _OF_LEG},
            error=f"{next(failed, 'triage')}: {_SEALED}" if leg.error else "",
            stages=[_stage(stage) for stage in leg.stages],
            findings=sorted(map(self._alias, leg.findings)),
        )

    def _finding(self, finding: Finding) -> Finding:
        occurrences = [self._occurrence(seen, finding) for seen in finding.occurrences]
        return Finding(
            id=self._alias(finding.id),
            status=finding.status,
            blocks=finding.blocks,
            title="an undisclosed finding",
            kind=Kind.CRASH,
            impact=Impact.OTHER,
            signature=Signature(kind=Kind.CRASH, type="undisclosed"),
            targets=finding.targets,
            input=occurrences[0].input,
            occurrences=occurrences,
        )

    def _occurrence(self, seen: Occurrence, finding: Finding) -> Occurrence:
        sealed = seen.input and self.path(seen.input)
        return Occurrence(
            leg=seen.leg,
            target=seen.target,
            sanitizer=seen.sanitizer,
            status=seen.status,
            reason=_SEALED,
            input=sealed,
            size=self._size_of(sealed) if sealed else 0,
            command=seen.command and f"fuzzgate repro {self._alias(finding.id)}",
        )


def _stage(stage: Stage) -> Stage:
    detail = _SEALED if stage.verdict is Verdict.ERROR else "done"
    return Stage(name=stage.name, verdict=stage.verdict, seconds=stage.seconds, detail=detail)


def _base(base: Base) -> Base:
    """A reviewer still has to see what a change excuses, but not a record's title."""
    added = ["an open finding" if text.startswith("open finding") else text for text in base.added]
    return Base(ref=base.ref, commit=base.commit, problem=base.problem, added=added)
