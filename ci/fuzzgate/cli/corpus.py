"""`fuzzgate corpus`, for the working corpus. Committed seeds are never touched."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from fuzzgate.cli import options
from fuzzgate.cli.project import Project
from fuzzgate.cli.running import claiming_out, opened, run_plan
from fuzzgate.disclosure import disclosure_of
from fuzzgate.model.errors import Exit, ToolError, UsageError
from fuzzgate.model.words import counted
from fuzzgate.reports.terminal import say
from fuzzgate.reports.text import telling_lines
from fuzzgate.runs import pruning
from fuzzgate.runs.context import Options
from fuzzgate.runs.plans import import_plan
from fuzzgate.runs.pruning import Pruned
from fuzzgate.store import archive, bundle
from fuzzgate.store.catalog import select_legs
from fuzzgate.store.corpus import WorkingCorpus, files_in
from fuzzgate.store.document import nearest
from fuzzgate.system.checkout import CATALOG
from fuzzgate.system.files import make_ignored_folder


@click.group()
def corpus() -> None:
    """Keep the working corpus small, and add inputs to it."""


@corpus.command()
@options.targets
@options.out
@options.jobs
def prune(names: tuple[str, ...], **given: Any) -> int:
    """Drop the inputs that add no coverage on any leg."""

    code = Exit.PASS
    with opened("prune", names, Options(**given)) as run:
        for target in dict.fromkeys(leg.target_name for leg in run.legs):
            try:
                say(f"{target}: {_described(pruning.prune(run, target))}")
            except ToolError as error:
                shown = disclosure_of(run.catalog.settings).public_error(error, "the prune")
                problem = f"error: {target}: {shown}. Its corpus is as it was."
                say(f"{telling_lines(shown.log, 20)}\n{problem}".lstrip(), err=True)
                code = Exit.UNPROVEN
    return code


def _described(pruned: Pruned) -> str:
    if not pruned.possible:
        return f"its engine cannot prune; {counted(pruned.before, 'input')} kept"
    failing = f"; {pruned.failing:,} failing, kept for the next run to report"
    return f"{pruned.before:,} -> {counted(pruned.after, 'input')}{failing * bool(pruned.failing)}"


@corpus.command("import")
@click.argument("target")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(True, path_type=Path))
@click.option(
    "--unpack/--no-unpack",
    default=True,
    help="Whether a zip or tar file that is named here holds inputs, or is one.",
)
@click.option(
    "--producer", metavar="NAME", help="In place of paths: run this producer of the catalog once."
)
@options.seed
@options.out
@options.jobs
@options.verbose
def import_(
    target: str, paths: tuple[Path, ...], unpack: bool, producer: str | None, **given: Any
) -> int:
    """Add files, folders or archives of inputs, none of which is run; or a producer's output."""

    if bool(paths) == bool(producer):
        raise UsageError("give either the paths to import or --producer.")
    if producer:
        return _import_produced(target=target, producer=producer, **given)
    project = Project()
    name = select_legs(project.catalog, [target])[0].target_name
    make_ignored_folder(project.checkout.state)
    working = WorkingCorpus(project.checkout, name)
    added = [working.add(data) for path in paths for data in _inputs(path, name, unpack)]
    if not added:
        raise UsageError(f"there is no input in {', '.join(map(str, paths))}, so none to import.")
    say(f"{name}: {counted(sum(added), 'input')} added, {added.count(False):,} there already")
    return Exit.PASS


@claiming_out
def _import_produced(target: str, producer: str, **given: Any) -> int:

    catalog = Project(check_paths=True).catalog
    leg = select_legs(catalog, [target])[0]
    if producer not in (known := catalog.settings.producers):
        step = nearest(producer, known) if known else "Add it under `producers`."
        raise UsageError(f"{CATALOG} has no producer `{producer}`. {step}")
    return run_plan("import", [leg.name], Options(**given), import_plan(producer)).verdict.exit_code


def _inputs(path: Path, target: str, unpack: bool) -> Iterator[bytes]:

    if unpack and archive.is_archive(path):
        return bundle.corpus_inputs(path, target)
    return (file.read_bytes() for file in (files_in(path) if path.is_dir() else [path]))
