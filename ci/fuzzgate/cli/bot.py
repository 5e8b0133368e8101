"""`fuzzgate bot`, and the two other commands that write to GitHub."""

from pathlib import Path

import click

from fuzzgate.cli.project import Project
from fuzzgate.github.bot.code_scanning import upload_open_findings
from fuzzgate.github.bot.comment import comment_on_pull_request
from fuzzgate.github.bot.run import Bot
from fuzzgate.model.errors import Exit, UsageError
from fuzzgate.reports.folder import OutFolder
from fuzzgate.reports.terminal import say
from fuzzgate.reports.text import one_line

_folder = click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))


@click.command()
@_folder
@click.option("--dry-run", is_flag=True, help="Print the plan. Needs no write access.")
@click.option(
    "--full-text",
    is_flag=True,
    help="With --dry-run: also print each issue, comment, commit and pull request in full.",
)
def bot(folder: Path, dry_run: bool, full_text: bool) -> int:
    """File and close issues, and commit seeds, from a nightly's report."""

    if full_text and not dry_run:
        raise UsageError("--full-text shows what a dry run would publish. Add --dry-run.")
    project = Project()
    bot = Bot(project.root, project.catalog, say, dry_run=dry_run, full_text=full_text)
    problems = bot.run(OutFolder(folder))
    for problem in problems:
        say(f"error: {one_line(problem, 2000)}", err=True)
    if problems:
        return Exit.UNPROVEN
    say("Nothing was changed." if dry_run else "Issues and seeds are up to date.")
    return Exit.PASS


@click.command(hidden=True)
@_folder
def comment(folder: Path) -> None:
    """A step of the generated workflows: comment on the pull request whose gate has ended."""
    say(comment_on_pull_request(Project().catalog.settings, OutFolder(folder)))


@click.command(hidden=True)
@_folder
def sarif(folder: Path) -> None:
    """A step of the generated workflows: upload the open findings to code scanning."""
    project = Project()
    say(upload_open_findings(project.root, project.catalog, folder))


@click.command(hidden=True)
@_folder
def culprits(folder: Path) -> None:
    """A step of the generated workflows: tell each issue which commit added its bug."""
    project = Project()
    Bot(project.root, project.catalog, say, dry_run=False).link_culprits(folder)
