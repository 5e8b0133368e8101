"""Connects a run to the checkout, the signals, the terminal and the `--out` folder."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import wraps
from typing import Any

from fuzzgate.adopt.discovery import unlisted, with_unlisted
from fuzzgate.adopt.gitignore import with_catalog_warning
from fuzzgate.cli.options import is_verbose
from fuzzgate.cli.project import Project
from fuzzgate.disclosure import disclosure_of
from fuzzgate.github.annotations import publish
from fuzzgate.model.events import Emit, Event
from fuzzgate.model.report import Report
from fuzzgate.reports.folder import OutFolder
from fuzzgate.reports.terminal import Terminal, builds_on_stderr, is_in_workflow, say
from fuzzgate.runs.context import Options, Run, open_run
from fuzzgate.runs.plans import Plan, execute
from fuzzgate.store.catalog import select_legs
from fuzzgate.system import disk, stop


@contextmanager
def opened(
    name: str, targets: Sequence[str], options: Options, emit: Emit | None = None
) -> Iterator[Run]:
    emit = emit or builds_on_stderr()
    project = Project(check_paths=True)
    legs, read = select_legs(project.catalog, targets), project.disclosure.registry
    with (
        stop.on_signals(),
        open_run(name, project.checkout, project.catalog, legs, options, emit, read) as run,
    ):
        yield run


def claiming_out(command: Callable[..., int]) -> Callable[..., int]:
    """For a command that writes a report. It owns its `--out` folder before it reads anything."""

    @wraps(command)
    def claiming(**given: Any) -> int:
        with OutFolder(given["out"]).claimed():
            return command(**given)

    return claiming


def reported(
    name: str,
    targets: Sequence[str],
    options: Options,
    act: Callable[[Run], Report],
    prepare: Callable[[Run], None] = lambda _: None,
) -> Report:
    """`prepare` may refuse the run while the last report is still untouched."""
    terminal = _terminal()

    def emit(event: Event) -> None:
        if public := folder.take(event):
            terminal(public)

    with opened(name, targets, options, emit) as run:
        folder = disclosure_of(run.catalog.settings).run_folder(run.checkout, options.out)
        prepare(run)
        folder.begin(name, (leg.name for leg in run.legs))
        with folder.errors_hidden(), terminal, ThreadPoolExecutor(1) as beside:
            if _is_whole_gate(run):
                forgotten = beside.submit(unlisted, run.checkout.root, run.catalog)
                report = act(run).held_to(run.catalog.settings.gate)
                report = with_unlisted(report, forgotten.result())
            else:
                report = act(run)
        if name == "smoke":
            report = with_catalog_warning(report, run.checkout.root)
        shown = folder.conclude(report)
    evidence = OutFolder(options.out).evidence
    terminal.verdict(shown, options.out, evidence)
    if shown.sealed and (full := disk.complaint()):
        say(f"error: {full}", err=True)  # A sealed report shows no error's text.
    if folder.note:
        say(folder.note)
    publish(shown, run.checkout.root, evidence)
    return report


def run_plan(name: str, targets: Sequence[str], options: Options, plan: Plan) -> Report:
    return reported(name, targets, options, lambda run: execute(run, plan))


def _is_whole_gate(run: Run) -> bool:
    """Some questions need every leg. In a matrix, `report` asks them once for all."""
    return run.name == "smoke" and len(run.legs) == len(run.catalog.legs)


def _terminal() -> Terminal:
    if is_verbose() or is_in_workflow() or not sys.stdout.isatty():
        return Terminal(verbose=is_verbose())
    # Loading rich would add a fifteenth to the start-up of every run in CI, which has no terminal.
    from fuzzgate.reports.live import LiveTerminal  # noqa: PLC0415

    return LiveTerminal()
