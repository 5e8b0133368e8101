"""Follows the workflows' pin where the noxfile's lags behind, as after Dependabot's bump."""

import subprocess
import sys
import venv
from pathlib import Path

from fuzzgate.adopt import pins
from fuzzgate.model.errors import Exit
from fuzzgate.system.files import sha256


def pinned_program(root: Path) -> Path | None:
    """The fuzzgate of the workflows, installed beside the other one that nox has installed.

    Nothing if they are the same, or if somebody chose this environment in place of nox.
    """
    if (own := Path(sys.prefix)).name != "_nox_script_mode":
        return None
    wanted, noxfiles = pins.recorded_source(root), pins.noxfile_source(root)
    if wanted is None or noxfiles is None or wanted.is_same(noxfiles):
        return None
    print(
        f"fuzzgate: using {wanted.text}, as the workflows do. "
        "`fuzzgate init` moves the noxfile's pin there.",
        file=sys.stderr,
    )
    folder = own.with_name(f"_fuzzgate-{sha256(wanted.text.encode())[:12]}")
    if not (program := folder / "bin/fuzzgate").exists():
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        pip = [str(folder / "bin/pip"), "install", "--quiet", "--disable-pip-version-check"]
        if subprocess.call([*pip, wanted.text], stdout=sys.stderr):
            sys.exit(Exit.UNPROVEN)
    return program
