"""`fuzzgate matrix`."""

import json
import os
from pathlib import Path

import click

from fuzzgate.cli import options
from fuzzgate.github.matrix import corpus_matrix, jobs_of, matrix_of, set_outputs, sharing_builds
from fuzzgate.model.errors import UsageError
from fuzzgate.store.catalog import load_catalog, select_legs
from fuzzgate.system.checkout import Checkout

_BUDGET_IGNORED = "::warning::this workflow is older than `nightly.minutes`. Run `fuzzgate init`."


@click.command()
@options.targets
@click.option("--nightly", is_flag=True, help="A job for each shard, each with its own seed.")
@click.option("--share-builds", is_flag=True, help="One job for the legs that have one build.")
@click.option("--budget", is_flag=True, help="With --nightly, keep to `nightly.minutes`.")
@click.option(
    "--base",
    metavar="REF",
    help="With `gate.targets: affected`, only the legs that the change since REF can reach.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder for the report of the legs that are left out, which `report` needs.",
)
def matrix(
    names: tuple[str, ...],
    *,
    nightly: bool,
    share_builds: bool,
    budget: bool,
    base: str | None,
    out: Path | None,
) -> None:
    """Print the matrix as JSON, and write it to GITHUB_OUTPUT."""

    if budget and (names or not nightly):
        raise UsageError("--budget plans a whole night, so it needs --nightly and takes no target.")
    # pydantic would read the metadata of every installed package: a seventh of this command.
    if (no_plugins := "PYDANTIC_DISABLE_PLUGINS") not in os.environ:
        os.environ[no_plugins] = "__all__"
        # A later nox session shares this process, and would hand it to the user's targets.
        click.get_current_context().call_on_close(lambda: os.environ.pop(no_plugins))
    checkout = Checkout.around(Path.cwd())
    catalog = load_catalog(checkout.root)
    legs = select_legs(catalog, names)
    if base and not nightly and catalog.settings.gate.targets == "affected":
        # It loads all that a run does, which would make every other call several times as slow.
        from fuzzgate.cli.planning import affected_legs  # noqa: PLC0415

        legs = affected_legs(names, base, out)
    outputs, minutes = {}, catalog.settings.nightly.minutes
    if budget and minutes:
        from fuzzgate.cli.nightly import plan_night  # noqa: PLC0415

        plan, saved = plan_night(checkout, catalog, minutes, share_builds=share_builds)
        jobs, outputs["allotment"] = plan.jobs, plan.allotment.model_dump_json()
    else:
        if minutes and os.environ.get("GITHUB_EVENT_NAME") == "schedule":
            click.echo(_BUDGET_IGNORED, err=True)
        jobs = jobs_of(legs, in_catalog=len(catalog.legs), nightly=nightly)
        saved = jobs = sharing_builds(jobs, catalog.legs, nightly=nightly) if share_builds else jobs
    text = outputs["matrix"] = json.dumps(matrix_of(jobs, nightly=nightly))
    if nightly:
        outputs["corpora"] = json.dumps(corpus_matrix(saved, fuzzed=jobs))
    set_outputs(outputs)
    click.echo(text)
