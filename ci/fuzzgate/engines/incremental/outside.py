"""What a build depends on beside the checkout: variables, tools, and files elsewhere."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from fuzzgate.system.files import sha256

# These differ between two commands of one person, and no compiler reads them.
_OF_THE_SESSION = re.compile(
    r"_|OLDPWD|SHLVL|COLUMNS|LINES|WINDOWID|STY|DISPLAY|(TERM|TMUX|SSH_|XDG_SESSION_|DBUS_).*"
    r"|GITHUB_ACTION.*|FUZZGATE_(NOX|LEGS|JOB|GROUP)|NOX_CURRENT_SESSION|PYTEST_CURRENT_TEST"
)
_NAMES_FILES = re.compile(r".*(FLAGS|PATH|LIBS)|CC|CXX|LIB_FUZZING_ENGINE")
_PATH = re.compile(r"(?:(?<![\w$})./*-])|(?<=-[IL]))(?:/|\.\./|\.git/)[\w.+@/-]+")
_QUOTED_PATH = re.compile(r"""["'](/[^"'$\n]+)["']""")
_INSTALLED = ("/var/lib/dpkg/status", "/var/lib/rpm", "/var/lib/pacman/local", "/usr/local/lib")
_NOT_INPUTS = re.compile(r"/(dev|proc|sys)(/.*)?|/(tmp|usr)?|//.*")


def environment_digest(env: Mapping[str, str]) -> str:
    kept = sorted(pair for pair in env.items() if not _OF_THE_SESSION.fullmatch(pair[0]))
    return sha256(ascii(kept).encode())


def tools(env: Mapping[str, str], own: Iterable[str], cwd: Path) -> Iterator[Path]:
    """The system's packages, and what the variables point to. `own` are the target's variables."""
    yield from map(Path, _INSTALLED)
    for name in {*own, *filter(_NAMES_FILES.fullmatch, env)}:
        yield from paths_named(env[name], cwd)
        yield from (Path(part) for part in env[name].split(os.pathsep) if part.startswith("/"))


def paths_named(text: str, cwd: Path) -> Iterator[Path]:
    """The words of a script that may lead out of the checkout."""
    plain = re.sub(r"""\$(SRC|\{SRC\})"?/""", " ", text)
    for word in {*_PATH.findall(plain), *_QUOTED_PATH.findall(plain)}:
        yield Path(os.path.normpath(cwd / word))


def is_input(path: Path) -> bool:
    return not _NOT_INPUTS.fullmatch(str(path)) and os.path.exists(path)  # noqa: PTH110
