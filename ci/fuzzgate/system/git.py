"""Questions to git. A call that fails raises, and is never taken for an answer."""

import os
import re
import subprocess
from collections.abc import Container, Mapping
from contextlib import suppress
from datetime import date
from pathlib import Path

from fuzzgate.model.errors import ToolError
from fuzzgate.system import disk
from fuzzgate.system.files import walk_files

# Set inside a git hook, where they would point every command at the user's own index.
_REPOSITORY_VARIABLES = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}
_NOT_SOURCE = {".git", ".fuzzgate", ".nox", ".venv", "fuzz-out", "node_modules", "__pycache__"}


def git(
    root: Path,
    *arguments: str | Path,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    succeeds: Container[int] = (0,),
) -> str:
    """Git's standard output. Raises `ToolError` with git's own message."""
    inherited = {k: v for k, v in os.environ.items() if k not in _REPOSITORY_VARIABLES}
    try:
        done = subprocess.run(
            ["git", "-c", f"core.hooksPath={os.devnull}", *arguments],
            cwd=root,
            env={**inherited, "GIT_OPTIONAL_LOCKS": "0", **(env or {})},
            input=stdin,
            capture_output=True,
            start_new_session=True,
        )
    except OSError as error:
        raise ToolError(f"cannot run git: {error.strerror}") from error
    if done.returncode not in succeeds:
        disk.require_writable(root.absolute())
        said = re.sub(r"(?m)^(?:fatal|error): ", "", done.stderr.decode(errors="replace"))
        raise ToolError(f"git says: {' '.join(said.split()) or f'exit code {done.returncode}'}")
    return os.fsdecode(done.stdout)


def ask(root: Path, *arguments: str | Path) -> str:
    """Git's short answer. Nothing if that is "no", or if `root` is in no repository."""
    if not any((folder / ".git").exists() for folder in (root, *root.absolute().parents)):
        return ""
    return git(root, *arguments, succeeds=(0, 1)).strip()


def problem(root: Path) -> str:
    """Why git cannot read the repository, such as that another user owns it."""
    try:
        ask(root, "rev-parse", "--git-dir")
    except ToolError as error:
        return str(error)
    return ""


def commit_of(root: Path, ref: str = "HEAD") -> str:
    return ask(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")


def how_to_fetch(ref: str) -> str:
    """The command after which a shallow clone has the commit under this name."""
    if re.search(r"[~^]", ref):
        return "git fetch --unshallow"
    if re.fullmatch(r"[0-9a-f]{40,64}", ref):
        return f"git fetch --depth=1 origin {ref}"
    branch = ref.removeprefix("origin/")
    return f"git fetch --depth=1 origin {branch}:{ref if branch == ref else f'refs/remotes/{ref}'}"


def tracked_files(root: Path) -> list[str]:
    """Below `root`, submodules included."""
    return git(root, "ls-files", "-z", "--recurse-submodules").split("\0")[:-1]


def source_files(root: Path) -> list[str]:
    """The files below `root` that git tracks or would track, submodules included."""
    listed = ""
    # Where git cannot say, the folder itself can.
    with suppress(ToolError):
        listed = ask(root, "ls-files", "-z", "--cached", "--recurse-submodules")
        listed += ask(root, "ls-files", "-z", "--others", "--exclude-standard")
    names = listed.split("\0") if listed else (str(p.relative_to(root)) for p in walk_files(root))
    return sorted({name for name in names if name and _NOT_SOURCE.isdisjoint(name.split("/"))})


def day_written(root: Path, file: str, text: str) -> date | None:
    """When a commit last added `text` to the file. A shallow clone would say "today"."""
    if problem(root) or not commit_of(root):
        return None
    if ask(root, "rev-parse", "--is-shallow-repository") != "false":
        return None
    day = ask(root, "log", "-1", "--no-show-signature", "--format=%cs", f"-S{text}", "--", file)
    return date.fromisoformat(day) if day else None
