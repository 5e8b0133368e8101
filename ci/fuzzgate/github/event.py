"""The commit that a workflow run's change is compared with."""

import json
import os
import re
from pathlib import Path
from typing import Any

from fuzzgate.github.remote import Remote
from fuzzgate.model.errors import ToolError
from fuzzgate.reports.terminal import say
from fuzzgate.system import git


def base_of_event(root: Path) -> str:
    """Nothing for a branch's first push, or for a run by hand."""
    file = os.environ.get("GITHUB_EVENT_PATH")
    event: dict[str, Any] = json.loads(Path(file).read_bytes()) if file else {}
    if pull := event.get("pull_request"):
        # The event's own base may be older than the commit that GitHub merged the change into.
        # A shallow clone hides a commit's parents from all but `cat-file`.
        header = git.ask(root, "cat-file", "commit", "HEAD").partition("\n\n")[0]
        parents = re.findall(r"(?m)^parent (\w+)$", header)
        base = parents[0] if parents[1:] else pull.get("base", {}).get("sha")
    else:
        base = event.get("merge_group", {}).get("base_sha") or event.get("before")
    return base if re.fullmatch(r"(?!0+$)[0-9a-f]{40,64}", base or "") else ""


def fetch(root: Path, commit: str) -> bool:
    """Also the commits of submodules that it pins, which a shallow checkout lacks."""
    if not git.commit_of(root, commit):
        try:
            Remote.of_job(root).fetch_alone(commit)
        except ToolError as error:
            say(str(error), err=True)
            return False
    listing = (
        git.ask(root, "ls-tree", "-r", "-z", commit) if (root / ".gitmodules").exists() else ""
    )
    pins = re.findall(r"(?:^|\0)160000 commit (\w+)\t([^\0]+)", listing)
    return all(fetch(root / path, pin) for pin, path in pins if (root / path / ".git").exists())
