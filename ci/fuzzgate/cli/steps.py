"""`fuzzgate ci`: the steps of the generated workflows that are not nox sessions."""

from collections.abc import Callable
from pathlib import Path

import click

from fuzzgate.cli import options
from fuzzgate.cli.project import Project
from fuzzgate.github.annotations import Annotation, within_limits
from fuzzgate.github.event import base_of_event, fetch
from fuzzgate.github.matrix import set_outputs
from fuzzgate.github.remote import Remote
from fuzzgate.github.runner import install_toolchains
from fuzzgate.github.transfer import Transfer
from fuzzgate.model.words import counted
from fuzzgate.reports.folder import OutFolder
from fuzzgate.store.catalog import select_legs

_legs = click.option(
    "--leg", "names", multiple=True, envvar="FUZZGATE_LEGS", help="The job's legs; by default, all."
)


@click.group(hidden=True)
def ci() -> None:
    """Steps of the generated workflows. They change with the workflows, so do not call them."""


@ci.command()
def base() -> None:
    """Fetch the commit that this run's change is compared with, and output it as `base`."""

    commit = base_of_event(Path.cwd())
    if commit and not fetch(Path.cwd(), commit):
        click.echo(Annotation("warning", f"the base {commit} could not be fetched."))
    set_outputs({"base": commit})
    click.echo(f"base: {commit or 'none, so every finding counts as new'}")


@ci.command()
def findings() -> None:
    """Fetch the bot's branch, whose records count before they are merged."""

    project = Project()
    root, branch = project.root, project.catalog.settings.bot.branch
    click.echo(f"{branch}: {'fetched' if Remote.of_job(root).track(branch) else 'none yet'}")


@ci.command()
@_legs
def setup(names: tuple[str, ...]) -> None:
    """Install the legs' toolchains."""

    project = Project()
    legs, producers = select_legs(project.catalog, names), project.catalog.settings.producers
    install_toolchains(project.root, legs, producers.values())


@ci.command()
@_legs
@click.option("--group", required=True, envvar="FUZZGATE_GROUP", help="The matrix's `group`.")
def unpack(names: tuple[str, ...], group: str) -> None:
    """Restore the working corpus, and add what the job has downloaded."""

    transfer = _transfer(names)
    transfer.unpack(group)
    _warn(transfer)
    for target in transfer.restored.cold:
        click.echo(f"{target}: {transfer.restored.notices_of(target)[0]}")
    set_outputs({"whole": str(transfer.restored.whole).lower()})


@ci.command()
def reads() -> None:
    """Join the cached read sets with those that the job has downloaded."""
    count = _transfer(()).gather_read_sets(leg.name for leg in Project().catalog.legs)
    set_outputs({"any": str(count > 0).lower()})
    click.echo(counted(count, "read set"))


@ci.command()
def candidates() -> None:
    """Download the preexisting and flaky inputs of the last week's gate runs."""
    transfer = _transfer(())
    transfer.fetch_candidates()
    _warn(transfer)


@ci.command()
@click.argument(
    "kinds",
    nargs=-1,
    required=True,
    type=click.Choice(["report", "shard", "corpus", "candidates"]),
)
@_legs
@click.option("--name", default="merged", envvar="FUZZGATE_JOB", help="Unique in the run.")
@options.out
def pack(kinds: tuple[str, ...], names: tuple[str, ...], name: str, out: Path) -> None:
    """Make ready what the next step caches or uploads."""

    transfer, folder = _transfer(names), OutFolder(out)
    packers: dict[str, Callable[[], int]] = {
        "report": lambda: transfer.pack_report(folder, name),
        "shard": lambda: transfer.pack_shard(name),
        "corpus": transfer.pack_corpus,
        "candidates": lambda: transfer.pack_candidates(folder),
    }
    for kind in kinds:
        click.echo(f"{kind}: {counted(packers[kind](), 'file')} packed")


def _transfer(names: tuple[str, ...]) -> "Transfer":

    project = Project()
    targets = dict.fromkeys(leg.target_name for leg in select_legs(project.catalog, names))
    return Transfer(project.checkout.state, targets, project.disclosure)


def _warn(transfer: "Transfer") -> None:

    for annotation in within_limits(
        Annotation("warning", text) for text in transfer.restored.warnings
    ):
        click.echo(annotation)
