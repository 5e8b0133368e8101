"""The commands that take inputs from anywhere."""

from pathlib import Path
from typing import Any

import click

from fuzzgate.cli import options
from fuzzgate.cli.project import Project
from fuzzgate.cli.running import claiming_out, opened, run_plan
from fuzzgate.disclosure import disclosure_of
from fuzzgate.model.errors import Exit, UsageError
from fuzzgate.model.report import Shrink
from fuzzgate.reports.terminal import say
from fuzzgate.runs.context import Options
from fuzzgate.runs.plans import triage_plan
from fuzzgate.runs.single import minimize_file
from fuzzgate.store.corpus import files_in
from fuzzgate.system.files import write_atomic
from fuzzgate.triage.minimize import Allowance

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("target")
@click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(True, path_type=Path)
)
@click.option("--minimize/--no-minimize", default=True, help="Shrink each finding's input.")
@options.base
@options.out
@options.jobs
@options.verbose
@claiming_out
def triage(target: str, paths: tuple[Path, ...], **given: Any) -> int:
    """Verify, deduplicate and minimize files, or folders of them."""

    if not any(path.is_file() or files_in(path) for path in paths):
        raise UsageError(f"there is no file in {', '.join(map(str, paths))}, so nothing to triage.")
    with Project().disclosure.open_inputs(paths) as clear:
        report = run_plan("triage", [target], Options(**given), triage_plan(clear))
    return report.verdict.exit_code


@click.command()
@click.argument("target")
@click.argument("file", type=_FILE)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The result.",
)
@click.option(
    "--seconds", type=click.IntRange(min=1), default=600, show_default=True, help="Time budget."
)
@click.option(
    "--attempts",
    type=click.IntRange(min=1),
    default=50_000,
    show_default=True,
    help="Most inputs to try.",
)
@options.out
@options.jobs
def minimize(
    target: str, file: Path, output: Path, seconds: int, attempts: int, **given: Any
) -> int:
    """Shrink one input, keeping its bug."""

    if output.exists() and output.samefile(file):
        raise UsageError("the original is always kept. Give -o another file.")
    with (
        opened("minimize", [target], Options(**given)) as run,
        disclosure_of(run.catalog.settings).open_inputs([file]) as (clear,),
    ):
        witness = minimize_file(run, clear, Allowance(seconds, attempts, run.cores))
    write_atomic(output, witness.data)
    done = witness.minimization
    assert done
    say(
        f"{done.result}: {done.original_size:,} -> {done.size:,} bytes in {done.attempts:,} "
        f"attempts and {done.seconds:g} s\n{witness.diagnosis.title}\nwrote {output}"
    )
    return Exit.UNPROVEN if done.result is Shrink.INCONCLUSIVE else Exit.PASS
