"""Each command's stages, and the scheduler that takes legs through them."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from fuzzgate.engines.abilities import ReadsOwnOutput
from fuzzgate.engines.builds import engine_of
from fuzzgate.model.report import Report
from fuzzgate.model.words import counted
from fuzzgate.runs import steps
from fuzzgate.runs.context import Run
from fuzzgate.runs.fuzzing import fuzz
from fuzzgate.runs.leg import LegRun, Step
from fuzzgate.runs.measuring import MEASURE_CHANGE, building_meter
from fuzzgate.runs.nights import compare_with_last_night
from fuzzgate.runs.outages import note_outage
from fuzzgate.runs.producers import produce_once, producing
from fuzzgate.runs.reads import recording_reads
from fuzzgate.runs.steering import steered_phases
from fuzzgate.store.corpus import files_in
from fuzzgate.triage.values import GIVEN, Provenance

GATE_MINIMIZE_SECONDS = 30
"""For one finding. The nightly has the time to finish what the gate leaves."""


@dataclass(frozen=True)
class Plan:
    stages: Sequence[Step]
    triage: Step
    in_quarantine: Sequence[Step] | None = (steps.CHECK,)
    """None runs a quarantined target like any other."""
    is_nightly: bool = False


def _say_if_liftable(leg: LegRun) -> str:
    leg.triage.hangs.wait()
    leg.report.liftable = not (bugs := leg.triage.bugs())
    if bugs:
        return counted(len(bugs), "failure")
    lift = f"fuzzgate quarantine lift {leg.leg.target_name}"
    leg.report.notices.append(
        f"it replayed and fuzzed without a failure, and can be lifted: `{lift}`"
    )
    return "no failure"


_GATE_REPLAY = [steps.CHECK, steps.replay(open_hangs=False)]
_FULL_REPLAY = [steps.CHECK, steps.replay(open_hangs=True)]
_SMOKE_FUZZ = fuzz(
    lambda leg: leg.target.smoke_seconds,
    all_cores=False,
    beside=building_meter,
    phases=steered_phases,
)
_DEEP_FUZZ = fuzz(
    lambda leg: leg.target.deep_seconds, all_cores=True, beside=producing, phases=steered_phases
)
_GATE_TRIAGE = steps.triage(seconds_each=GATE_MINIMIZE_SECONDS)
_FULL_TRIAGE = steps.triage(seconds_each=None)

PLANS = {
    "check": Plan([steps.CHECK], _GATE_TRIAGE),
    "replay": Plan(_GATE_REPLAY, _GATE_TRIAGE),
    "smoke": Plan([*_GATE_REPLAY, _SMOKE_FUZZ, MEASURE_CHANGE], _GATE_TRIAGE),
    "deep": Plan(
        [*_FULL_REPLAY, _DEEP_FUZZ],
        _FULL_TRIAGE,
        in_quarantine=[*_FULL_REPLAY, _SMOKE_FUZZ, Step("retest", _say_if_liftable)],
        is_nightly=True,
    ),
}


def triage_plan(paths: Sequence[Path]) -> Plan:
    def verify(leg: LegRun) -> str:
        engine = own if isinstance(own := engine_of(leg.leg), ReadsOwnOutput) else None
        files = [
            f
            for p in paths
            for f in ((engine and engine.failing_inputs(p)) or files_in(p) if p.is_dir() else [p])
        ]
        steps.recognize_open_findings(leg)
        passed = steps.examine(leg, files, lambda file: Provenance(file.name, GIVEN))
        for file in filter(engine.calls_it_a_hang, passed) if engine else ():
            hangs = leg.triage.hangs
            hangs.rank(leg.run.checkout.relative(file), hangs.seconds_of[file.name])
        leg.report.replayed = len(files)
        return f"{counted(len(files), 'input')}, {len(files) - len(passed):,} failing"

    return Plan([steps.CHECK, Step("replay", verify)], _FULL_TRIAGE, in_quarantine=None)


def import_plan(producer: str) -> Plan:
    return Plan([*_GATE_REPLAY, produce_once(producer)], _FULL_TRIAGE, in_quarantine=None)


def execute(run: Run, plan: Plan) -> Report:
    """Legs run side by side. One with a hang to time gives way to the next, and ends last."""
    legs = [LegRun(run, leg) for leg in run.affected]
    waiting: list[LegRun] = []

    def conclude(leg: LegRun) -> None:
        if leg.triage.bugs() and not leg.report.quarantine:
            leg.perform([plan.triage])
        leg.finish()

    def begin(leg: LegRun) -> None:
        if plan.in_quarantine is None:
            leg.report.quarantine = None
        with run.core_use.held_by(leg.leg.name, 1):
            leg.perform((leg.report.quarantine and plan.in_quarantine) or plan.stages)
            if plan.is_nightly:
                note_outage(leg)
            if not leg.report.quarantine and leg.triage.has_hangs_to_time():
                waiting.append(leg)
            else:
                conclude(leg)

    with recording_reads(run, legs):
        _side_by_side(begin, legs, run.jobs)
        _side_by_side(lambda leg: leg.perform([steps.RETIME]), waiting, run.jobs)
        _side_by_side(conclude, waiting, run.jobs)
    report = run.report([leg.report for leg in legs], [f for leg in legs for f in leg.findings])
    if plan.is_nightly:
        compare_with_last_night(run.checkout, report)
    return report


def _side_by_side(act: Callable[[LegRun], None], legs: Sequence[LegRun], jobs: int) -> None:
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(act, legs))
