"""`fuzzgate bisect`."""

import math
from collections.abc import Callable
from pathlib import Path

import click

from fuzzgate.cli import options
from fuzzgate.cli.lookup import finding_to_bisect
from fuzzgate.cli.running import opened
from fuzzgate.disclosure import disclosure_of
from fuzzgate.model.errors import Exit
from fuzzgate.model.words import counted
from fuzzgate.reports.bisection import conclusion
from fuzzgate.reports.terminal import say
from fuzzgate.reports.text import one_line
from fuzzgate.runs import bisection
from fuzzgate.runs.context import Options
from fuzzgate.system import ancestry, stop


@click.command()
@click.argument("finding_id", metavar="ID")
@click.option("--good", metavar="REF", help="A commit without the bug.  [default: search for one]")
@click.option(
    "--seconds", type=click.IntRange(min=1), metavar="N", help="Time budget.  [default: none]"
)
@options.out
def bisect(finding_id: str, good: str | None, seconds: int | None, out: Path) -> int:
    """Name the commit that added a finding.

    Give the id of a finding in the registry or the last report. Old commits are built in a
    temporary folder. Exits 0 with an answer, and 3 without.
    """

    deadline = stop.Deadline()
    deadline.set(seconds or math.inf, "the time ran out")
    with opened("bisect", [], Options(out=out)) as run, deadline.applied():
        sought = finding_to_bisect(run, disclosure_of(run.catalog.settings), finding_id)
        _tell(f"looking for {sought.record.title}")
        done = bisection.bisect(run.workspace, sought, good, _tell)
    _tell(counted(done.builds, "build"))
    say(conclusion(done, _with_subjects(run.checkout.root, done.suspects)))
    return Exit.PASS if done.conclusion.is_answer else Exit.UNPROVEN


def _tell(line: str) -> None:
    say(one_line(line), err=True)


def _with_subjects(root: Path, commits: list[str]) -> Callable[[str], str]:
    subjects = dict(zip(commits, ancestry.subjects(root, commits), strict=True))
    return lambda commit: f"{commit} {one_line(subjects[commit], 100)}"
