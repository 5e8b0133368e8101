"""Installs what legs need on a GitHub-hosted runner: their engines' defaults, then `setup`."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import requires
from pathlib import Path

from fuzzgate.engines.builds import engine_of
from fuzzgate.model.catalog import Leg
from fuzzgate.model.errors import ToolError
from fuzzgate.model.producer import Producer
from fuzzgate.system import process


def install_toolchains(root: Path, legs: Sequence[Leg], producers: Iterable[Producer]) -> None:
    scripts = [*_scripts(root, legs), *_grammar_script(root, legs, producers)]
    for what, script, folder in dict.fromkeys(scripts):
        # Unlike a build, these may add to the job's PATH and variables for the later steps.
        done = subprocess.run(
            process.shell(script), cwd=folder, env=_environment(), stdin=subprocess.DEVNULL
        )
        if done.returncode:
            raise ToolError(f"{what} exited with code {done.returncode}. Its output is above.")


def _scripts(root: Path, legs: Sequence[Leg]) -> Iterator[tuple[str, str, Path]]:
    toolchains = [engine_of(leg).toolchain(leg.target) for leg in legs]
    packages = dict.fromkeys(name for toolchain in toolchains for name in toolchain.debian_packages)
    if shutil.which("dpkg-query") and (missing := [p for p in packages if not _is_installed(p)]):
        apt = f"{'sudo ' if os.geteuid() else ''}env DEBIAN_FRONTEND=noninteractive apt-get -qq"
        install = f"install -y --no-install-recommends {shlex.join(missing)}"
        yield "apt-get", f"{apt} update\n{apt} {install}", root
    for toolchain in toolchains:
        if toolchain.script:
            yield "the engine's installer", toolchain.script, root
    for target in (leg.target for leg in legs):
        if target.setup:
            folder = root / target.dir
            yield "the `setup` script", target.setup, folder if folder.is_dir() else root


def _grammar_script(
    root: Path, legs: Sequence[Leg], producers: Iterable[Producer]
) -> Iterator[tuple[str, str, Path]]:
    if any(p.grammar and p.serves(leg.target_name) for p in producers for leg in legs):
        needs = (requirement.partition(";") for requirement in requires("fuzzgate") or [])
        extra = [name for name, _, marker in needs if "grammar" in marker]
        yield "pip", shlex.join([sys.executable, "-m", "pip", "install", "-q", *extra]), root


def _is_installed(package: str) -> bool:
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}", package]
    return subprocess.run(query, capture_output=True).stdout == b"installed"


def _environment() -> dict[str, str]:
    """The runner applies GITHUB_PATH only between steps, but one script may need the last one's."""
    file = Path(os.environ.get("GITHUB_PATH", os.devnull))
    added = file.read_text().splitlines()[::-1]
    return os.environ | {"PATH": os.pathsep.join([*added, *os.get_exec_path()])}
