"""Connects a run to the checkout, the signals, the terminal and the `--out` folder."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from fuzzgate.adopt.discovery import Found, unlisted, with_unlisted
from fuzzgate.github.annotations import publish
from fuzzgate.model.events import Emit, Event
from fuzzgate.model.report import Report
from fuzzgate.reports.sealed import ClearFolder, SealedFolder, twin_of, working_folder
from fuzzgate.reports.terminal import Terminal, say
from fuzzgate.runs.context import Options, Run, open_run
from fuzzgate.runs.plans import Plan, execute
from fuzzgate.store.catalog import load_catalog, select_legs
from fuzzgate.store.keyring import Keyring
from fuzzgate.system import stop
from fuzzgate.system.checkout import Checkout


@contextmanager
def opened(
    name: str, targets: Sequence[str], options: Options, emit: Emit = lambda _: None
) -> Iterator[Run]:
    checkout = Checkout.around(Path.cwd())
    catalog = load_catalog(checkout.root)
    legs = select_legs(catalog, targets)
    with stop.on_signals(), open_run(name, checkout, catalog, legs, options, emit) as run:
        yield run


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
        folder = _folder(run)
        prepare(run)
        folder.begin(name, (leg.name for leg in run.legs))
        with folder.hushed(), terminal, ThreadPoolExecutor(1) as beside:
            forgotten = beside.submit(_forgotten_harnesses, run)
            report = with_unlisted(act(run), forgotten.result())
        shown = folder.conclude(report)
    terminal.verdict(shown, options.out)
    if isinstance(folder, SealedFolder):
        say(f"On this machine only, they are in the clear in {folder.twin.path}/")
    publish(shown, run.checkout.root)
    return report


def run_plan(name: str, targets: Sequence[str], options: Options, plan: Plan) -> Report:
    return reported(name, targets, options, lambda run: execute(run, plan))


def working_folder_of(out: Path) -> Path:
    checkout = Checkout.around(Path.cwd())
    return working_folder(checkout, out, Keyring.of(load_catalog(checkout.root).settings))


def _folder(run: Run) -> ClearFolder | SealedFolder:
    out, keyring = run.options.out, Keyring.of(run.catalog.settings)
    return SealedFolder(out, twin_of(run.checkout, out), keyring) if keyring else ClearFolder(out)


def _forgotten_harnesses(run: Run) -> list[Found]:
    """A question for the whole gate. In a matrix, `report` asks it once for all the legs."""
    is_whole_gate = run.name == "smoke" and len(run.legs) == len(run.catalog.legs)
    return unlisted(run.checkout.root, run.catalog) if is_whole_gate else []


def _terminal() -> Terminal:
    if not sys.stdout.isatty():
        return Terminal()
    from fuzzgate.reports.live import LiveTerminal

    return LiveTerminal()
