"""Checks another commit out in a folder of our own, and writes nothing to the user's `.git`."""

import re
import shutil
from pathlib import Path

from fuzzgate.model.errors import ToolError
from fuzzgate.system.files import write_atomic
from fuzzgate.system.git import commit_of, git
from fuzzgate.system.worktree import top_of

_WHOLE = ("core.sparseCheckout", "core.splitIndex", "core.fsmonitor", "submodule.recurse")


def export(root: Path, commit: str, folder: Path) -> Path:
    """Give the place in `folder` that matches `root`. Submodules come too.

    In a folder that holds another commit, only the files that differ are written.
    """
    is_reused = (folder / ".git").is_dir()
    top = top_of(root)
    _borrow_history(top, commit, folder)
    # The user's repository does the work, since it knows its filters and its missing objects.
    settings = (word for name in _WHOLE for word in ("-c", f"{name}=false"))
    env = {"GIT_INDEX_FILE": str(folder / ".git/index")}
    git(top, *settings, f"--work-tree={folder}", "read-tree", "-u", "--reset", commit, env=env)
    if is_reused:
        git(folder, "clean", "-ffdxq")
    listing = git(folder, "ls-files", "--stage", "-z")
    for pinned, path in re.findall(r"(?:^|\0)160000 (\w+) \d\t([^\0]+)", listing):
        if not (top / path / ".git").exists():
            continue
        if not commit_of(top / path, pinned):
            raise ToolError(
                f"the submodule {path} is shallow or stale, and lacks commit {pinned[:12]}. "
                f"Fetch it: git -C {path} fetch --depth=1 origin {pinned}"
            )
        export(top / path, pinned, folder / path)
    return folder / git(root, "rev-parse", "--show-prefix").rstrip("\n")


def _borrow_history(top: Path, commit: str, folder: Path) -> None:
    """Make `folder` a repository, for builds that ask git for their version."""
    places = ("--git-path", "objects", "--git-path", "shallow", "--show-object-format")
    objects, shallow, hashing = git(top, "rev-parse", *places).splitlines()
    git(top, "init", "--quiet", "--template=", f"--object-format={hashing}", folder)
    write_atomic(folder / ".git/objects/info/alternates", f"{top / objects}\n")
    if (top / shallow).exists():
        shutil.copyfile(top / shallow, folder / ".git/shallow")
    tags = git(top, "for-each-ref", "--format=update %(refname) %(objectname)", "refs/tags")
    updates = f"{tags}option no-deref\nupdate HEAD {commit}\n"
    git(folder, "update-ref", "--stdin", stdin=updates.encode(errors="surrogateescape"))
