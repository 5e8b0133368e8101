"""fuzzgate's nox sessions. A noxfile needs two lines:

import fuzzgate.sessions
fuzzgate.sessions.register()
"""

import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import nox

from fuzzgate import cli
from fuzzgate.adopt.pinned_program import pinned_program
from fuzzgate.adopt.pins import noxfile_source
from fuzzgate.model.errors import FuzzgateError
from fuzzgate.store.catalog import load_catalog
from fuzzgate.system.checkout import Checkout
from fuzzgate.system.supervisor import supervised

__all__ = ["register"]

_COMMANDS = (
    "matrix",
    "check",
    "replay",
    "smoke",
    "deep",
    "campaign",
    "coverage",
    "repro",
    "bisect",
    "quarantine",
    "report",
    "bot",
)


def register(*, default: bool = True) -> None:
    """Add `fuzz_smoke`, its relatives, and `fuzz_target(LEG)` for each leg of the catalog.

    `default` says whether a bare `nox` runs `fuzz_smoke`.
    """
    for command in _COMMANDS:
        _register(
            f"fuzz_{command}", command, cli.COMMANDS[command][1], default and command == "smoke"
        )
    _register_legs()


def _register(name: str, command: str, summary: str, default: bool = False) -> None:
    def session(session: nox.Session) -> None:
        _run([command, *session.posargs])

    session.__doc__ = summary
    nox.session(name=name, venv_backend="none", default=default)(session)


def _register_legs() -> None:
    try:
        catalog = load_catalog(Checkout.around(Path.cwd()).root, check_paths=False)
    except FuzzgateError as error:
        # nox passes a session with no parameters, and would not say why a leg is unknown.
        print(f"fuzzgate: {error}", file=sys.stderr)
        summary = "The gate for one leg. The catalog cannot be read, so there are none."
        _register("fuzz_target", "smoke", summary)
        return

    @nox.session(venv_backend="none", default=False)
    @nox.parametrize("leg", [nox.param(leg.name, id=leg.name) for leg in catalog.legs])
    def fuzz_target(session: nox.Session, leg: str) -> None:
        """The gate for one leg: what a matrix job runs."""
        _run(["smoke", leg, *session.posargs])


def _run(arguments: Sequence[str]) -> None:
    # nox turns on debug logging, at which our libraries print whole requests.
    logging.disable(logging.DEBUG)
    os.environ.setdefault("FUZZGATE_NOX", "nox")
    if noxfile_source(Path.cwd()):
        # Such a noxfile installs fuzzgate by itself, so a report's commands can start from nothing.
        os.environ.setdefault("FUZZGATE_NOX_ANYWHERE", "pipx run nox")
    # A failed session exits 1 whatever the cause; only `SystemExit` keeps the code.
    if code := supervised(lambda: _command(arguments)):
        raise SystemExit(code)


def _command(arguments: Sequence[str]) -> int:
    if program := pinned_program(Path.cwd()):
        os.execv(program, [str(program), *arguments])
    return cli.run(arguments)
