"""Keeps what each leg of a run has read, so that a later change can be shown not to reach it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from fuzzgate.change.recording import Recorder
from fuzzgate.model.errors import FuzzgateError, Interrupted
from fuzzgate.model.events import StageStarted
from fuzzgate.model.status import Verdict
from fuzzgate.runs.context import Run
from fuzzgate.runs.leg import LegRun


@contextmanager
def recording_reads(run: Run, legs: Sequence[LegRun]) -> Iterator[None]:
    """A leg without a read set only runs more often, so no failure here changes a verdict."""
    recorder = None
    # The workflows keep only what the default branch has read.
    is_kept = os.environ.get("GITHUB_EVENT_NAME") not in ("pull_request", "merge_group")
    if legs and is_kept and run.catalog.settings.gate.targets == "affected":
        with suppress(FuzzgateError, OSError):
            recorder = Recorder(run.checkout)
    yield
    with suppress(FuzzgateError, Interrupted, OSError):
        for leg in legs:
            has_fuzzed = leg.report.executions and leg.report.verdict is not Verdict.ERROR
            if recorder and has_fuzzed and recorder.is_due(leg.leg.name):
                run.emit(StageStarted(leg.leg.name, "reads"))
                recorder.record(leg.builder, leg.passing_seeds)
