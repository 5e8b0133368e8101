"""One run of a campaign: verify the record, run batches until a reason to stop, report."""

import math
import secrets
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from fuzzgate.engines.builds import builder_of, harness_of
from fuzzgate.model.campaign import (
    FULL_MINIMA,
    Amounts,
    Batch,
    BatchState,
    Checkpoint,
    Fingerprint,
    State,
)
from fuzzgate.model.catalog import Leg
from fuzzgate.model.errors import ToolError, UsageError
from fuzzgate.model.events import StageEnded
from fuzzgate.model.report import Report, Stage
from fuzzgate.model.status import Verdict
from fuzzgate.runs.campaign import pacing
from fuzzgate.runs.campaign.batch import BatchRun, is_blocked
from fuzzgate.runs.campaign.fingerprint import changes, edits, fingerprint, require_own_folder
from fuzzgate.runs.campaign.outcome import describe, with_standing
from fuzzgate.runs.context import Run, origin_of
from fuzzgate.runs.leg import LegRun, Step
from fuzzgate.runs.plans import PLANS, execute
from fuzzgate.store.campaign import START_ANEW, CampaignFolder, refusal
from fuzzgate.system import disk, stop
from fuzzgate.triage.values import Bug


def begin(run: Run, store: CampaignFolder, minima: Amounts) -> Checkpoint | None:
    """None if a leg does not build, which the run then reports."""
    require_own_folder(run.checkout, store.out)
    legs = [leg for leg in run.legs if not leg.target.quarantine_on(run.matcher.today)]
    if not legs:
        raise UsageError("every target is in quarantine, so there is nothing to fuzz. Lift one.")
    try:
        hashes = _built_fingerprint(run, legs)
    except ToolError:
        return None
    checkpoint = Checkpoint(
        id=f"{run.started:%Y%m%d-%H%M%S}-{secrets.token_hex(4)}",
        diagnostic=not minima.reaches(Amounts(**FULL_MINIMA)),
        minima=minima,
        seed=run.seed,
        commit=origin_of(run.checkout).commit,
        legs=[leg.name for leg in legs],
        left_out=[leg.name for leg in run.legs if leg not in legs],
        fingerprint=hashes,
    )
    store.begin(checkpoint)
    return checkpoint


def require_unchanged(run: Run, store: CampaignFolder, checkpoint: Checkpoint) -> None:
    now = _built_fingerprint(run, list(run.legs))
    if changed := list(changes(checkpoint.fingerprint, now)):
        origin = f" (it began at commit {checkpoint.commit[:12]})" if checkpoint.commit else ""
        raise refusal(store.out, changed, f"Undo that{origin}, or {START_ANEW}.")


def _built_fingerprint(run: Run, legs: list[Leg]) -> Fingerprint:
    builders = [builder_of(run.workspace, leg) for leg in legs]
    with ThreadPoolExecutor(run.jobs) as pool:
        list(pool.map(harness_of, builders))
    return fingerprint(run.checkout, builders, run.options.out.resolve())


def report_broken_build(run: Run) -> Report:
    run.errors.append("the campaign did not begin, because a target does not build")
    build = Step("check", lambda leg: harness_of(leg.builder).facts.toolchain)
    return execute(run, replace(PLANS["check"], stages=[build]))


