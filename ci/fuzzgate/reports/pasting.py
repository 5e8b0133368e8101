"""A command as text to paste into a shell."""

import os
import shlex

from fuzzgate.system.process import Command


def pasteable(command: Command) -> str:
    """It inherits the shell's variables as we did, and so shows the value of none of them."""
    inherited = os.environ
    removed = [f"-u {shlex.quote(name)}" for name in inherited if name not in command.env]
    added = [
        f"{shlex.quote(name)}={shlex.quote(value)}"
        for name, value in command.env.items()
        if inherited.get(name) != value and name != "PWD"
    ]
    redirect = f" < {shlex.quote(str(command.stdin))}" if command.stdin else ""
    start = f"cd {shlex.quote(str(command.cwd))} &&"
    if removed or added:
        start = " ".join([start, "env", *removed])
    return "({})".format(" \\\n  ".join([start, *added, f"{command}{redirect}"]))
