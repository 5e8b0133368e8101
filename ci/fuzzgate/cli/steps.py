"""`fuzzgate ci`: the steps of the generated workflows that are not nox sessions."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fuzzgate.cli import options
from fuzzgate.model.words import counted

if TYPE_CHECKING:
    from fuzzgate.github.parcels import Post
    from fuzzgate.model.catalog import Leg
    from fuzzgate.system.checkout import Checkout

_legs = click.option(
    "--leg", "names", multiple=True, envvar="FUZZGATE_LEGS", help="The job's legs; by default, all."
)


@click.group(hidden=True)
def ci() -> None:
    """Steps of the generated workflows. They change with the workflows, so do not call them."""


@ci.command()
def base() -> None:
    """Fetch the commit that this run's change is compared with, and output it as `base`."""
    from fuzzgate.github.annotations import Annotation
    from fuzzgate.github.event import base_of_event, fetch
    from fuzzgate.github.matrix import set_outputs

    commit = base_of_event(Path.cwd())
    if commit and not fetch(Path.cwd(), commit):
        click.echo(Annotation("warning", f"the base {commit} could not be fetched."))
    set_outputs({"base": commit})
    click.echo(f"base: {commit or 'none, so every finding counts as new'}")


@ci.command()
def findings() -> None:
    """Fetch the bot's branch, whose records count before they are merged."""
    from fuzzgate.github.remote import Remote
    from fuzzgate.store.catalog import load_catalog
    from fuzzgate.system.checkout import Checkout

    root = Checkout.around(Path.cwd()).root
    branch = load_catalog(root, check_paths=False).settings.bot.branch
    click.echo(f"{branch}: {'fetched' if Remote.of_job(root).track(branch) else 'none yet'}")


@ci.command()
@_legs
def setup(names: tuple[str, ...]) -> None:
    """Install the legs' toolchains."""
    from fuzzgate.github.runner import install_toolchains
    from fuzzgate.store.catalog import load_catalog

    checkout, legs = _selected(names)
    producers = load_catalog(checkout.root, check_paths=False).settings.producers
    install_toolchains(checkout.root, legs, producers.values())


@ci.command()
@_legs
@click.option("--group", required=True, envvar="FUZZGATE_GROUP", help="The matrix's `group`.")
def unpack(names: tuple[str, ...], group: str) -> None:
    """Restore the working corpus, and add what the job has downloaded."""
    from fuzzgate.github.matrix import set_outputs

    post = _post(names)
    post.unpack(group)
    _warn(post)
    for target in post.arrival.cold:
        click.echo(f"{target}: {post.arrival.notices_of(target)[0]}")
    set_outputs({"whole": str(post.arrival.whole).lower()})


@ci.command()
def candidates() -> None:
    """Download the preexisting and flaky inputs of the last week's gate runs."""
    post = _post(())
    post.fetch_candidates()
    _warn(post)


@ci.command()
@click.argument(
    "parcels",
    nargs=-1,
    required=True,
    type=click.Choice(["report", "shard", "corpus", "candidates"]),
)
@_legs
@click.option("--name", default="merged", envvar="FUZZGATE_JOB", help="Unique in the run.")
@options.out
def pack(parcels: tuple[str, ...], names: tuple[str, ...], name: str, out: Path) -> None:
    """Make ready what the next step caches or uploads."""
    from fuzzgate.reports.folder import OutFolder

    post, folder = _post(names), OutFolder(out)
    packers: dict[str, Callable[[], int]] = {
        "report": lambda: post.pack_report(folder, name),
        "shard": lambda: post.pack_shard(name),
        "corpus": post.pack_corpus,
        "candidates": lambda: post.pack_candidates(folder),
    }
    for parcel in parcels:
        click.echo(f"{parcel}: {counted(packers[parcel](), 'file')} packed")


def _selected(names: tuple[str, ...]) -> tuple["Checkout", list["Leg"]]:
    from fuzzgate.store.catalog import load_catalog, select_legs
    from fuzzgate.system.checkout import Checkout

    checkout = Checkout.around(Path.cwd())
    return checkout, select_legs(load_catalog(checkout.root, check_paths=False), names)


def _post(names: tuple[str, ...]) -> "Post":
    from fuzzgate.github.parcels import Post
    from fuzzgate.store.catalog import load_catalog
    from fuzzgate.store.keyring import Keyring

    checkout, legs = _selected(names)
    keyring = Keyring.of(load_catalog(checkout.root, check_paths=False).settings)
    return Post(checkout.state, dict.fromkeys(leg.target_name for leg in legs), keyring)


def _warn(post: "Post") -> None:
    from fuzzgate.github.annotations import Annotation, within_limits

    for annotation in within_limits(Annotation("warning", text) for text in post.arrival.warnings):
        click.echo(annotation)
