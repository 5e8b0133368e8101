"""`fuzzgate doctor`."""

import click

from fuzzgate.adopt import cost
from fuzzgate.adopt.doctor import examine
from fuzzgate.cli import options
from fuzzgate.cli.running import opened
from fuzzgate.model.errors import Exit
from fuzzgate.reports.terminal import say
from fuzzgate.runs.context import Options


@click.command()
@options.targets
@click.option("--strict", is_flag=True, help="Fail on warnings too, such as a target not done.")
def doctor(names: tuple[str, ...], strict: bool) -> int:
    """Say what is missing, and how to mend it."""

    problems = 0
    with opened("doctor", names, Options()) as run:
        for remark in examine(run):
            say(f"{remark.level:<8} {remark.subject}: {remark.text}")
            problems += remark.level == "problem" or (strict and remark.level == "warning")
        # Whether the Free plan matters is not known here, so `--strict` does not count these.
        for level, text in cost.remarks(run.catalog):
            say(f"{level:<8} {text}")
    return Exit.UNPROVEN if problems else Exit.PASS
