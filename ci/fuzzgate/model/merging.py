"""Joins the reports of a matrix into one, in which what is missing is an error."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta

from fuzzgate.model.catalog import Gate, Leg
from fuzzgate.model.change import union
from fuzzgate.model.findings import merge_findings
from fuzzgate.model.report import Ignored, LegReport, Origin, Report, Retest, RetestResult
from fuzzgate.model.status import Verdict

_SUMMED = ("executions", "fuzz_seconds", "restarts", "restart_seconds", "hang_seconds")
_MINIMUM_NOT_APPLIED = (
    "`gate.min_changed_lines` was not applied, because which lines each job ran is encrypted. "
    "`fuzzgate smoke --base REF` applies it, as it runs all the legs in one job."
)
DOUBT_FIRST = (
    RetestResult.FAILS,
    RetestResult.NOT_RUN,
    RetestResult.UNPROVEN,
    RetestResult.PASSES,
)


def merge_reports(
    reports: Sequence[Report],
    expected: Iterable[Leg],
    jobs: Mapping[str, str],
    errors: Iterable[str],
) -> Report:
    """`expected` names a leg once for each shard. `jobs` has each workflow job's result."""
    legs = _legs(reports, list(expected))
    problems = _unique(
        errors, _mismatches(reports), _job_errors(jobs, legs), *(r.errors for r in reports)
    )
    started = min((report.started for report in reports), key=_utc, default=datetime.now(UTC))
    ends = (_utc(report.started) + timedelta(seconds=report.seconds) for report in reports)
    bases = [report.base for report in reports if report.base]
    reported = {leg.target for report in reports for leg in report.targets}
    verdicts = [*(part.verdict for part in legs), *(report.verdict for report in reports)]
    return Report(
        verdict=Verdict.overall([*verdicts, *(Verdict.ERROR for _ in problems)]),
        run=reports[0].run if reports else "report",
        fuzzgate=max((report.fuzzgate for report in reports), default=""),
        started=started,
        seconds=(max(ends, default=started) - _utc(started)).total_seconds(),
        interrupted=any(report.interrupted for report in reports),
        origin=next((report.origin for report in reports if report.origin.commit), Origin()),
        base=max(bases, key=lambda base: base.problem, default=None),
        change=union([report.change for report in reports if report.change], reported),
        selection=[*{one.leg: one for report in reports for one in report.selection}.values()],
        errors=problems,
        notices=_unique(*(report.notices for report in reports)),
        sealed=_unique(*(report.sealed for report in reports)),
        targets=legs,
        findings=merge_findings(finding for report in reports for finding in report.findings),
    )


def held_to_minimum(merged: Report, parts: Sequence[Report], gate: Gate) -> Report:
    """Private parts do not say what of the change ran, but one with every leg was held to it."""
    is_split = all(len(part.targets) < len(merged.targets) for part in parts)
    if merged.sealed and merged.base and is_split and gate.min_changed_lines is not None:
        return merged.model_copy(update={"notices": [*merged.notices, _MINIMUM_NOT_APPLIED]})
    return merged.held_to(gate)


def worst_first(leg: LegReport) -> int:
    return list(Verdict).index(leg.verdict)


def _utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC)


def _unique(*groups: Iterable[str]) -> list[str]:
    return [*dict.fromkeys(item for group in groups for item in group)]


def _legs(reports: Sequence[Report], expected: Sequence[Leg]) -> list[LegReport]:
    parts: dict[str, list[LegReport]] = defaultdict(list, {leg.name: [] for leg in expected})
    for part in (part for report in reports for part in report.targets):
        parts[part.name].append(part)
    wanted = Counter(leg.name for leg in expected)
    for name, leg in {leg.name: leg for leg in expected}.items():
        if (missing := wanted[name] - len(parts[name])) > 0:
            parts[name].append(_lost(leg, missing, wanted[name]))
    return [_joined(shards) for shards in parts.values()]


def _lost(leg: Leg, missing: int, shards: int) -> LegReport:
    what = "its report is" if shards == 1 else f"the reports of {missing} of {shards} shards are"
    return LegReport.of(
        leg,
        error=f"{what} missing. Look in its job's log, or run the job again.",
        infrastructure=True,
    )


def _joined(shards: list[LegReport]) -> LegReport:
    ranked = sorted(shards, key=worst_first)
    shown = next((shard for shard in ranked if shard.stages), ranked[0])
    best = max(shards, key=lambda shard: shard.coverage or 0)
    failed = [shard for shard in ranked if shard.error]
    joined = {key: sum(getattr(shard, key) for shard in shards) for key in _SUMMED} | {
        "verdict": ranked[0].verdict,
        "error": " ".join(_unique(shard.error for shard in failed)),
        "infrastructure": bool(failed) and all(shard.infrastructure for shard in failed),
        "coverage": best.coverage,
        "timeline": best.timeline,
        "counters": dict(sum((Counter(shard.counters) for shard in shards), Counter[str]())),
        "findings": _unique(*(shard.findings for shard in shards)),
        "retests": _retests(shards),
        "ignored": _ignored(shards),
        "producers": [producer for shard in shards for producer in shard.producers],
        "hangs": sorted((h for shard in shards for h in shard.hangs), key=lambda h: -h.seconds),
        "night_before": next((s.night_before for s in shards if s.night_before), None),
        "corpus_at_end": max(shard.corpus_at_end for shard in shards),
        "liftable": all(shard.liftable for shard in shards),
        "notices": _unique(*(shard.notices for shard in shards), _shard_notice(shards)),
    }
    return shown.model_copy(update=joined)


def _shard_notice(shards: Sequence[LegReport]) -> Iterator[str]:
    if (ran := [shard for shard in shards if shard.seed is not None])[1:]:
        seeds = ", ".join(str(shard.seed) for shard in ran)
        executions = sum(shard.executions for shard in ran)
        yield f"{len(ran)} shards made {executions:,} executions in all, from the seeds {seeds}."


def _retests(shards: Sequence[LegReport]) -> list[Retest]:
    """A reproducer passes only if it did on every shard."""
    retests = [retest for shard in shards for retest in shard.retests]
    retests.sort(key=lambda retest: DOUBT_FIRST.index(retest.result), reverse=True)
    return [*{retest.id: retest for retest in retests}.values()]


def _ignored(shards: Sequence[LegReport]) -> list[Ignored]:
    counts: Counter[tuple[str, str]] = Counter()
    for rule in (rule for shard in shards for rule in shard.ignored):
        counts[rule.match, rule.reason] += rule.count
    return [Ignored(match=match, reason=reason, count=n) for (match, reason), n in counts.items()]


def _mismatches(reports: Sequence[Report]) -> Iterator[str]:
    kinds = {
        "commits": {report.origin.commit[:12] for report in reports} - {""},
        "commands": {report.run for report in reports},
    }
    for kind, seen in kinds.items():
        if len(seen) > 1:
            yield f"the reports are of different {kind}: {', '.join(sorted(seen))}. Merge one run."


def _job_errors(jobs: Mapping[str, str], legs: Sequence[LegReport]) -> Iterator[str]:
    is_explained = any(leg.verdict in (Verdict.FAIL, Verdict.ERROR) for leg in legs)
    # GitHub refuses an empty matrix, so the workflow skips that job.
    had_no_work = all(leg.verdict is Verdict.UNAFFECTED for leg in legs)
    is_expected = {"success": True, "failure": is_explained, "skipped": had_no_work}
    for job, result in jobs.items():
        if not is_expected.get(result):
            yield f"the job `{job}` ended as `{result}`. Look in its log, or run it again."
