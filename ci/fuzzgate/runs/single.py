"""Replaying or minimizing one input. Neither touches the last report."""

from dataclasses import dataclass
from pathlib import Path

from fuzzgate.engines.builds import builder_of
from fuzzgate.engines.values import Outcome
from fuzzgate.model.catalog import IgnoreRule, Leg
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import Diagnosis
from fuzzgate.runs.context import Run
from fuzzgate.triage.case import Case, Sighting
from fuzzgate.triage.desk import Desk, diagnose
from fuzzgate.triage.minimize import Allowance, minimize


@dataclass(frozen=True)
class Reproduction:
    outcome: Outcome
    decoded: str
    diagnosis: Diagnosis | None = None
    finding_id: str = ""
    ignored_by: IgnoreRule | None = None


def _desk(run: Run, leg: Leg) -> Desk:
    return Desk(builder_of(run.workspace, leg), run.identities, lambda _: None)


def reproduce(run: Run, leg: Leg, data: bytes) -> Reproduction:
    desk = _desk(run, leg)
    decoded = desk.decode(data)
    outcome = desk.replay(data)
    if outcome.failure is None:
        return Reproduction(outcome, decoded)
    diagnosis = diagnose(desk.builder, outcome.failure, data)
    rule = desk.rule_for(diagnosis, outcome.log)
    return Reproduction(outcome, decoded, diagnosis, run.identities.id_of(diagnosis), rule)


def minimize_file(run: Run, file: Path, allowance: Allowance) -> Case:
    """On the first leg that the input fails."""
    data = file.read_bytes()
    for leg in run.legs:
        desk = _desk(run, leg)
        outcome = desk.replay(data)
        if outcome.failure:
            diagnosis = diagnose(desk.builder, outcome.failure, data)
            case = Case(
                diagnosis, outcome.failure, outcome.log, [data], Sighting(file.name, ""), True
            )
            case.peak_mb = outcome.peak_mb
            minimize(desk, case, allowance)
            return case
    raise ToolError(f"inconclusive: {file} does not fail, so there is no bug to keep.")
