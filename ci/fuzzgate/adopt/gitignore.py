"""Has git ignore what runs leave behind, and nothing that must be committed."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path, PurePosixPath

from fuzzgate.adopt.actions import Action
from fuzzgate.adopt.pins import text_at
from fuzzgate.model.report import Report
from fuzzgate.system import git
from fuzzgate.system.checkout import CATALOG, STATE
from fuzzgate.system.files import write_atomic

GITIGNORE = ".gitignore"

_LEFT_BEHIND = (f"{STATE}/", "fuzz-out/", ".nox/")
# Stands for the records and the inputs that a folder will hold.
_SAMPLE = "sample.yml"


def ignore_leftovers(root: Path) -> Action:
    present = text_at(root / GITIGNORE)
    listed = {line.strip().strip("/") for line in (present or "").split("\n")}
    if not (missing := [entry for entry in _LEFT_BEHIND if entry.strip("/") not in listed]):
        return Action("kept", GITIGNORE)
    _append(root / GITIGNORE, missing)
    return Action("wrote" if present is None else "updated", GITIGNORE)


def make_committable(root: Path, paths: Sequence[str]) -> Iterator[Action]:
    """Add exceptions for these files, and for all in those that end in `/`. The rest stays."""
    samples = {path: path + _SAMPLE * path.endswith("/") for path in paths}
    hidden = [path for path, sample in samples.items() if _ignorer(root, sample)]
    edited = [file for path in hidden for file in _except(root, path, samples[path])]
    if hidden:
        files = " and ".join(dict.fromkeys(edited))
        yield Action("note", f"git ignored {', '.join(hidden)}. An exception is now in {files}.")


def with_catalog_warning(report: Report, root: Path) -> Report:
    if not (ignorer := _ignorer(root, CATALOG)):
        return report
    warning = (
        f"{CATALOG} is not committed, and {ignorer} ignores it, so the workflows will not see it. "
        "Run `fuzzgate init`, which adds an exception."
    )
    return report.model_copy(update={"notices": [*report.notices, warning]})


def _except(root: Path, path: str, sample: str) -> Iterator[str]:
    """Git does not look inside an ignored folder, so each one on the way needs its exception."""
    with ExitStack() as made:
        for place in [*reversed(PurePosixPath(sample).parents[:-1]), PurePosixPath(sample)]:
            is_folder = str(place) != sample
            if is_folder and not (root / place).exists():
                # Only a folder that exists matches a pattern that ends in `/`.
                (root / place).mkdir()
                made.callback((root / place).rmdir)
            # A folder with a tracked file in it counts as tracked.
            if not (ignorer := _ignorer(root, str(place), "--no-index")):
                continue
            file = _own_file(root, ignorer)
            entry = "/" + re.sub(r"[][*?\\]", r"\\\g<0>", str(place.relative_to(Path(file).parent)))
            if not is_folder:
                lines = [f"!{entry.removesuffix(_SAMPLE)}**" if path != sample else f"!{entry}"]
            else:
                lines = [f"!{entry}/", *([f"{entry}/*"] if f"{place}/" != path else [])]
            _append(root / file, lines)
            yield file


def _own_file(root: Path, ignorer: str) -> str:
    """The root's file outranks those above it, and those that are this clone's or this user's."""
    inside = ignorer.removeprefix(prefix := git.ask(root, "rev-parse", "--show-prefix"))
    is_ours = ignorer.startswith(prefix) and not Path(ignorer).is_absolute()
    return inside if is_ours and Path(inside).name == GITIGNORE else GITIGNORE


def _ignorer(root: Path, path: str, *options: str) -> str:
    """The file whose pattern makes git ignore this path. What is tracked is never ignored."""
    arguments = ("check-ignore", "--verbose", "-z", "--stdin", *options)
    # 128 is for a folder that is no repository, and a path beyond a link.
    answer = git.git(root, *arguments, stdin=bytes(Path(path)), succeeds=(0, 1, 128))
    file, _, pattern, *_ = [*answer.split("\0"), "", ""]
    return "" if pattern.startswith("!") else file


def _append(file: Path, lines: Sequence[str]) -> None:
    before = file.read_bytes() if file.exists() else b""
    end = b"\r\n" if b"\r\n" in before else b"\n"
    kept = [before.removesuffix(end)] if before else []
    write_atomic(file, end.join([*kept, *(line.encode() for line in lines)]) + end)
