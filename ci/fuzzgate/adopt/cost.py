"""What the workflows will cost, and a nightly budget that fits GitHub's Free plan."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from fuzzgate.github import billing
from fuzzgate.github.billing import Overhead, billed, corpus_minutes
from fuzzgate.github.budget import Budget, whole_night
from fuzzgate.github.matrix import Job, jobs_of, nightly_seconds, sharing_builds
from fuzzgate.github.storage import SPARE_COPIES
from fuzzgate.model.catalog import Catalog, Leg
from fuzzgate.model.history import History
from fuzzgate.model.shares import Standing
from fuzzgate.model.words import counted
from fuzzgate.system.checkout import CATALOG

FREE_MINUTES = 2000
FREE_STORAGE_MB = 500
STORAGE_MB = 400
"""What `init` writes. It leaves room for a day's uploads, since only the nightly deletes."""

_NIGHTS = 31
_GATE_RUNS = 40
_CORES = 2
_CORPUS_MB = 6
_REPORT_MB = 0.1
_REPORT_MONTHS = 3.5
"""A leg's report is kept by itself for two weeks, and in the merged one for three months."""
_SPARE_MINUTES = 200
"""Of the Free plan's month, for the repository's other workflows."""
_LEAST_NIGHT = 15


@dataclass(frozen=True)
class Estimate:
    gate_minutes: int
    night_minutes: int
    storage_mb: int

    @property
    def month_minutes(self) -> int:
        return _GATE_RUNS * self.gate_minutes + _NIGHTS * self.night_minutes


def estimate(catalog: Catalog) -> Estimate:
    keys, gate = catalog.settings, _jobs(catalog, nightly=False)
    is_public = keys.disclosure != "private"
    small_gate_jobs = len(billing.SMALL_GATE_JOBS) + (is_public and keys.gate.comment)
    return Estimate(
        small_gate_jobs + _minutes(gate, lambda leg: leg.target.smoke_seconds),
        _night_minutes(catalog) + (is_public and keys.bot.sarif),
        _storage_mb(catalog),
    )


def free_night_minutes(catalog: Catalog) -> int:
    """What the gate leaves of the Free plan, but enough for one target a night."""
    left = FREE_MINUTES - _SPARE_MINUTES - _GATE_RUNS * estimate(catalog).gate_minutes
    return max(_LEAST_NIGHT, left // _NIGHTS)


def remarks(catalog: Catalog) -> Iterator[tuple[Literal["note", "warning"], str]]:
    cost, settings = estimate(catalog), catalog.settings
    yield (
        "note",
        f"cost: about {cost.gate_minutes:,} minutes for each pull request's run and "
        f"{cost.night_minutes:,} for each night, so {cost.month_minutes:,} a month; "
        f"{cost.storage_mb:,} MB of artifacts.\n"
        f"{'':9}This assumes {_GATE_RUNS} runs of the gate a month that each run "
        f"{counted(len(catalog.legs), 'leg')}, {_CORES} cores, {billing.SETUP_SECONDS} s of setup "
        f"and {billing.BUILD_SECONDS} s of build in each job,\n"
        f"{'':9}{_CORPUS_MB} MB for each corpus and {_REPORT_MB} MB for each leg's report. "
        "A public repository pays nothing.",
    )
    if cost.month_minutes > FREE_MINUTES:
        fitting = free_night_minutes(catalog)
        step = (
            f"Set `nightly: {{minutes: {fitting}}}` in {CATALOG}."
            if _GATE_RUNS * cost.gate_minutes + _NIGHTS * fitting <= FREE_MINUTES
            else "The gate takes most: lower `smoke_seconds`, or use fewer sanitizers."
        )
        yield "warning", f"cost: that is over the Free plan's {FREE_MINUTES:,} minutes. {step}"
    if cost.storage_mb > FREE_STORAGE_MB:
        step = (
            "The corpora alone may take that: lower `max_len`, or pay for more."
            if (settings.storage_mb or math.inf) <= FREE_STORAGE_MB
            else f"Set `storage_mb: {STORAGE_MB}` in {CATALOG}."
        )
        yield "warning", f"cost: that is over the Free plan's {FREE_STORAGE_MB} MB. {step}"


def _jobs(catalog: Catalog, *, nightly: bool) -> list[Job]:
    jobs = jobs_of(catalog.legs, in_catalog=len(catalog.legs), nightly=nightly)
    return sharing_builds(jobs, catalog.legs, nightly=nightly)


def _night_minutes(catalog: Catalog) -> int:
    if minutes := catalog.settings.nightly.minutes:
        whole = whole_night(catalog.legs, minutes, share_builds=True)
        new = {leg.name: Standing() for leg in catalog.legs}
        return Budget(minutes, whole, History(), new).plan(turn=0).minutes
    jobs, overhead = _jobs(catalog, nightly=True), Overhead(History())
    corpora = corpus_minutes((job, overhead.seconds(job)) for job in jobs)
    return len(billing.SMALL_NIGHTLY_JOBS) + _minutes(jobs, nightly_seconds) + corpora


def _minutes(jobs: Sequence[Job], seconds: Callable[[Leg], int]) -> int:
    """The legs of a job run side by side, each on the core that is free first."""
    overhead, minutes = Overhead(History()), 0
    for job in jobs:
        busy = [0] * _CORES
        for leg in job.legs:
            busy[busy.index(min(busy))] += seconds(leg)
        minutes += billed(overhead.seconds(job) + max(busy))
    return minutes


def _storage_mb(catalog: Catalog) -> int:
    corpora = _CORPUS_MB * len(catalog.targets)
    reports = _REPORT_MB * len(catalog.legs) * (_GATE_RUNS + _NIGHTS) * _REPORT_MONTHS
    unbounded = round(corpora * (1 + SPARE_COPIES) + reports)
    return max(corpora, min(unbounded, catalog.settings.storage_mb or unbounded))
