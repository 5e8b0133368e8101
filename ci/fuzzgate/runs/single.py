"""Replaying or minimizing one input. Neither touches the last report."""

from dataclasses import dataclass
from pathlib import Path

from fuzzgate.engines.builds import builder_of
from fuzzgate.engines.values import Outcome
from fuzzgate.model.catalog import IgnoreRule, Leg
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import Diagnosis
from fuzzgate.runs.context import Run
from fuzzgate.system.files import sha256
from fuzzgate.triage import chance
from fuzzgate.triage.collector import rule_for
from fuzzgate.triage.minimize import Allowance, minimize
from fuzzgate.triage.replay import Replayer
from fuzzgate.triage.values import Provenance, Witness


@dataclass(frozen=True)
class Reproduction:
    outcome: Outcome
    decoded: str
    diagnosis: Diagnosis | None = None
    finding_id: str = ""
    ignored_by: IgnoreRule | None = None


def reproduce(run: Run, leg: Leg, data: bytes) -> Reproduction:
    """An input that is on record as failing only sometimes gets enough tries."""
    replayer = Replayer(builder_of(run.workspace, leg))
    decoded, outcome = replayer.decode(data), replayer.replay(data)
    recorded = (r for record in run.matcher.records.values() for r in record.reproducers)
    rate = next((r.rate for r in recorded if r.sha256 == sha256(data)), None)
    for _ in chance.tries(rate) if rate else ():
        outcome = outcome if outcome.failure else replayer.replay(data)
    if outcome.failure is None:
        return Reproduction(outcome, decoded)
    witness = replayer.witness(data, outcome, Provenance("", ""))
    finding_id, rule = run.matcher.id_of(witness.diagnosis), rule_for(witness, leg.target.ignore)
    return Reproduction(outcome, decoded, witness.diagnosis, finding_id, rule)


def minimize_file(run: Run, file: Path, allowance: Allowance) -> Witness:
    """On the first leg that the input fails."""
    data = file.read_bytes()
    for leg in run.legs:
        replayer = Replayer(builder_of(run.workspace, leg))
        if (outcome := replayer.replay(data)).failure:
            witness = replayer.witness(data, outcome, Provenance(file.name, ""))
            return minimize(replayer, witness, allowance)
    raise ToolError(f"inconclusive: {file} does not fail, so there is no bug to keep.")
