"""`fuzzgate bot`."""

from pathlib import Path

import click

from fuzzgate.cli.project import Project
from fuzzgate.github.bot.run import Bot
from fuzzgate.model.errors import Exit
from fuzzgate.reports.folder import OutFolder
from fuzzgate.reports.terminal import say
from fuzzgate.reports.text import one_line


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--dry-run", is_flag=True, help="Print the plan. Needs no write access.")
def bot(folder: Path, dry_run: bool) -> int:
    """File and close issues, and commit seeds, from a nightly's report."""

    project = Project()
    problems = Bot(project.root, project.catalog, say, dry_run=dry_run).run(OutFolder(folder))
    for problem in problems:
        say(f"error: {one_line(problem, 2000)}", err=True)
    if problems:
        return Exit.UNPROVEN
    say("Nothing was changed." if dry_run else "Issues and seeds are up to date.")
    return Exit.PASS
