"""Blame under a new or edited harness: today's is put on the base's sources."""

import shutil
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from fuzzgate.change.scope import is_own_source, own_files
from fuzzgate.model.failure import Diagnosis, Location
from fuzzgate.syntax import language_of
from fuzzgate.system.diff import Diff
from fuzzgate.triage.replay import Replayer
from fuzzgate.triage.values import Witness

_BUILD_FILES = (
    *("CMakeLists.txt", "*.cmake", "meson.build", "meson.options", "meson_options.txt", "*.mk"),
    *("*[Mm]akefile", "Makefile.*", "configure", "configure.ac", "build.sh", "Dockerfile"),
    *("Cargo.toml", "Cargo.lock", "go.mod", "go.sum", "*_test.go", "pom.xml", "*.gradle"),
    *("*.gradle.kts", "pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt"),
)
# ELF, `ar` and class files.
_COMPILED = (b"\x7fELF", b"!<arch>", b"\xca\xfe\xba\xbe")


def harness_file(head: Replayer, witness: Witness) -> str | None:
    """The harness's own source file, unless the failing code shares it."""
    checkout, diagnosis = head.builder.checkout, witness.diagnosis
    source = head.harness().facts.source
    file = (
        checkout.relative(source) if source else next((c.file for c in diagnosis.route[::-1]), None)
    )
    return None if diagnosis.location and file == diagnosis.location.file else file


def is_edited_harness(file: str | None, diff: Diff) -> bool:
    """Not if it may hold product code too, as a program's `main` does."""
    if not (file and file in diff.old_names and (language := language_of(file))):
        return False
    lines = (diff.root / file).read_text(errors="replace").splitlines()
    return not (own_files(diff.root, [file]) and is_own_source(file, language, lines))


def added_place(diagnosis: Diagnosis, harness: str | None, diff: Diff) -> Location | None:
    """The failing line if the change adds it, or else a call of it from a file that it adds.

    Today's harness brings such files along, so the base would seem to have their bugs.
    """
    failing = diagnosis.location if diagnosis.location and diagnosis.location.own else None
    if failing and not diagnosis.dependency:
        is_kept = failing.file not in diff.old_names or not _is_copied(failing.file, None, diff)
        # The base's own copy of an edited file will show whether an edited line was at fault.
        is_edited = is_kept and diff.old_lines(failing.file, failing.line)
        if diff.adds(failing.file, failing.line) and not is_edited:
            return failing
    home = PurePosixPath(harness or "").parent
    has_own_folder = not (failing and PurePosixPath(failing.file).is_relative_to(home))
    for call in diagnosis.route:
        is_harness = call.file == harness or _matches(call.file, "*_test.go")
        is_harness |= has_own_folder and PurePosixPath(call.file).is_relative_to(home)
        if not is_harness and diff.old_names.get(call.file, call.file) is None:
            return call
    return None


def add_todays_harness(root: Path, harness: str | None, diff: Diff) -> None:
    """To the base's files in `root`: the harness, the build files and all that the change adds."""
    for name, old_name in diff.old_names.items():
        today, there = diff.root / name, root / name
        if _is_copied(name, harness, diff) and today.is_file() and not _is_compiled(today):
            there.parent.mkdir(parents=True, exist_ok=True)
            there.unlink(missing_ok=True)
            shutil.copy(today, there, follow_symlinks=False)
        elif old_name and old_name != name:
            there.parent.mkdir(parents=True, exist_ok=True)
            (root / old_name).replace(there)


def _is_copied(name: str, harness: str | None, diff: Diff) -> bool:
    return diff.old_names[name] is None or name == harness or _matches(name, *_BUILD_FILES)


def _matches(name: str, *patterns: str) -> bool:
    return any(fnmatchcase(PurePosixPath(name).name, pattern) for pattern in patterns)


def _is_compiled(file: Path) -> bool:
    """Such a file holds today's code."""
    with file.open("rb") as content:
        return content.read(8).startswith(_COMPILED) or file.suffix in (".jar", ".whl", ".pyc")
