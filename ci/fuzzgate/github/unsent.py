"""Judges a gate whose jobs passed, but could not upload their reports, as over a storage quota.

A job that fuzzes ends with `require_pass`, so its success is proof enough that its legs passed.
"""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime

from fuzzgate.model.catalog import Gate, Leg
from fuzzgate.model.errors import ToolError
from fuzzgate.model.report import LegReport, Report
from fuzzgate.model.status import Verdict

_NOTICE = (
    "GitHub refused the upload of some reports, so only their jobs' logs have the details. "
    "See whether the account is over its quota of artifact storage."
)


def require_pass(report: Report, legs: Iterable[Leg]) -> None:
    judged = {leg.name for leg in report.targets if leg.verdict is not Verdict.UNAFFECTED}
    if report.verdict is not Verdict.PASS or not judged.issuperset(leg.name for leg in legs):
        raise ToolError("the job's report does not show that all of its legs passed.")


def vouched_for(
    matrix: str, legs: Sequence[Leg], arrived: Sequence[Report], jobs: Mapping[str, str], gate: Gate
) -> Report | None:
    """A report of the legs that lack one, if the jobs' results leave no doubt about them."""
    planned = {leg for job in json.loads(matrix)["include"] for leg in job["legs"].split()}
    if jobs != {"plan": "success", "fuzz": "success" if planned else "skipped"}:
        return None
    # The first attempt may have found a bug, which a luckier second one does not clear.
    if os.environ.get("GITHUB_RUN_ATTEMPT", "1") != "1":
        return None
    # Only the reports tell how much of the change ran; the plan's, if it leaves every leg out.
    if gate.min_changed_lines is not None:
        return None
    known = {leg.name for report in arrived for leg in report.targets}
    lacking = [_stand_in(leg, leg.name in planned) for leg in legs if leg.name not in known]
    now = datetime.now(UTC)
    return Report(
        verdict=Verdict.PASS, run="smoke", started=now, notices=[_NOTICE], targets=lacking
    )


def _stand_in(leg: Leg, has_run: bool) -> LegReport:
    quarantine = leg.target.quarantine_on(datetime.now(UTC).date())
    verdict = Verdict.QUARANTINED if quarantine else Verdict.PASS
    return LegReport.of(leg, verdict=verdict if has_run else Verdict.UNAFFECTED)
