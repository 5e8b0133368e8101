"""One batch of one leg: the fuzzing and the judging of every other run, measured on its own."""

from datetime import UTC, datetime

from fuzzgate.model.campaign import Batch, BatchReport, BatchState
from fuzzgate.model.errors import ToolError
from fuzzgate.model.status import Status
from fuzzgate.runs.context import origin_of
from fuzzgate.runs.fuzzing import Fuzzing
from fuzzgate.runs.leg import LegRun
from fuzzgate.system.files import link_numbered
from fuzzgate.triage.matcher import bug_key


class BatchRun:
    def __init__(self, leg: LegRun, batch: Batch, campaign: str) -> None:
        self._leg = leg
        self._batch = batch
        self._campaign = campaign
        self._started = datetime.now(UTC)
        self._before = leg.report.model_copy(deep=True)
        self._counts = {bug_key(bug.diagnosis): bug.count for bug in leg.triage.bugs()}
        self._workers = leg.run.cores_each

    def fuzz(self, seconds: int) -> None:
        leg = self._leg
        with leg.builder.scratch() as seeds:
            link_numbered(leg.passing_seeds, seeds)
            Fuzzing(leg, seeds, seconds, self._batch.seed).run(self._workers)
        if not self.report(BatchState.PASSED).checked and not is_blocked(leg):
            raise ToolError("it checked no input, so the campaign could never end", leg.log)

    def report(self, state: BatchState) -> BatchReport:
        leg, now, before = self._leg, self._leg.report, self._before
        counters = {name: n - before.counters.get(name, 0) for name, n in now.counters.items()}
        executions = now.executions - before.executions
        met = (b for b in leg.triage.bugs() if b.count != self._counts.get(bug_key(b.diagnosis)))
        return BatchReport(
            name=self._batch.name,
            leg=self._batch.leg,
            seed=self._batch.seed,
            state=state,
            seconds=round(now.fuzz_seconds - before.fuzz_seconds, 2),
            executions=executions,
            checked=counters.get("checked", executions),
            campaign=self._campaign,
            started=self._started,
            run_url=origin_of(leg.run.checkout).run_url,
            workers=self._workers,
            counters=counters,
            findings=sorted({leg.run.matcher.id_of(bug.diagnosis) for bug in met}),
        )


def is_blocked(leg: LegRun) -> bool:
    """Judges what the leg has met. What there was no time to judge blocks as well."""
    if any(bug.status is Status.UNTRIAGED for bug in leg.triage.bugs()):
        leg.triage.hangs.wait()
        leg.triage.judge_all()
    blocking = {*leg.run.catalog.settings.gate.block, Status.UNTRIAGED}
    return any(bug.status in blocking for bug in leg.triage.bugs())
