"""The commands that run the catalog's targets."""

from pathlib import Path
from typing import Any

import click

from fuzzgate.cli import options
from fuzzgate.cli.running import run_plan
from fuzzgate.runs.context import Options
from fuzzgate.runs.plans import PLANS


def _run(name: str, targets: tuple[str, ...], given: dict[str, Any]) -> int:

    return run_plan(name, targets, Options(**given), PLANS[name]).verdict.exit_code


@click.command()
@options.targets
@options.out
@options.jobs
def check(names: tuple[str, ...], **given: Any) -> int:
    """Check that each harness still compiles or imports."""
    return _run("check", names, given)


@click.command()
@options.targets
@options.base
@options.out
@options.jobs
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
def smoke(names: tuple[str, ...], **given: Any) -> int:
    """The gate: check, replay, fuzz for a minute, triage."""
    # A target that is asked for by name runs: so does the workflow ask for each planned leg.
    return _run("smoke", names, given | {"may_skip": not names})


@click.command()
@options.targets
@options.seconds
@options.base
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
def deep(names: tuple[str, ...], **given: Any) -> int:
    """Fuzz for long on all cores, and retest all that is in quarantine."""
    return _run("deep", names, given)
