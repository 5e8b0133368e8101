"""The commands of private disclosure."""

import os
from pathlib import Path

import click

from fuzzgate.cli.project import Project
from fuzzgate.disclosure.keyring import new_key
from fuzzgate.model.errors import UsageError
from fuzzgate.reports.folder import OutFolder
from fuzzgate.reports.terminal import Terminal, say
from fuzzgate.system.checkout import Checkout

_NEXT = """\
Wrote {file}. Keep it where the maintainers keep secrets: without it, nothing sealed can be read.

1. Add to fuzz/targets.yml, then run `fuzzgate init` and commit:

   disclosure: private
   encrypt_to: {public}
   bot:
     tracker: OWNER/A-PRIVATE-REPOSITORY

2. In Settings > Environments, create `fuzz-private`, and limit it to the default branch.
3. Give it the secrets FUZZGATE_AGE_KEY (the file's content) and FUZZGATE_TRACKER_TOKEN
   (a token that can write the tracker's issues)."""


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def keygen(file: Path) -> None:
    """Make the age key for `disclosure: private`."""

    root = Checkout.around(Path.cwd()).root
    if (root / ".git").exists() and file.resolve().is_relative_to(root):
        raise UsageError(f"{file} could be committed by mistake. Name a file outside {root}.")
    if file.exists():
        raise UsageError(f"{file} exists, and a key is never replaced. Name another file.")
    text, public = new_key()
    with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as key:
        key.write(text)
    say(_NEXT.format(file=file, public=public))


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(True, file_okay=False, path_type=Path))
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="fuzz-clear",
    show_default=True,
    help="Folder for the report in the clear. Git ignores it.",
)
def unseal(folder: Path, out: Path) -> None:
    """Decrypt a private report, with the key in FUZZGATE_AGE_KEY."""

    clear = OutFolder(out)
    with clear.claimed(keeps_pass=out.resolve().is_relative_to(folder.resolve())):
        report = Project().disclosure.unseal_report(OutFolder(folder), clear)
    Terminal().verdict(report, out, clear.evidence)
