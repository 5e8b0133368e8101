"""Installs what legs need on a GitHub-hosted runner: their engines' defaults, then `setup`."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from importlib.metadata import requires
from pathlib import Path

from fuzzgate.engines.builds import engine_of
from fuzzgate.github import image
from fuzzgate.model.catalog import Leg
from fuzzgate.model.errors import ToolError
from fuzzgate.model.producer import Producer
from fuzzgate.system import process
from fuzzgate.system.files import sha256


def install_toolchains(root: Path, legs: Sequence[Leg], producers: Iterable[Producer]) -> None:
    toolchains = [engine_of(leg).toolchain(leg.target) for leg in legs]
    wanted = dict.fromkeys(name for toolchain in toolchains for name in toolchain.debian_packages)
    _run(_apt_script(root, wanted))
    # After apt, whose versioned packages have no plain names either.
    if "llvm" in wanted and (file := os.getenv("GITHUB_PATH")):
        with Path(file).open("a", encoding="utf-8") as path:
            print(image.link_llvm(), file=path)
    _run([*_scripts(root, legs), *_grammar_script(root, legs, producers)])


def _run(scripts: Iterable[tuple[str, str, Path]]) -> None:
    for what, script, folder in dict.fromkeys(scripts):
        # Unlike a build, these may add to the job's PATH and variables for the later steps.
        done = subprocess.run(
            process.shell(script), cwd=folder, env=_environment(), stdin=subprocess.DEVNULL
        )
        if done.returncode:
            raise ToolError(f"{what} exited with code {done.returncode}. Its output is above.")


def tool_cache(legs: Sequence[Leg]) -> tuple[list[str], str]:
    """The paths of the engines' own caches, and their key. A new entry each week bounds them."""
    paths = sorted({path for leg in legs for path in engine_of(leg).toolchain(leg.target).caches})
    return paths, f"{_digest(paths)}-{datetime.now(UTC):%G-%V}"


def compilers_key(root: Path, legs: Sequence[Leg]) -> str:
    """Differs wherever a cached build may not be used: by image, Python and compiler."""
    questions = {
        (engine_of(leg).toolchain(leg.target).version_script, _folder(root, leg)) for leg in legs
    }
    # "Not found" is an answer too, and the build will say what is missing.
    answers = (
        process.run(process.Command(["sh", "-c", script], folder, _environment()), timeout=600).log
        for script, folder in questions
    )
    # Not what a version manager says while it downloads the compiler.
    versions = {line for answer in answers for line in re.findall(r".*\d\.\d+\.\d.*", answer)}
    return _digest([sys.version, *sorted(v for v in versions if "download" not in v)])


def _digest(parts: Iterable[str]) -> str:
    image = [os.environ.get(name, "") for name in ("ImageOS", "ImageVersion", "RUNNER_ARCH")]
    return sha256(repr([*image, *parts]).encode())[:12]


def _apt_script(root: Path, wanted: Iterable[str]) -> Iterator[tuple[str, str, Path]]:
    if shutil.which("dpkg-query") and (missing := image.lacking(wanted)):
        apt = f"{'sudo ' if os.geteuid() else ''}env DEBIAN_FRONTEND=noninteractive apt-get -qq"
        install = f"install -y --no-install-recommends {shlex.join(missing)}"
        # `update` fails if any one source does, and the install may not need that one.
        yield "apt-get", f"{apt} update || true\n{apt} -o Acquire::Retries=3 {install}", root


def _scripts(root: Path, legs: Sequence[Leg]) -> Iterator[tuple[str, str, Path]]:
    for leg in legs:
        if script := engine_of(leg).toolchain(leg.target).script:
            yield "the engine's installer", script, root
    for leg in legs:
        if leg.target.setup:
            yield "the `setup` script", leg.target.setup, _folder(root, leg)


def _folder(root: Path, leg: Leg) -> Path:
    return folder if (folder := root / leg.target.dir).is_dir() else root


def _grammar_script(
    root: Path, legs: Sequence[Leg], producers: Iterable[Producer]
) -> Iterator[tuple[str, str, Path]]:
    if any(p.grammar and p.serves(leg.target_name) for p in producers for leg in legs):
        needs = (requirement.partition(";") for requirement in requires("fuzzgate") or [])
        extra = [name for name, _, marker in needs if "grammar" in marker]
        yield "pip", shlex.join([sys.executable, "-m", "pip", "install", "-q", *extra]), root


def _environment() -> dict[str, str]:
    """The runner applies GITHUB_PATH only between steps, but one script may need the last one's."""
    file = Path(os.environ.get("GITHUB_PATH", os.devnull))
    added = file.read_text().splitlines()[::-1]
    return os.environ | {"PATH": os.pathsep.join([*added, *os.get_exec_path()])}