class CampaignRun:
    """Legs share one checkpoint, which each saves at the start and at the end of a batch."""

    def __init__(
        self, run: Run, store: CampaignFolder, checkpoint: Checkpoint, deadline: float
    ) -> None:
        self._run = run
        self._store = store
        self._checkpoint = checkpoint
        self._deadline = deadline
        self._batches_before = len(checkpoint.batches)
        self._lost = threading.Event()
        self._lock = threading.RLock()

    def execute(self) -> Report:
        replay = PLANS["replay"]
        stages = [*replay.stages, Step("fuzz", self._fuzz)]
        report = execute(self._run, replace(replay, stages=stages, triage=PLANS["deep"].triage))
        checkpoint = self._checkpoint
        if report.verdict is Verdict.FAIL or checkpoint.failure():
            checkpoint.state = State.FAILED
        elif report.verdict is Verdict.PASS and all(map(self._is_done, checkpoint.legs)):
            checkpoint.state = State.PASSED
        self._store.save(checkpoint)
        return with_standing(report, checkpoint, self._store.out)

    def _is_done(self, leg: str) -> bool:
        return self._checkpoint.reached(leg).reaches(self._checkpoint.minima)

    def _fuzz(self, leg: LegRun) -> str:
        leg.bug_watchers.append(lambda bug: self._note_unjudged(leg, bug))
        if is_blocked(leg):
            self._lost.set()
        while not self._lost.is_set() and (booked := self._book(leg.leg.name)):
            self._run_batch(leg, *booked)
        return describe(self._checkpoint.reached(leg.leg.name), self._checkpoint.minima)

    def _book(self, leg: str) -> tuple[Batch, int] | None:
        """The first batch of a run always runs, so that the shortest one gets somewhere."""
        stop.checkpoint()
        with self._lock:
            checkpoint, left = self._checkpoint, self._deadline - time.monotonic()
            if self._is_done(leg) or (left < 1 and checkpoint.batches[self._batches_before :]):
                return None
            seconds = pacing.batch_seconds(checkpoint.minima, checkpoint.reached(leg))
            batch = pacing.next_batch(checkpoint, leg)
            checkpoint.batches.append(batch)
            self._store.save(checkpoint)
        return batch, max(1, math.floor(min(seconds, left)))

    def _run_batch(self, leg: LegRun, batch: Batch, seconds: int) -> None:
        running = BatchRun(leg, batch, self._checkpoint.id)
        try:
            running.fuzz(seconds)
            state = BatchState.FAILED if is_blocked(leg) else BatchState.PASSED
        except ToolError as error:
            # Otherwise one could resume until a batch happened to give its proof.
            self._record(leg, batch, running, BatchState.FAILED, error.log or leg.log)
            raise
        edited = next(edits(self._checkpoint.fingerprint, leg.builder.root), None)
        if edited and state is BatchState.PASSED:
            raise ToolError(
                f"{edited} changed during batch {batch.name}, which counts for nothing. "
                f"Undo the change and resume, or {START_ANEW}."
            )
        self._record(leg, batch, running, state, leg.log)

    def _record(
        self, leg: LegRun, batch: Batch, running: BatchRun, state: BatchState, log: str
    ) -> None:
        disk.require_room()  # Or the batch stays cut off, and the campaign can resume.
        report = running.report(state)
        if state is BatchState.FAILED:
            self._lost.set()
        entry = self._store.file(report, log.encode(errors="replace"))
        with self._lock:
            batches = self._checkpoint.batches
            batches[batches.index(batch)] = entry
            self._store.save(self._checkpoint)
        detail = f"{state}, seed {batch.seed}: {report.checked:,} checked in {report.seconds:.1f} s"
        verdict = Verdict.PASS if state is BatchState.PASSED else Verdict.FAIL
        stage = Stage(name=f"batch {batch.name}", verdict=verdict, detail=detail)
        leg.run.emit(StageEnded(leg.leg.name, stage))

    def _note_unjudged(self, leg: LegRun, bug: Bug) -> None:
        """So that a kill cannot make a campaign forget a failure."""
        matcher = leg.run.matcher
        with self._lock:
            ours = [
                b for b in self._checkpoint.batches[self._batches_before :] if b.leg == leg.leg.name
            ]
            is_harmless = matcher.is_open(bug.diagnosis) or bug.witness.failure.unsteady
            if ours and ours[-1].state is BatchState.CUT_OFF and not is_harmless:
                found = matcher.id_of(bug.diagnosis)
                ours[-1].unjudged = sorted({*ours[-1].unjudged, found})
                self._store.save(self._checkpoint)
