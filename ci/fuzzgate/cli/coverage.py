"""`fuzzgate coverage`."""

from typing import Any

import click

from fuzzgate.cli import options
from fuzzgate.cli.running import claiming_out, reported
from fuzzgate.runs.context import Options
from fuzzgate.runs.coverage import measure


@click.command()
@options.targets
@click.option("--base", metavar="REF", help="Also say how much of the change since REF ran.")
@options.out
@options.jobs
@options.verbose
@claiming_out
def coverage(names: tuple[str, ...], **given: Any) -> int:
    """Show which lines the corpus reaches, and the largest functions that it does not."""

    return reported("coverage", names, Options(**given), measure).verdict.exit_code
