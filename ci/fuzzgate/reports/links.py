"""Markdown links into a repository on GitHub."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import quote

from fuzzgate.model.failure import Location
from fuzzgate.reports.text import code

_COMMIT = re.compile("[0-9a-f]{7,64}")


@dataclass(frozen=True)
class Links:
    """Made of what GitHub and git say. No address is taken from the report."""

    repository: str = ""
    """The repository's page. Without it, a place is named and not linked."""
    prefix: str = ""
    """From the top of the repository to the folder that has the catalog."""
    run: str = ""
    pull: str = ""


def place_link(links: Links, commit: str, place: Location) -> str:
    name, path = code(str(place), 200), quote(links.prefix + place.file, errors="replace")
    is_inside = place.own and not {"..", "/"} & set(PurePosixPath(place.file).parts)
    if not (links.repository and _COMMIT.fullmatch(commit) and is_inside) or len(path) > 500:
        return name
    line = f"#L{place.line}" if 0 < place.line < 10**9 else ""
    return f"[{name}]({links.repository}/blob/{commit}/{path}{line})"


def commit_link(links: Links, commit: str) -> str:
    if not (links.repository and _COMMIT.fullmatch(commit)):
        return code(commit[:12] if _COMMIT.fullmatch(commit) else commit or "unknown", 80)
    return f"[`{commit[:12]}`]({links.repository}/commit/{commit})"
