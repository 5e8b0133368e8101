"""What a report shows of one record. Silence shows nothing."""

from collections.abc import Iterable
from enum import Enum, auto

from fuzzgate.github.bot.night import Night
from fuzzgate.model.catalog import Leg
from fuzzgate.model.record import Record, Reproducer
from fuzzgate.model.report import LegReport, RetestResult


class Evidence(Enum):
    """Of several reproducers, the one that is listed first here counts."""

    FAILS = auto()
    NONE = auto()
    SILENT = auto()
    """It was replayed, but no single input ever showed this bug."""
    UNPROVEN = auto()
    PASSES = auto()


def evidence_of(night: Night, record: Record) -> Evidence:
    results = {r.result for leg in night.report.targets for r in leg.retests if r.id == record.id}
    if record.id in night.believed or RetestResult.FAILS in results:
        return Evidence.FAILS
    if record.id in night.findings:
        return Evidence.NONE
    parts = (
        _on_leg(night, record, reproducer, leg)
        for reproducer in record.reproducers
        for leg in _legs_of(night, reproducer)
    )
    return min(parts, key=lambda part: part.value, default=Evidence.NONE)


def doubts(night: Night, record: Record) -> list[str]:
    """Why a pass is no proof."""
    retests = (r for leg in night.report.targets for r in leg.retests if r.id == record.id)
    return sorted({r.reason for r in retests if r.result is RetestResult.UNPROVEN})


def overlooked(night: Night) -> list[Record]:
    """Open records that the run knew nothing of, though their targets ran."""
    replayed = {retest.id for leg in night.report.targets for retest in leg.retests}
    return [
        record
        for record in night.snapshot.records.values()
        if record.status == "open" and record.id not in replayed and record.id not in night.findings
        if any(_sound_runs(night, leg) for r in record.reproducers for leg in _legs_of(night, r))
    ]


def all_ran(night: Night, targets: Iterable[str]) -> bool:
    """A target that has left the catalog is not waited for."""
    names = set(targets)
    return all(_sound_runs(night, leg) for leg in night.catalog.legs if leg.target_name in names)


def _legs_of(night: Night, reproducer: Reproducer) -> list[Leg]:
    legs = [leg for leg in night.catalog.legs if leg.target_name == reproducer.target]
    return [leg for leg in legs if leg.sanitizer == reproducer.sanitizer] or legs


def _sound_runs(night: Night, leg: Leg) -> list[LegReport]:
    """The leg's shards; none if one of them was not shown to work."""
    runs = [run for run in night.report.targets if run.name == leg.name]
    return [] if any(run.error or run.verdict == "error" for run in runs) else runs


def _on_leg(night: Night, record: Record, reproducer: Reproducer, leg: Leg) -> Evidence:
    retests = (retest for run in _sound_runs(night, leg) for retest in run.retests)
    results = {retest.result for retest in retests if retest.id == record.id}
    if not results or reproducer.path not in night.snapshot.files:
        return Evidence.NONE
    if not reproducer.alone:
        return Evidence.SILENT
    if RetestResult.NOT_RUN in results:
        return Evidence.NONE
    return Evidence.UNPROVEN if RetestResult.UNPROVEN in results else Evidence.PASSES
