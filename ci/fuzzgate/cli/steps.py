"""`fuzzgate ci`: the steps of the generated workflows that are not nox sessions."""

import json
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

import click

from fuzzgate.cli import night_bisection, options
from fuzzgate.cli.project import Project
from fuzzgate.github.annotations import Annotation, within_limits
from fuzzgate.github.event import base_of_event, fetch
from fuzzgate.github.matrix import set_outputs
from fuzzgate.github.python import python_for
from fuzzgate.github.remote import Remote
from fuzzgate.github.runner import compilers_key, install_toolchains, tool_cache
from fuzzgate.github.storage import MB, clean_up, size_of
from fuzzgate.github.transfer import Transfer, run_id
from fuzzgate.github.unsent import require_pass
from fuzzgate.model.errors import UsageError
from fuzzgate.model.shares import longest_wait
from fuzzgate.model.words import counted
from fuzzgate.reports.folder import OutFolder
from fuzzgate.runs.history import PastNights
from fuzzgate.store.catalog import select_legs
from fuzzgate.system.supervisor import spare_descendants

_legs = click.option(
    "--leg", "names", multiple=True, envvar="FUZZGATE_LEGS", help="The job's legs; by default, all."
)


@click.group(hidden=True)
def ci() -> None:
    """Steps of the generated workflows. They change with the workflows, so do not call them."""


ci.add_command(night_bisection.plan)
ci.add_command(night_bisection.search)


@ci.command()
def base() -> None:
    """Fetch the commit that this run's change is compared with, and output it as `base`."""

    commit = base_of_event(Path.cwd())
    if commit and not fetch(Path.cwd(), commit):
        click.echo(
            Annotation("warning", f"the commit to compare with, {commit}, could not be fetched.")
        )
    set_outputs({"base": commit})
    click.echo(f"base: {commit or 'none, so every finding counts as new'}")


@ci.command()
def findings() -> None:
    """Fetch the bot's branch, whose records count before they are merged."""

    project = Project()
    root, branch = project.root, project.catalog.settings.bot.branch
    click.echo(f"{branch}: {'fetched' if Remote.of_job(root).track(branch) else 'none yet'}")


@ci.command()
@click.option("--reusable", is_flag=True, help="Refuse a catalog that needs inline workflows.")
def needs(reusable: bool) -> None:
    """Output the Python version that the project requires, as `python`."""

    project = Project()
    if reusable and project.catalog.settings.disclosure == "private":
        raise UsageError("private disclosure needs inline workflows. Run `fuzzgate init`.")
    version = python_for(project.root, project.catalog.targets.values())
    set_outputs({"python": version})
    click.echo(f"Python {version} suits the project")


@ci.command()
@_legs
def caches(names: tuple[str, ...]) -> None:
    """Output the engines' own caches: `paths`, as a JSON string of lines, and their `key`."""

    paths, key = tool_cache(select_legs(Project().catalog, names))
    set_outputs({"paths": json.dumps("\n".join(paths)), "key": key if paths else ""})


@ci.command()
@_legs
def setup(names: tuple[str, ...]) -> None:
    """Install the legs' toolchains, and output `compilers`, a key for their builds."""

    project = Project()
    legs, producers = select_legs(project.catalog, names), project.catalog.settings.producers
    install_toolchains(project.root, legs, producers.values())
    set_outputs({"compilers": compilers_key(project.root, legs)})
    # A `setup` script may start a server for the later steps.
    spare_descendants()


@ci.command()
@_legs
@click.option("--group", required=True, envvar="FUZZGATE_GROUP", help="The matrix's `group`.")
def unpack(names: tuple[str, ...], group: str) -> None:
    """Restore the working corpus, and add what the job has downloaded."""

    transfer, catalog = _transfer(names), Project().catalog
    turns = longest_wait(len(catalog.targets)) if catalog.settings.nightly.minutes else 0
    transfer.unpack(group, wait=timedelta(days=turns))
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
@options.out
def history(out: Path) -> None:
    """Add the night's report to the history by which the next budget is shared out."""
    project = Project()
    if is_wanted := bool(project.catalog.settings.nightly.minutes):
        PastNights(project.checkout, project.catalog).record(OutFolder(out).read())
    set_outputs({"any": str(is_wanted).lower()})


@ci.command()
@_legs
@options.out
def passed(names: tuple[str, ...], out: Path) -> None:
    """Fail unless the report shows a pass, so that the job's result can stand in for it."""
    require_pass(OutFolder(out).read(), select_legs(Project().catalog, names))


@ci.command()
@click.option("--corpus", default="", metavar="RESULT", help="How this run's corpus jobs ended.")
def storage(corpus: str) -> None:
    """Delete the artifacts that are superseded, and the oldest of those past `storage_mb`."""
    project = Project()
    bound = project.catalog.settings.storage_mb
    done = clean_up(project.disclosure, bound, run_id() if corpus == "success" else None)
    kept = f"fuzzgate's artifacts take {done.kept_bytes / MB:,.1f} MB"
    deleted = f"{counted(len(done.surplus), 'artifact')} of {size_of(done.surplus) / MB:,.1f} MB"
    click.echo(f"deleted {deleted}; {kept}")
    if bound and done.kept_bytes > bound * MB:
        text = (
            f"{kept}, which is over `storage_mb`. The last good copy of a corpus is never deleted, "
            "nor is the last day's evidence. If this stays so, lower `max_len` or raise the bound."
        )
        click.echo(Annotation("warning", text))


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


def _transfer(names: tuple[str, ...]) -> Transfer:
    project = Project()
    targets = dict.fromkeys(leg.target_name for leg in select_legs(project.catalog, names))
    return Transfer(project.checkout.state, targets, project.disclosure)


def _warn(transfer: Transfer) -> None:
    for annotation in within_limits(
        Annotation("warning", text) for text in transfer.restored.warnings
    ):
        click.echo(annotation)
