"""`fuzzgate report`: one verdict for a whole matrix."""

from pathlib import Path

import click

from fuzzgate.adopt.discovery import unlisted, with_unlisted
from fuzzgate.cli import options
from fuzzgate.github.annotations import publish
from fuzzgate.github.budget import Allotment
from fuzzgate.github.matrix import jobs_of
from fuzzgate.github.unsent import vouched_for
from fuzzgate.model.catalog import Gate
from fuzzgate.model.merging import held_to_minimum, merge_reports
from fuzzgate.reports.folder import OutFolder
from fuzzgate.reports.gather import ReportCollection
from fuzzgate.reports.terminal import Terminal
from fuzzgate.runs.context import origin_of
from fuzzgate.store.catalog import load_catalog, select_legs
from fuzzgate.system.checkout import CATALOG, Checkout


@click.command()
@click.argument("paths", metavar="DIR...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--target",
    "names",
    multiple=True,
    metavar="TARGET",
    help="Require only these targets' reports.  [default: all of the catalog]",
)
@click.option("--nightly", is_flag=True, help="Require a report from each shard.")
@click.option(
    "--job",
    "jobs",
    multiple=True,
    metavar="NAME=RESULT",
    help="How a workflow job ended. Anything but `success` is an error.",
)
@click.option("--allotment", envvar="FUZZGATE_ALLOTMENT", hidden=True)
@click.option("--unsent", metavar="MATRIX", envvar="FUZZGATE_UNSENT", hidden=True)
@options.out
def report(
    paths: tuple[Path, ...],
    names: tuple[str, ...],
    *,
    nightly: bool,
    jobs: tuple[str, ...],
    allotment: str | None,
    unsent: str | None,
    out: Path,
) -> int:
    """Merge the reports of a matrix into one verdict.

    Each DIR is a report folder, or has some below it. A leg without a report is an error.
    """

    is_a_source = any(out.resolve().is_relative_to(path.resolve()) for path in paths)
    folder = OutFolder(out)
    click.get_current_context().with_resource(folder.claimed(keeps_pass=is_a_source))
    root, legs, planned, forgotten, gate = Checkout.around(Path.cwd()).root, [], [], [], Gate()
    if names or (root / CATALOG).exists():
        catalog = load_catalog(root, check_paths=False)
        legs = select_legs(catalog, names)
        planned = jobs_of(legs, in_catalog=len(catalog.legs), nightly=nightly)
        if not names:
            forgotten, gate = unlisted(root, catalog), catalog.settings.gate
    gathered = ReportCollection(paths, out)
    reports, errors = gathered.reports, gathered.errors
    results = dict(job.partition("=")[::2] for job in jobs)
    if unsent and (vouched := vouched_for(unsent, legs, reports, results, gate)):
        reports, errors = [*reports, vouched], errors if reports else []
    night = Allotment.model_validate_json(allotment) if allotment else None
    expected = night.expected(legs) if night else [leg for job in planned for leg in job.legs]
    merged = merge_reports(reports, expected, results, errors)
    merged = night.explained(merged, legs) if night else merged
    if not reports:
        # Every job was lost. The bot must still learn of which run.
        merged.origin = origin_of(Checkout.around(root))
    merged = held_to_minimum(with_unlisted(merged, forgotten), gathered.reports, gate)
    folder.begin(merged.run, (leg.name for leg in merged.targets))
    gathered.write_into(folder)
    folder.write(merged)
    Terminal().verdict(merged, out, folder.evidence)
    publish(merged, root, folder.evidence)
    return merged.verdict.exit_code
