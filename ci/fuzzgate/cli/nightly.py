"""Connects `nightly.minutes` to the checkout and to GitHub, for `matrix` and for `deep`."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime

import click

from fuzzgate.github.annotations import Annotation
from fuzzgate.github.artifacts import Artifacts, Unreachable
from fuzzgate.github.budget import Budget, NightPlan, whole_night
from fuzzgate.github.matrix import Job
from fuzzgate.github.storage import expiring_groups
from fuzzgate.model.catalog import Catalog
from fuzzgate.runs.history import PastNights
from fuzzgate.system.checkout import Checkout


def plan_night(
    checkout: Checkout, catalog: Catalog, minutes: int, *, share_builds: bool
) -> tuple[NightPlan, list[Job]]:
    """Also gives the jobs of a whole night, in the groups whose corpus is to be saved."""
    past = PastNights(checkout, catalog)
    whole = whole_night(catalog.legs, minutes, share_builds=share_builds)
    budget = Budget(minutes, whole, past.history, past.standings)
    turn = int(os.environ.get("GITHUB_RUN_NUMBER") or datetime.now(UTC).toordinal())
    plan, expiring = budget.plan(turn), []
    if {job.group for job in whole} - {job.group for job in plan.jobs}:
        expiring = _expiring(whole, past)
        plan = budget.plan(turn, expiring)
    click.echo(f"about {plan.minutes:,} of {minutes:,} minutes:", err=True)
    for leg, seconds in (share for job in plan.jobs for share in job.shares.items()):
        click.echo(f"  {leg}: {seconds:,} s; {plan.allotment.reasons[leg]}", err=True)
    saved = {*expiring, *(job.group for job in plan.jobs)}
    return plan, [job for job in whole if job.group in saved]


def _expiring(whole: Sequence[Job], past: PastNights) -> list[str]:
    if not os.environ.get("GITHUB_REPOSITORY"):
        return []
    try:
        return [*expiring_groups(Artifacts(), whole, past.history.legs, datetime.now(UTC))]
    except Unreachable as error:
        text = f"whether a waiting target's corpus is about to expire is not known: {error}."
        click.echo(Annotation("warning", text), err=True)
        return []
