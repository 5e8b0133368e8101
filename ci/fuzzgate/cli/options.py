"""Options that several commands take, each declared once."""

from pathlib import Path

import click

targets = click.argument("names", metavar="[TARGET]...", nargs=-1)
out = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="fuzz-out",
    show_default=True,
    help="Folder for reports, logs and findings.",
)
jobs = click.option(
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Processes at once.  [default: what both cores and memory allow]",
)
seed = click.option(
    "--seed",
    type=click.IntRange(0, 2**64 - 1),
    metavar="N",
    help="Seed for the fuzzer.  [default: random, and reported]",
)
seconds = click.option(
    "--seconds",
    type=click.IntRange(1, 2**31 - 1),
    metavar="N",
    help="How long to fuzz each target.  [default: from the catalog]",
)
base = click.option(
    "--base",
    metavar="REF",
    help="The commit before your change, such as main. A bug that it has too does not block.",
)
verbose = click.option(
    "--verbose",
    "-v",
    is_flag=True,
    envvar="FUZZGATE_VERBOSE",
    expose_value=False,
    callback=lambda context, _, value: context.meta.update(verbose=value),
    help="Print a line for each stage as it ends.",
)


def is_verbose() -> bool:
    context = click.get_current_context(silent=True)
    return bool(context and context.meta.get("verbose"))
