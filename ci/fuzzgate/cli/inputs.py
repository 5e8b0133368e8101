"""The commands that take inputs from anywhere."""

import base64
from pathlib import Path
from typing import Any, BinaryIO

import click

from fuzzgate.cli import options
from fuzzgate.cli.lookup import inputs_of_finding
from fuzzgate.cli.project import Project
from fuzzgate.cli.running import opened, run_plan
from fuzzgate.disclosure import disclosure_of
from fuzzgate.model.errors import Exit, UsageError
from fuzzgate.model.report import Shrink
from fuzzgate.model.status import Status
from fuzzgate.reports.folder import OutFolder
from fuzzgate.reports.terminal import say
from fuzzgate.reports.text import one_line
from fuzzgate.runs.context import Options
from fuzzgate.runs.plans import triage_plan
from fuzzgate.runs.producers.repro_server import ask
from fuzzgate.runs.single import Reproduction, minimize_file, reproduce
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
def triage(target: str, paths: tuple[Path, ...], **given: Any) -> int:
    """Verify, deduplicate and minimize files, or folders of them."""

    if not any(path.is_file() or files_in(path) for path in paths):
        raise UsageError(f"there is no file in {', '.join(map(str, paths))}, so nothing to triage.")
    with Project().disclosure.open_inputs(paths) as clear:
        report = run_plan("triage", [target], Options(**given), triage_plan(clear))
    confirmed = any(f.status not in (Status.FLAKY, Status.UNTRIAGED) for f in report.findings)
    return Exit.FINDING if confirmed else report.verdict.exit_code


@click.command()
@click.argument("name", metavar="ID|TARGET")
@click.argument("file", required=False, type=click.File("rb"))
@click.option("--base64", "encoded", metavar="DATA", help="The input itself, in place of FILE.")
@options.out
@options.jobs
def repro(name: str, file: BinaryIO | None, encoded: str | None, **given: Any) -> int:
    """Replay one input and show its failure.

    Give a target and a file (- for standard input), or the id of a finding in the registry or
    the last report.
    """

    data = _given_input(file, encoded)
    if data is not None and (answer := ask(name, data)):
        return Exit.FINDING if _show(name, answer) else Exit.PASS
    with opened("repro", [] if data is None else [name], Options(**given)) as run:
        disclosure = disclosure_of(run.catalog.settings)
        if data is None:
            inputs = inputs_of_finding(run, disclosure, OutFolder(run.options.out), name)
        else:
            inputs = [(leg, data) for leg in run.legs]
        inputs = [(leg, disclosure.open_input(data, "this input")) for leg, data in inputs]
        failed = [_show(leg.name, reproduce(run, leg, data)) for leg, data in inputs]
    return Exit.FINDING if any(failed) else Exit.PASS


def _given_input(file: BinaryIO | None, encoded: str | None) -> bytes | None:
    if encoded is None:
        return file.read() if file else None
    if file:
        raise UsageError("give the input once: as FILE, or with --base64.")
    try:
        # A command that was pasted from a narrow window may have been wrapped.
        return base64.b64decode("".join(encoded.split()), validate=True)
    except ValueError as error:
        raise UsageError(
            f"--base64 cannot be decoded ({error}). Copy the whole command again."
        ) from error


def _show(leg: str, result: "Reproduction") -> bool:

    if result.diagnosis:
        say(result.outcome.log)
    if result.decoded:
        say(f"{leg}: the input decodes to {result.decoded}")
    if result.diagnosis is None:
        say(f"{leg}: the input passes ({result.outcome.seconds:.2f} s)")
        return False
    where = f" at {result.diagnosis.location}" if result.diagnosis.location else ""
    say(f"{leg}: {one_line(result.diagnosis.title + where)} [{result.finding_id}]")
    if result.ignored_by:
        say(f"{leg}: the catalog ignores this failure: {result.ignored_by.reason}")
    return result.ignored_by is None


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
