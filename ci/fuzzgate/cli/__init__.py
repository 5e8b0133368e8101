"""The command line: parse, call one function, map errors to exit codes.

A command's module is loaded only when it runs, so that `--help` and `matrix` answer at once.
"""

import errno
import gc
import sys
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from typing import NoReturn

import click

from fuzzgate import __version__
from fuzzgate.model.errors import DiskFull, Exit, FuzzgateError, Interrupted, ToolError
from fuzzgate.reports.text import for_terminal, telling_lines
from fuzzgate.system import disk, streams
from fuzzgate.system.supervisor import supervised

COMMANDS = {
    "doctor": ("doctor", "Say what is missing, and how to mend it."),
    "matrix": ("matrix", "Print the matrix as JSON, and write it to GITHUB_OUTPUT."),
    "check": ("gate", "Check that each harness still compiles or imports."),
    "replay": ("gate", "Check, then replay seeds and quarantined reproducers."),
    "smoke": ("gate", "The gate: check, replay, fuzz for a minute, triage."),
    "deep": ("gate", "Fuzz for long on all cores, and retest all that is in quarantine."),
    "campaign": (
        "campaign",
        "Fuzz in batches until each target reaches its minima, with evidence.",
    ),
    "triage": ("inputs", "Verify, deduplicate and minimize files, or folders of them."),
    "repro": ("replaying", "Replay one input and show its failure."),
    "bisect": ("bisection", "Name the commit that added a finding."),
    "minimize": ("inputs", "Shrink one input, keeping its bug."),
    "quarantine": (
        "quarantine",
        "Accept a failing target or a finding for now, and lift that again.",
    ),
    "corpus": ("corpus", "Keep the working corpus small, and add inputs to it."),
    "coverage": (
        "coverage",
        "Show which lines the corpus reaches, and the largest functions that it does not.",
    ),
    "report": ("report", "Merge the reports of a matrix into one verdict."),
    "bot": ("bot", "File and close issues, and commit seeds, from a nightly's report."),
    "keygen": ("disclosure", "Make the age key for `disclosure: private`."),
    "unseal": ("disclosure", "Decrypt a private report, with the key in FUZZGATE_AGE_KEY."),
    "init": ("init", "Find the harnesses, and write the catalog, the noxfile and the workflows."),
    "ci": ("steps", ""),
    "comment": ("bot", ""),
    "sarif": ("bot", ""),
    "culprits": ("bot", ""),
}
"""Each command's module, and its line in `--help`. A command without a line is hidden."""

_ANSWERED_ANYWHERE = {"-h", "--help", "--version"}
_ELSEWHERE = "To write elsewhere, set FUZZGATE_STATE for builds, and give --out for reports."
_NEXT_STEPS: dict[int | None, str] = {
    errno.EACCES: _ELSEWHERE,
    errno.EROFS: _ELSEWHERE,
}


class _LazyCommands(Mapping[str, click.Command]):
    def __getitem__(self, name: str) -> click.Command:
        command: click.Command = getattr(import_module(f"{__name__}.{COMMANDS[name][0]}"), name)
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(COMMANDS)

    def __len__(self) -> int:
        return len(COMMANDS)


class _LazyGroup(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        listed = [click.Command(name, help=text) for name, (_, text) in COMMANDS.items() if text]
        click.Group(commands=listed).format_commands(ctx, formatter)


@click.group(
    cls=_LazyGroup,
    commands=_LazyCommands(),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit codes: 0 passed, with proof; 1 a blocking finding; 2 wrong usage or a bad "
    "catalog; 3 could not be shown to pass; 4 a campaign is paused.",
)
@click.version_option(__version__, prog_name="fuzzgate")
def fuzzgate() -> None:
    """Continuous fuzzing for the targets in fuzz/targets.yml."""


def run(arguments: Sequence[str]) -> int:
    with streams.lenient() as losses:
        code = _exit_code_of(arguments)
        if losses and code == Exit.PASS:
            problem = f"standard output could not be written: {losses[0].strerror}"
            return _complain(ToolError(f"{problem}. Send it elsewhere, and run again."))
        return code


def _exit_code_of(arguments: Sequence[str]) -> int:
    try:
        if sys.platform != "linux" and not _ANSWERED_ANYWHERE.issuperset(arguments):
            raise import_module("fuzzgate.adopt.container").refusal(arguments)
        with disk.watching():
            code = fuzzgate.main(list(arguments), "fuzzgate", standalone_mode=False) or Exit.PASS
            if code in (Exit.PASS, Exit.PAUSED) and (full := disk.complaint()):
                raise DiskFull(full)
        return int(code)
    except click.ClickException as error:
        error.show()
        return Exit.USAGE
    except (click.Abort, Interrupted):
        return _complain(ToolError("interrupted"))
    except FuzzgateError as error:
        return _complain(error)
    except OSError as error:
        return _complain(ToolError(f"{error}. {_NEXT_STEPS.get(error.errno, 'Check the path.')}"))
    except Exception:
        # Python's own exit code, 1, would read as a finding.
        sys.excepthook(*sys.exc_info())
        return Exit.UNPROVEN


def _complain(error: FuzzgateError) -> int:

    log = f"{telling_lines(error.log, 40)}\n" if isinstance(error, ToolError) and error.log else ""
    click.echo(for_terminal(f"{log}error: {error}"), err=True)
    return error.exit_code


def main() -> NoReturn:
    # Start-up makes many objects and no garbage: collecting then, or at exit, only costs time.
    gc.set_threshold(100_000)
    sys.exit(supervised(lambda: _last_run(sys.argv[1:])))


def _last_run(arguments: Sequence[str]) -> int:
    code = run(arguments)
    gc.freeze()
    return code
