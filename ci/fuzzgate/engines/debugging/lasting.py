"""Frees a command from the run's scratch folder, so that it still works after the run."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

from fuzzgate.engines.sanitizers import for_reader
from fuzzgate.engines.workspace import Builder
from fuzzgate.system import process


def lasting(command: process.Command, builder: Builder, folder: Path) -> process.Command:
    """With a copy in `folder` of each library or folder that it takes from the scratch folder."""
    scratch = builder.workspace.scratch
    in_scratch = rf"{re.escape(str(scratch))}/[^\s:]+"

    def copy(found: re.Match[str]) -> Path:
        original = Path(found[0])
        kept = folder / "lib" / original.name
        kept.parent.mkdir(exist_ok=True)
        if original.is_dir():
            shutil.copytree(original, kept, dirs_exist_ok=True)
        else:
            kept.unlink(missing_ok=True)
            shutil.copy(original, kept, follow_symlinks=False)
        return kept

    argv = [re.sub(in_scratch, lambda found: str(copy(found)), str(w)) for w in command.argv]
    env = for_reader(command.env, builder.leg.sanitizer, builder.leg.target.env)
    if env.get("TMPDIR") == str(scratch):
        env["TMPDIR"] = str(folder)
    # The loader splits this list at spaces, which its search path may hold.
    preload, count = re.subn(in_scratch, lambda found: copy(found).name, env.get("LD_PRELOAD", ""))
    if count:
        searched = filter(None, [str(folder / "lib"), env.get("LD_LIBRARY_PATH")])
        env |= {"LD_PRELOAD": preload, "LD_LIBRARY_PATH": ":".join(searched)}
    return replace(command, argv=argv, env=env)
