"""What a report shows of one record. Silence shows nothing."""

from collections.abc import Iterable
from enum import Enum, auto

from fuzzgate.github.bot.state import BotState, was_tried
from fuzzgate.model.catalog import Leg, legs_to_replay
from fuzzgate.model.record import Record, Reproducer
from fuzzgate.model.report import LegReport, RetestResult
from fuzzgate.model.status import Verdict


class FixStatus(Enum):
    """Of several reproducers, the one that is listed first here counts."""

    FAILS = auto()
    NONE = auto()
    SILENT = auto()
    """It was replayed, but no single input ever showed this bug."""
    UNPROVEN = auto()
    PASSES = auto()


def fix_status(state: BotState, record: Record) -> FixStatus:
    results = {r.result for leg in state.report.targets for r in leg.retests if r.id == record.id}
    if record.id in state.believed or RetestResult.FAILS in results:
        return FixStatus.FAILS
    if record.id in state.findings:
        return FixStatus.NONE
    parts = (
        _on_leg(state, record, reproducer, leg)
        for reproducer in record.reproducers
        for leg in _legs_of(state, reproducer)
    )
    return min(parts, key=lambda part: part.value, default=FixStatus.NONE)


def doubts(state: BotState, record: Record) -> list[str]:
    """Why a pass is no proof."""
    retests = (r for leg in state.report.targets for r in leg.retests if r.id == record.id)
    return sorted({r.reason for r in retests if r.result is RetestResult.UNPROVEN})


def overlooked(state: BotState) -> list[Record]:
    """Open records that the run knew nothing of, though their targets ran."""
    replayed = {retest.id for leg in state.report.targets for retest in leg.retests}
    return [
        record
        for record in state.snapshot.records.values()
        if record.status == "open" and record.id not in replayed and record.id not in state.findings
        if any(_sound_runs(state, leg) for r in record.reproducers for leg in _legs_of(state, r))
    ]


def all_ran(state: BotState, targets: Iterable[str]) -> bool:
    """A target that has left the catalog is not waited for."""
    names = set(targets)
    return all(_sound_runs(state, leg) for leg in state.catalog.legs if leg.target_name in names)


def _legs_of(state: BotState, reproducer: Reproducer) -> list[Leg]:
    return legs_to_replay(state.catalog.legs, reproducer.target, reproducer.sanitizer)


def _sound_runs(state: BotState, leg: Leg) -> list[LegReport]:
    """The leg's shards; none if one of them was not shown to work."""
    runs = [run for run in state.report.targets if run.name == leg.name and was_tried(run)]
    return [] if any(run.error or run.verdict is Verdict.ERROR for run in runs) else runs


def _on_leg(state: BotState, record: Record, reproducer: Reproducer, leg: Leg) -> FixStatus:
    retests = (retest for run in _sound_runs(state, leg) for retest in run.retests)
    results = {retest.result for retest in retests if retest.id == record.id}
    if not results or reproducer.path not in state.snapshot.files:
        return FixStatus.NONE
    if not reproducer.alone:
        return FixStatus.SILENT
    if RetestResult.NOT_RUN in results:
        return FixStatus.NONE
    return FixStatus.UNPROVEN if RetestResult.UNPROVEN in results else FixStatus.PASSES
