"""Fits a night into `nightly.minutes`: which targets run, in which jobs, and for how long.

Nothing here reads or writes anything.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from pydantic import Field

from fuzzgate.github.billing import SMALL_NIGHTLY_JOBS, Overhead, billed, corpus_minutes
from fuzzgate.github.matrix import (
    MOST_NIGHTLY_SECONDS,
    Job,
    jobs_of,
    nightly_seconds,
    sharing_builds,
)
from fuzzgate.model.base import Limit, Name, Reported
from fuzzgate.model.catalog import Leg
from fuzzgate.model.history import History
from fuzzgate.model.report import Report, Selection
from fuzzgate.model.shares import Claim, Standing, admit, longest_wait, queue, share_out

LEAST_SECONDS = 300
"""Less fuzzing than this is not worth a build, so the targets take turns instead."""
RENEWAL_MINUTES = 2
"""A corpus job that only saves again what it has restored."""

_SQUEEZED_SECONDS = 60


class Allotment(Reported):
    """What the plan tells the report, which must not miss a leg that was never started."""

    shards: dict[Name, Limit]
    reasons: dict[Name, str]
    notices: list[str] = Field([])

    def expected(self, legs: Iterable[Leg]) -> list[Leg]:
        return [leg for leg in legs for _ in range(self.shards.get(leg.name, 0))]

    def explained(self, report: Report, legs: Iterable[Leg]) -> Report:
        waits = "`nightly.minutes` leaves it for a later night"
        selection = [
            Selection(leg=name, runs=name in self.shards, reason=self.reasons.get(name, waits))
            for name in (leg.name for leg in legs)
        ]
        notices = [*report.notices, *self.notices]
        return report.model_copy(update={"selection": selection, "notices": notices})


@dataclass(frozen=True)
class NightPlan:
    jobs: list[Job]
    minutes: int
    """As GitHub will bill them, if the jobs take what they took before."""
    allotment: Allotment


def whole_night(legs: Sequence[Leg], minutes: int, *, share_builds: bool) -> list[Job]:
    """The jobs, were every leg to run. The fewer the minutes, the more legs fit into one job."""
    fair = max(LEAST_SECONDS, minutes * 60 // len(legs))

    def seconds(leg: Leg) -> int:
        return min(fair, nightly_seconds(leg)) + leg.target.triage_seconds

    jobs = jobs_of(legs, in_catalog=len(legs), nightly=True)
    return sharing_builds(jobs, legs, nightly=True, at_night=seconds) if share_builds else jobs


def shares_of(
    legs: Sequence[Leg], standings: Mapping[str, Standing], seconds: int, most: int = 2**31
) -> dict[str, int]:
    """For legs that fuzz one after another."""
    wanted = {leg.name: min(most, nightly_seconds(leg)) for leg in legs}
    is_squeezed = sum(min(LEAST_SECONDS, one) for one in wanted.values()) > seconds
    least = max(1, seconds // (2 * len(legs))) if is_squeezed else LEAST_SECONDS
    claims = [Claim(standings[leg].weight, min(least, one), one) for leg, one in wanted.items()]
    return dict(zip(wanted, share_out(seconds, claims), strict=True))


class Budget:
    def __init__(
        self, minutes: int, whole: Sequence[Job], history: History, legs: Mapping[str, Standing]
    ) -> None:
        """`whole` is the `whole_night`."""
        self._minutes = minutes
        self._history = history
        self._standings = legs
        self._overhead = Overhead(history)
        self._sharers = {(job.name, job.shard): job.legs for job in whole}
        self._by_shard: dict[int, list[Job]] = defaultdict(list)
        for job in whole:
            self._by_shard[job.shard].append(job)

    def plan(self, turn: int, expiring: Collection[str] = ()) -> NightPlan:
        """`expiring` names the groups that get a corpus job even if none of their targets runs."""
        targets, notices = self._choose(turn, expiring)
        first = self._jobs_of(targets, shard=1)
        left = self._minutes - self._minutes_beside(first, expiring)
        jobs = []
        for shard in sorted(self._by_shard):
            # Another shard costs another build, so it gets only what the earlier ones cannot use.
            layer = first if shard == 1 else self._affordable(self._jobs_of(targets, shard), left)
            for job, minutes in zip(layer, self._share(layer, left), strict=True):
                jobs.append(self._timed(job, minutes))
                left -= minutes
        if left < 0:
            notices.append(
                f"this night takes about {self._minutes - left} minutes, since `nightly.minutes` "
                f"is too low for even {', '.join(sorted(targets))} alone. Raise it."
            )
        allotment = Allotment(
            shards=Counter(leg.name for job in jobs for leg in job.legs),
            reasons={leg: self._standings[leg].reason for job in jobs for leg in job.shares},
            notices=notices,
        )
        return NightPlan(jobs, self._minutes - left, allotment)

    def _choose(self, turn: int, expiring: Collection[str]) -> tuple[set[str], list[str]]:
        urgencies: dict[str, float] = defaultdict(float)
        for leg in (leg for job in self._by_shard[1] for leg in job.legs):
            urgency = self._standings[leg.name].urgency
            urgencies[leg.target_name] = max(urgencies[leg.target_name], urgency)
        fits = partial(self._fits, expiring=expiring)
        due = [sorted(urgencies.keys() & targets) for targets in self._history.due_together()]
        due = [targets for targets in due if targets[1:]]
        # Bugs that several targets show now and then can seem fixed in turn, night after night.
        is_overdue = max(s.waited for s in self._standings.values()) > longest_wait(len(urgencies))
        ahead = next((targets for targets in due if not is_overdue and fits(set(targets))), [])
        notices = [
            f"a bug seems fixed, but {', '.join(targets)} do not fit into one night to show it. "
            "Run the nightly by hand, with `seconds`."
            for targets in due
            if not self._fits(set(targets), ())
        ]
        return admit(queue(urgencies, turn), fits, ahead), [*dict.fromkeys(notices)]

    def _jobs_of(self, targets: Collection[str], shard: int) -> list[Job]:
        return [
            replace(job, legs=legs)
            for job in self._by_shard[shard]
            if (legs := [leg for leg in job.legs if leg.target_name in targets])
        ]

    def _fits(self, targets: set[str], expiring: Collection[str]) -> bool:
        jobs = self._jobs_of(targets, shard=1)
        least = sum(self._claim(job).least for job in jobs)
        return self._minutes_beside(jobs, expiring) + least <= self._minutes

    def _minutes_beside(self, jobs: Sequence[Job], expiring: Collection[str]) -> int:
        renewals = RENEWAL_MINUTES * len(set(expiring) - {job.group for job in jobs})
        corpora = corpus_minutes((job, self._seconds_beside(job)) for job in jobs)
        return len(SMALL_NIGHTLY_JOBS) + corpora + renewals

    def _affordable(self, jobs: Sequence[Job], minutes: int) -> list[Job]:
        chosen = []
        for job in sorted(jobs, key=lambda job: -self._claim(job).weight):
            if (least := self._claim(job).least) <= minutes:
                chosen.append(job)
                minutes -= least
        return chosen

    def _share(self, jobs: Sequence[Job], minutes: int) -> list[int]:
        claims = [self._claim(job) for job in jobs]
        if sum(claim.least for claim in claims) > minutes:
            claims = [self._claim(job, _SQUEEZED_SECONDS) for job in jobs]
        return share_out(minutes, claims)

    def _claim(self, job: Job, least: int = LEAST_SECONDS) -> Claim:
        """In minutes."""
        wanted = [min(_most_for_each(job), nightly_seconds(leg)) for leg in job.legs]
        return Claim(
            weight=sum(self._standings[leg.name].weight for leg in job.legs),
            least=billed(self._seconds_beside(job) + sum(min(least, one) for one in wanted)),
            most=billed(self._seconds_beside(job) + sum(wanted)),
        )

    def _timed(self, job: Job, minutes: int) -> Job:
        seconds = minutes * 60 - self._seconds_beside(job)
        shares = shares_of(job.legs, self._standings, seconds, _most_for_each(job))
        return replace(job, shares=shares)

    def _seconds_beside(self, job: Job) -> int:
        return self._overhead.seconds(job, self._sharers[job.name, job.shard])


def _most_for_each(job: Job) -> int:
    return MOST_NIGHTLY_SECONDS // len(job.legs)
