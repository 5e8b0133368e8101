"""The stages that runs are made of, apart from fuzzing."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fuzzgate.engines.builds import check_build, harness_of
from fuzzgate.model.failure import Kind
from fuzzgate.model.merging import DOUBT_FIRST
from fuzzgate.model.report import Retest, RetestResult
from fuzzgate.model.words import counted
from fuzzgate.runs.leg import LegRun, Step
from fuzzgate.store.corpus import files_in, seeds_of
from fuzzgate.store.reproducers import read_reproducer
from fuzzgate.system.checkout import QUARANTINE
from fuzzgate.triage.retest import reproducers_on
from fuzzgate.triage.values import CANDIDATE, REGISTRY, SEED, Provenance


def _check(leg: LegRun) -> str:
    check_build(leg.builder)
    leg.log = leg.builder.log
    return "the harness builds"


CHECK = Step("check", _check)


def replay(*, open_hangs: bool) -> Step:
    def act(leg: LegRun) -> str:
        leg.harness()
        # Reproducers first: they tell the registry's ids for bugs whose signature has changed.
        _retest_open_findings(leg, open_hangs)
        failing = _replay_seeds(leg, open_hangs)
        candidates = _replay_candidates(leg)
        parts = [
            counted(leg.report.replayed, "saved input"),
            *([f"{failing} failing"] if failing else []),
        ]
        parts += [counted(len(leg.report.retests), "known bug")] if leg.report.retests else []
        return ", ".join(parts + ([counted(candidates, "other input")] if candidates else []))

    return Step("replay", act)


def recognize_open_findings(leg: LegRun) -> None:
    for record, reproducers in reproducers_on(leg.leg, leg.run.matcher.records, "open"):
        for reproducer in reproducers:
            leg.triage.recognize(record, reproducer)


def _retest_open_findings(leg: LegRun, hangs: bool) -> None:
    for record, reproducers in reproducers_on(leg.leg, leg.run.matcher.records, "open"):
        results = [leg.triage.retest(record, reproducer, hangs=hangs) for reproducer in reproducers]
        # A finding is fixed only when every witness passes.
        worst, reason = min(results, key=lambda result: DOUBT_FIRST.index(result[0]))
        result = Retest(
            id=record.id, title=record.title, since=record.found.day, result=worst, reason=reason
        )
        leg.report.retests.append(result)
        if notice := _retest_notice(result, is_expected=record.kind is Kind.HANG and not hangs):
            leg.report.notices.append(notice)
        if not record.excuses_on(leg.run.matcher.today):
            leg.report.notices.append(
                f"finding {record.id} expired on {record.until}, and no longer counts as known."
            )


def _retest_notice(result: Retest, *, is_expected: bool) -> str:
    lift = f"`fuzzgate quarantine lift {result.id}` makes it a regression seed."
    subject = f"the reproducer of {result.id} ({result.title})"
    match result.result:
        case RetestResult.PASSES:
            return f"{subject} now passes. {lift}"
        case RetestResult.UNPROVEN:
            return f"{subject} now passes, but {result.reason}. If the bug is fixed, {lift}"
        case RetestResult.NOT_RUN if not is_expected:
            return f"{subject} proves nothing: {result.reason}."
    return ""


def _replay_seeds(leg: LegRun, open_hangs: bool) -> int:
    root, records = leg.builder.root, leg.run.matcher.records.values()
    # A finding that was marked fixed by hand still has its reproducer in quarantine.
    fixed = [
        (record, reproducer)
        for record, reproducers in reproducers_on(leg.leg, leg.run.matcher.records, "fixed")
        for reproducer in reproducers
        if (root / reproducer.path).is_file()
    ]
    for record, reproducer in fixed:
        read_reproducer(root, record, reproducer)
    hangs = (r for r in records if r.kind is Kind.HANG and r.excuses_on(leg.run.matcher.today))
    skipped = set() if open_hangs else {seed for record in hangs for seed in record.seeds}
    seeds = [*dict.fromkeys([*seeds_of(leg.builder), *(root / r.path for _, r in fixed)])]
    seeds = [seed for seed in seeds if seed_name(leg, seed) not in skipped]
    places = harness_of(leg.builder).facts.seed_places

    def describe(seed: Path) -> Provenance:
        return Provenance(
            seed.name, SEED, seed_path=seed_name(leg, seed), seed_place=places.get(seed)
        )

    leg.passing_seeds = examine(leg, seeds, describe)
    leg.report.replayed = len(seeds)
    return len(seeds) - len(leg.passing_seeds)


def seed_name(leg: LegRun, seed: Path) -> str:
    """A path that is the same in every run, also for a seed that the build made."""
    homes = {"$OUT/": leg.builder.out, "$WORK/": leg.builder.work, "": leg.builder.root}
    for prefix, home in homes.items():
        if seed.is_relative_to(home) and ".." not in seed.relative_to(home).parts:
            return f"{prefix}{seed.relative_to(home)}"
    return seed.name


def _replay_candidates(leg: LegRun) -> int:
    """Inputs that may fail without being a regression, such as reproducers without a record."""
    root, name = leg.builder.root, leg.leg.target_name
    records = leg.run.matcher.records.values()
    recorded = {root / reproducer.path for record in records for reproducer in record.reproducers}
    orphans = [file for file in files_in(root / QUARANTINE / name) if file not in recorded]
    candidates = files_in(leg.run.options.candidates / name) if leg.run.options.candidates else []
    examine(leg, orphans, lambda file: Provenance(file.name, REGISTRY))
    examine(leg, candidates, lambda file: Provenance(file.name, CANDIDATE))
    return len(orphans) + len(candidates)


def examine(
    leg: LegRun, files: Sequence[Path], describe: Callable[[Path], Provenance]
) -> list[Path]:
    """Replay files on the leg's share of the cores, and give back those that pass."""
    leg.harness()
    workers = max(1, min(leg.run.cores_each, len(files) // 16))
    with ThreadPoolExecutor(workers) as pool:
        shares = pool.map(lambda n: leg.triage.examine(files[n::workers], describe), range(workers))
        return [file for passed in shares for file in passed]


def triage(*, seconds_each: float | None) -> Step:
    """Verdicts first; what is left of the budget goes to minimizing, `seconds_each` at most."""

    def act(leg: LegRun) -> str:
        leg.triage.judge_all()
        if error := leg.triage.judge.base_error:
            leg.report.notices.append(f"{error}. So fuzzgate cannot tell old bugs from new ones.")
            leg.log = error.log
        if leg.run.options.minimize:
            leg.triage.minimize_all(seconds_each, leg.run.cores_each)
        leg.triage.describe_all()
        return counted(len(leg.triage.bugs()), "finding")

    return Step("triage", act)


def _time_hangs(leg: LegRun) -> str:
    leg.triage.hangs.wait()
    hangs = leg.report.hangs = sorted(leg.triage.hangs.timings, key=lambda hang: -hang.seconds)
    ranks = [f"{count} {rank}" for rank, count in Counter(hang.rank for hang in hangs).items()]
    ranks += [f"no time for {left} more"] if (left := leg.triage.hangs.untimed) else []
    return f"timed alone: {', '.join(ranks)}" if ranks else "nothing more to time"


RETIME = Step("retime", _time_hangs)
