"""Replaying or minimizing one input. Neither touches the last report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fuzzgate.engines.abilities import DebugCase, ReplaysPlainly
from fuzzgate.engines.builds import builder_of, harness_of
from fuzzgate.engines.debugging.lasting import lasting
from fuzzgate.engines.values import Outcome
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.catalog import IgnoreRule, Leg
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import Diagnosis
from fuzzgate.runs.context import Run
from fuzzgate.system.files import sha256, write_atomic
from fuzzgate.triage import chance
from fuzzgate.triage.collector import rule_for
from fuzzgate.triage.minimize import Allowance, minimize
from fuzzgate.triage.replay import Replayer
from fuzzgate.triage.values import Provenance, Witness


@dataclass(frozen=True)
class Reproduction:
    data: bytes
    outcome: Outcome
    decoded: str
    notices: Sequence[str]
    diagnosis: Diagnosis | None = None
    finding_id: str = ""
    ignored_by: IgnoreRule | None = None

    @property
    def met_pdb(self) -> bool:
        """The user's code called pdb, which found no terminal. That says nothing of the input."""
        return bool(self.diagnosis and self.diagnosis.signature.type.endswith("BdbQuit"))


def reproduce(run: Run, leg: Leg, data: bytes) -> Reproduction:
    """An input that is on record as failing only sometimes gets enough tries."""
    replayer = Replayer(builder_of(run.workspace, leg))
    decoded, outcome = replayer.decode(data), replayer.replay(data)
    recorded = (r for record in run.matcher.records.values() for r in record.reproducers)
    rate = next((r.rate for r in recorded if r.sha256 == sha256(data)), None)
    for _ in chance.tries(rate) if rate else ():
        outcome = outcome if outcome.failure else replayer.replay(data)
    notices = replayer.harness().notices
    if outcome.failure is None:
        return Reproduction(data, outcome, decoded, notices)
    witness = replayer.witness(data, outcome, Provenance("", ""))
    finding_id, rule = run.matcher.id_of(witness.diagnosis), rule_for(witness, leg.target.ignore)
    return Reproduction(data, outcome, decoded, notices, witness.diagnosis, finding_id, rule)


def plain_case(
    builder: Builder, data: bytes, outcome: Outcome, diagnosis: Diagnosis | None
) -> DebugCase:
    """Keeps the input, and whatever else it takes to replay it without fuzzgate."""
    folder = builder.checkout.state / "repro" / f"{builder.leg.name}-{sha256(data)[:12]}"
    write_atomic(file := folder / "input", data)
    harness = harness_of(builder)
    commands = harness.plain_commands(file, outcome) if isinstance(harness, ReplaysPlainly) else ()
    commands = [lasting(command, builder, folder) for command in commands]
    return DebugCase(builder, outcome, diagnosis, commands, folder)


def minimize_file(run: Run, file: Path, allowance: Allowance) -> Witness:
    """On the first leg that the input fails."""
    data = file.read_bytes()
    for leg in run.legs:
        replayer = Replayer(builder_of(run.workspace, leg))
        if (outcome := replayer.replay(data)).failure:
            witness = replayer.witness(data, outcome, Provenance(file.name, ""))
            return minimize(replayer, witness, allowance)
    raise ToolError(f"inconclusive: {file} does not fail, so there is no bug to keep.")
