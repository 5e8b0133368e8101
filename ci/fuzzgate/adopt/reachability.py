"""Whether a hosted runner, which has no login for another repository, can get a source."""

import ipaddress
import os
import re
import subprocess
from contextlib import suppress
from urllib.parse import urlsplit

from fuzzgate.adopt.source import Source

_ASK_SECONDS = 10


def why_unreachable(source: Source) -> str:
    """Nothing if it can, or if that cannot be told from here."""
    url = urlsplit(source.text.removeprefix("git+"))
    if source.is_local:
        return "it is on this machine"
    if source.is_unpushed:
        return "that commit has not been pushed"
    if url.scheme == "ssh":
        return "they have no SSH key"
    repository = url._replace(path=url.path.partition("@")[0], fragment="").geturl()
    if source.text.startswith("git+") and _wants_login(repository):
        return "it is private or does not exist, and they have no login for it"
    return "its host is on a private network" if _is_private(url.hostname or "") else ""


def _wants_login(repository: str) -> bool:
    """Ask as a stranger: with none of the user's helpers, headers, rewritten URLs or .netrc."""
    nothing = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM")
    env = os.environ | dict.fromkeys(nothing, os.devnull)
    env |= {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "GIT_CONFIG_COUNT": "0", "LC_ALL": "C"}
    with suppress(OSError, subprocess.TimeoutExpired):
        question = ["git", "ls-remote", repository, "HEAD"]
        answer = subprocess.run(
            question, cwd="/", env=env, capture_output=True, timeout=_ASK_SECONDS
        )
        return bool(re.search(rb"could not read Username|repository '.*' not found", answer.stderr))
    return False


def _is_private(host: str) -> bool:
    with suppress(ValueError):
        return not ipaddress.ip_address(host).is_global
    return bool(re.fullmatch(r"[^.]+|.*\.(?:localhost|local|internal|lan)", host))
