"""`fuzzgate init`."""

import sys
from pathlib import Path
from typing import Any

import click

from fuzzgate.adopt.init import adopt
from fuzzgate.adopt.workflows import Request, differences, required_check, settings_for
from fuzzgate.model.errors import Exit, UsageError
from fuzzgate.reports.terminal import say
from fuzzgate.system.checkout import Checkout

_NEXT = """
Next:
  1. Try it: fuzzgate smoke --seconds 10   (with only nox: nox -s fuzz_smoke -- --seconds 10)
  2. Commit these files.
  3. In the branch's protection rules, make `{check}` a required check."""


@click.command()
@click.option(
    "--source",
    metavar="URL|PATH",
    help="Where the workflows install fuzzgate from.  [default: where this one came from]",
)
@click.option("--branch", help="The default branch.  [default: the remote's]")
@click.option(
    "--inline/--no-inline",
    default=None,
    help="Write the whole workflows, in place of calls to the reusable ones.  "
    "[default: as they are; new ones call, if the source is on GitHub]",
)
@click.option(
    "--with",
    "assignments",
    multiple=True,
    metavar="KEY=VALUE",
    help="Set runner, python, lfs, submodules, max-parallel or retention-days in both workflows.",
)
@click.option("--check", is_flag=True, help="Write nothing; exit 1 if a workflow differs.")
@click.option("--force", is_flag=True, help="Replace workflows that have been edited.")
@click.option(
    "--extend-noxfile/--no-extend-noxfile",
    default=None,
    help="Add the sessions to your own noxfile.  [default: ask on a terminal, else no]",
)
def init(extend_noxfile: bool | None, **given: Any) -> int:
    """Find the harnesses, and write the catalog, the noxfile and the workflows."""

    def may_edit_noxfile() -> bool:
        if extend_noxfile is None and sys.stdin.isatty() and sys.stdout.isatty():
            return click.confirm("noxfile.py is yours. Add fuzzgate's sessions to it?", True)
        return bool(extend_noxfile)

    request = Request(**given)
    if request.check and request.force:
        raise UsageError("--check writes nothing, so it cannot go with --force. Give one of them.")
    root = Checkout.around(Path.cwd()).root
    settings = settings_for(root, request)
    if request.check:
        found = list(differences(root, settings))
        say("\n\n".join(found) or "The workflows are as this fuzzgate writes them.")
        return Exit.FINDING if found else Exit.PASS
    actions = set()
    for step in adopt(root, settings, force=request.force, may_edit_noxfile=may_edit_noxfile):
        say(f"{step.kind:<8} {step.text}")
        actions.add(step.kind)
    if "wrote" in actions:
        say(_NEXT.format(check=required_check(root)))
    return Exit.PASS
