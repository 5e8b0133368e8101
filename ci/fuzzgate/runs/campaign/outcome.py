"""Turns the report of one run into that of the whole campaign."""

import shlex
from pathlib import Path

from fuzzgate.model.campaign import FULL_MINIMA, Amounts, Checkpoint, State
from fuzzgate.model.report import Report
from fuzzgate.model.status import Verdict


def describe(reached: Amounts, minima: Amounts) -> str:
    return (
        f"{reached.seconds:,.1f} of {minima.seconds:,.0f} s, {reached.checked:,} of "
        f"{minima.checked:,} checked, {reached.seeds:,} of {minima.seeds:,} seeds"
    )


def with_standing(report: Report, checkpoint: Checkpoint, folder: Path) -> Report:
    """A leg that is short of a minimum has not been shown to pass."""
    standing = report.campaign = checkpoint.status()
    for leg in (leg for leg in report.targets if leg.name in standing.reached):
        reached = standing.reached[leg.name]
        leg.seed = checkpoint.seed
        if leg.verdict is not Verdict.PASS:
            continue
        leg.fuzz_seconds = reached.seconds
        leg.executions = sum(batch.executions for batch in checkpoint.counted(leg.name))
        if not reached.reaches(checkpoint.minima):
            leg.verdict = Verdict.ERROR
    if checkpoint.state is State.FAILED:
        report.notices.append(f"The campaign has failed for good: {checkpoint.failure()}.")
    elif checkpoint.state is State.PAUSED:
        resume = shlex.join(["fuzzgate", "campaign", "--resume", str(folder)])
        report.notices.append(f"The campaign is paused. Go on with: {resume}")
    if checkpoint.state is not State.PASSED:
        report.verdict = Verdict.overall([report.verdict, Verdict.ERROR])
    report.notices += _caveats(checkpoint)
    return report


def _caveats(checkpoint: Checkpoint) -> list[str]:
    full = "{seconds:,} s, {checked:,} checked inputs and {seeds} seeds".format(**FULL_MINIMA)
    caveats = {
        f"This run is diagnostic: evidence takes at least {full}.": checkpoint.diagnostic,
        f"In quarantine, so left out: {', '.join(checkpoint.left_out)}.": checkpoint.left_out,
    }
    return [text for text, applies in caveats.items() if applies]
