"""The nightly's steps that bisect its new findings."""

import time
from pathlib import Path

import click

from fuzzgate.cli import options
from fuzzgate.cli.lookup import reported_to_bisect
from fuzzgate.cli.project import Project
from fuzzgate.cli.running import opened
from fuzzgate.disclosure import Disclosure, disclosure_of
from fuzzgate.github.annotations import Annotation
from fuzzgate.github.matrix import set_outputs
from fuzzgate.model.bisection import Bisection
from fuzzgate.model.errors import ToolError
from fuzzgate.model.report import Finding, Report
from fuzzgate.model.status import Status
from fuzzgate.reports.folder import OutFolder
from fuzzgate.reports.terminal import say
from fuzzgate.reports.text import one_line
from fuzzgate.runs.bisection import bisect
from fuzzgate.runs.context import Options, Run
from fuzzgate.system import git, stop
from fuzzgate.system.files import write_atomic


@click.command("bisect-plan")
@options.out
def plan(out: Path) -> None:
    """Output the `legs` on which there is something to bisect."""
    is_wanted = Project().catalog.settings.nightly.bisect_minutes > 0
    findings = _new(OutFolder(out).read()) if is_wanted else []
    set_outputs({"legs": " ".join(dict.fromkeys(f.occurrences[0].leg for f in findings))})


@click.command("bisect")
@click.argument("path", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def search(path: Path) -> None:
    """Bisect a report's new findings, the worst first, and output whether there is `any` result."""
    with opened("bisect", [], Options()) as run:
        disclosure = disclosure_of(run.catalog.settings)
        end = time.monotonic() + 60 * run.catalog.settings.nightly.bisect_minutes
        with (
            disclosure.open_report(OutFolder(path)) as folder,
            disclosure.run_folder(run.checkout, run.options.out).errors_hidden(),
        ):
            findings = _new(report := folder.read())
            for number, finding in enumerate(findings, 1):
                # The worst comes first, so the order of public ids would tell each one's class.
                name = finding.id if disclosure.publishes_findings else f"finding {number}"
                deadline = stop.Deadline()
                # One slow search must leave time for the others.
                share = (end - time.monotonic()) / (1 if finding is findings[-1] else 2)
                deadline.set(share, "the time ran out")
                say(f"bisecting {name}")
                try:
                    with deadline.applied():
                        _save(run, disclosure, _bisect(run, disclosure, folder, report, finding))
                except ToolError as error:
                    problem = disclosure.public_error(error, "the bisection")
                    click.echo(Annotation("warning", one_line(f"{name}: {problem}")))


def _new(report: Report) -> list[Finding]:
    return [f for f in report.findings if f.status in (Status.NEW, Status.REGRESSION)]


def _bisect(
    run: Run, disclosure: Disclosure, folder: OutFolder, report: Report, finding: Finding
) -> Bisection:
    def tell(line: str) -> None:
        if disclosure.publishes_findings:
            say(f"  {one_line(line)}")

    nights = (leg.night_before for leg in report.targets if leg.name == finding.occurrences[0].leg)
    last = next((night.commit for night in nights if night), "")
    # A forced push may have taken that commit away.
    good = last and git.commit_of(run.checkout.root, last)
    return bisect(run.workspace, reported_to_bisect(run, folder, report, finding), good, tell)


def _save(run: Run, disclosure: Disclosure, done: Bisection) -> None:
    state = run.checkout.state
    file = state / "post" / "bisections" / f"{disclosure.public_id(done.finding)}.json"
    with disclosure.packing(file, state) as clear:
        write_atomic(clear, done.model_dump_json())
    set_outputs({"any": "true"})
