"""`repro`: one input, replayed for a person to look at."""

import base64
from collections.abc import Sequence
from typing import Any, BinaryIO

import click

from fuzzgate.cli import options
from fuzzgate.cli.lookup import inputs_of_finding
from fuzzgate.cli.running import opened
from fuzzgate.disclosure import disclosure_of
from fuzzgate.engines.builds import builder_of
from fuzzgate.engines.debugging.native import DEBUGGERS
from fuzzgate.model.catalog import Leg
from fuzzgate.model.errors import Exit, UsageError
from fuzzgate.reports.folder import OutFolder
from fuzzgate.reports.pasting import pasteable
from fuzzgate.reports.terminal import say
from fuzzgate.reports.text import one_line
from fuzzgate.runs import debugging
from fuzzgate.runs.context import Options, Run
from fuzzgate.runs.producers.repro_server import ask
from fuzzgate.runs.single import Reproduction, plain_case, reproduce
from fuzzgate.system.process import Command


@click.command()
@click.argument("name", metavar="ID|TARGET")
@click.argument("file", required=False, type=click.File("rb"))
@click.option("--base64", "encoded", metavar="DATA", help="The input itself, in place of FILE.")
@click.option("--debug", is_flag=True, help="Stop at the failure in a debugger.")
@click.option(
    "--debugger", type=click.Choice(DEBUGGERS), help="Like --debug, with this native debugger."
)
@options.out
@options.jobs
def repro(
    name: str,
    file: BinaryIO | None,
    encoded: str | None,
    debug: bool,
    debugger: str | None,
    **given: Any,
) -> int:
    """Replay one input and show its failure.

    Give a target and a file (- for standard input), or the id of a finding in the registry or
    the last report.
    """

    data = _given_input(file, encoded)
    if data is not None and (answer := ask(name, data)):
        _show(name, answer, [])
        return _exit_code([answer])
    with opened("repro", [] if data is None else [name], Options(**given)) as run:
        disclosure = disclosure_of(run.catalog.settings)
        if data is None:
            inputs = inputs_of_finding(run, disclosure, OutFolder(run.options.out), name)
        else:
            inputs = [(leg, data) for leg in run.legs]
        inputs = [(leg, disclosure.open_input(data, "this input")) for leg, data in inputs]
        results = [(leg, _replay(run, leg, data)) for leg, data in inputs]
        if debug or debugger:
            leg, result = next((pair for pair in results if pair[1].diagnosis), results[0])
            _debug(run, leg, result, debugger)
        elif any(result.diagnosis for _, result in results):
            # Not on standard output, whose last line scripts take for the verdict.
            say("To stop there in a debugger, run this command again with --debug.", err=True)
    return _exit_code([result for _, result in results])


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


def _replay(run: Run, leg: Leg, data: bytes) -> Reproduction:
    result = reproduce(run, leg, data)
    case = plain_case(builder_of(run.workspace, leg), data, result.outcome, result.diagnosis)
    _show(leg.name, result, case.commands)
    return result


def _show(leg: str, result: Reproduction, commands: Sequence[Command]) -> None:
    """The verdict comes last, where a long log leaves the reader."""
    if result.diagnosis and not result.met_pdb:
        say(result.outcome.log)
    if commands:
        say(f"{leg}: to run this input without fuzzgate, paste:")
        say("".join(f"{pasteable(command)}\n" for command in commands))
    for notice in result.notices:
        say(f"{leg}: {one_line(notice)}")
    if result.decoded:
        say(f"{leg}: the input decodes to {result.decoded}")
    if result.diagnosis is None:
        say(f"{leg}: the input passes ({result.outcome.seconds:.2f} s)")
        return
    where = f" at {result.diagnosis.location}" if result.diagnosis.location else ""
    if result.met_pdb:
        say(f"{leg}: your code called pdb{one_line(where)}, which ended the replay.")
        say(f"{leg}: that is not a bug. Remove the call to see whether the input fails.")
        return
    say(f"{leg}: {one_line(result.diagnosis.title + where)} [{result.finding_id}]")
    if result.ignored_by:
        say(f"{leg}: the catalog ignores this failure: {result.ignored_by.reason}")


def _debug(run: Run, leg: Leg, result: Reproduction, debugger: str | None) -> None:
    def tell(text: str) -> None:
        say(f"{leg.name}: {text}")

    for step in debugging.debug(run, leg, result, debugger, tell):
        say(f"\n{step.advice}\n{pasteable(step.command)}")


def _exit_code(results: Sequence[Reproduction]) -> Exit:
    if any(r.diagnosis and not r.ignored_by and not r.met_pdb for r in results):
        return Exit.FINDING
    return Exit.UNPROVEN if any(result.met_pdb for result in results) else Exit.PASS
