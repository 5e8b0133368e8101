"""The commands that run the catalog's targets."""

import re
from pathlib import Path
from typing import Any

import click

from fuzzgate.cli import options
from fuzzgate.cli.project import Project
from fuzzgate.cli.running import claiming_out, run_plan
from fuzzgate.github.budget import shares_of
from fuzzgate.runs.context import Options
from fuzzgate.runs.history import PastNights
from fuzzgate.runs.plans import PLANS


def _run(name: str, targets: tuple[str, ...], given: dict[str, Any]) -> int:

    return run_plan(name, targets, Options(**given), PLANS[name]).verdict.exit_code


@click.command()
@options.targets
@options.out
@options.jobs
@options.verbose
@claiming_out
def check(names: tuple[str, ...], **given: Any) -> int:
    """Check that each harness still compiles or imports."""
    return _run("check", names, given)


@click.command()
@options.targets
@options.base
@options.out
@options.jobs
@options.verbose
@claiming_out
def replay(names: tuple[str, ...], **given: Any) -> int:
    """Check, then replay seeds and quarantined reproducers."""
    return _run("replay", names, given)


@click.command()
@options.targets
@options.seconds
@options.base
@options.seed
@options.out
@options.jobs
@options.verbose
@claiming_out
def smoke(names: tuple[str, ...], **given: Any) -> int:
    """The gate: check, replay, fuzz for a minute, triage."""
    # A target that is asked for by name runs: so does the workflow ask for each planned leg.
    return _run("smoke", names, given | {"may_skip": not names})


def _share(text: str) -> tuple[str, int]:
    if not (given := re.fullmatch(r"(\S+)=([1-9][0-9]{0,8})", text)):
        raise ValueError(f"{text} is not LEG=SECONDS")
    return given[1], int(given[2])


@click.command()
@options.targets
@options.seconds
@options.base
@click.option(
    "--share", "shares", multiple=True, type=_share, envvar="FUZZGATE_SHARES", hidden=True
)
@click.option(
    "--candidates",
    type=click.Path(file_okay=False, path_type=Path),
    help="Inputs that failed elsewhere, to verify here; a folder for each target.",
)
@click.option(
    "--within",
    type=click.IntRange(min=1),
    metavar="SECONDS",
    help="Cut fuzzing short where that is needed to finish triage in this time.",
)
@options.seed
@options.out
@options.jobs
@options.verbose
@claiming_out
def deep(names: tuple[str, ...], shares: tuple[tuple[str, int], ...], **given: Any) -> int:
    """Fuzz for long on all cores, and retest all that is in quarantine."""
    project = Project()
    minutes = project.catalog.settings.nightly.minutes
    if names or given["seconds"] or not minutes:
        return _run("deep", names, given | {"shares": dict(shares)})
    # A machine of one's own has no jobs to start, so all the legs have a turn.
    past = PastNights(project.checkout, project.catalog)
    timed = Options(**given, shares=shares_of(project.catalog.legs, past.standings, minutes * 60))
    report = run_plan("deep", names, timed, PLANS["deep"])
    if not report.interrupted:
        PastNights(project.checkout, project.catalog).record(report)
    return report.verdict.exit_code
