"""The `campaign` command."""

import math
import time
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from fuzzgate.cli import options
from fuzzgate.cli.project import Project
from fuzzgate.cli.running import reported
from fuzzgate.model.campaign import FULL_MINIMA, Amounts, Checkpoint
from fuzzgate.model.errors import Exit, UsageError
from fuzzgate.model.report import Report
from fuzzgate.reports.folder import OutFolder
from fuzzgate.runs.campaign import run as campaign_run
from fuzzgate.runs.context import Options, Run
from fuzzgate.store.campaign import CHECKPOINT, CampaignFolder
from fuzzgate.system.files import make_ignored_folder

_AMOUNT = click.IntRange(1, 2**53)


@click.command()
@options.targets
@click.option("--seconds", type=_AMOUNT, metavar="N", help="Least fuzzing.  [default: 1800]")
@click.option("--checked", type=_AMOUNT, metavar="N", help="Least inputs.  [default: 100000]")
@click.option("--seeds", type=_AMOUNT, metavar="N", help="Least distinct seeds.  [default: 20]")
@click.option("--session-seconds", type=_AMOUNT, metavar="N", help="Pause after this long.")
@click.option(
    "--resume",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Verify the campaign in this folder, and go on with it.",
)
@options.seed
@options.out
@options.jobs
@options.verbose
def campaign(
    names: tuple[str, ...], session_seconds: int | None, resume: Path | None, **given: Any
) -> int:
    """Fuzz in batches until each target reaches its minima, with evidence."""

    deadline = time.monotonic() + (session_seconds or math.inf)
    asked = {name: value for name in FULL_MINIMA if (value := given.pop(name))}
    out = resume or given["out"]
    # A pass in the folder of a campaign that resumes is that campaign's own.
    with OutFolder(out).claimed(keeps_pass=bool(resume)):
        project = Project(check_paths=True)
        store = CampaignFolder(out, project.disclosure.working_folder(project.checkout, out))
        if resume and not store.exists():
            raise UsageError(
                f"there is no {CHECKPOINT} in {resume}. Name the campaign's --out folder, "
                "and set the key if disclosure is private."
            )
        make_ignored_folder(store.folder)
        checkpoint = store.verified() if resume else None
        if checkpoint:
            _require_same_terms(checkpoint, names, asked, given, out)
        else:
            store.require_free()

        def prepare(run: Run) -> None:
            nonlocal checkpoint
            if checkpoint:
                campaign_run.require_unchanged(run, store, checkpoint)
            else:
                checkpoint = campaign_run.begin(run, store, Amounts(**FULL_MINIMA | asked))

        def act(run: Run) -> Report:
            if checkpoint is None:
                return campaign_run.report_broken_build(run)
            return campaign_run.CampaignRun(run, store, checkpoint, deadline).execute()

        given["out"] = out
        settings = Options(**given)
        report = reported(
            "campaign", checkpoint.legs if checkpoint else names, settings, act, prepare
        )
    return Exit.PAUSED if report.is_paused else report.verdict.exit_code


def _require_same_terms(
    checkpoint: Checkpoint,
    names: tuple[str, ...],
    asked: dict[str, int],
    given: dict[str, Any],
    folder: Path,
) -> None:
    """A workflow may repeat its first command line with `--resume`, but not change it."""
    legs = [*checkpoint.legs, *checkpoint.left_out]
    strangers = [n for n in names if not any(f"{leg}-".startswith(f"{n}-") for leg in legs)]
    has_out = click.get_current_context().get_parameter_source("out") is not ParameterSource.DEFAULT
    differing = {
        **{f"--{name}": value != getattr(checkpoint.minima, name) for name, value in asked.items()},
        "--seed": given["seed"] not in (None, checkpoint.seed),
        "--out": has_out and given["out"].resolve() != folder.resolve(),
        "the targets": bool(strangers),
    }
    if changed := [name for name, differs in differing.items() if differs]:
        raise UsageError(f"a campaign resumes on its own terms. Leave out {', '.join(changed)}.")
