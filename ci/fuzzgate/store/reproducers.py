"""Keeps git from altering a reproducer, and notices if it has.

A merge or `core.autocrlf` changes a few bytes. The input then passes, and the bug looks fixed.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath

from fuzzgate.model.catalog import Catalog
from fuzzgate.model.errors import ToolError
from fuzzgate.model.record import Record, Reproducer
from fuzzgate.store.corpus import corpus_folder
from fuzzgate.system import git
from fuzzgate.system.checkout import CORPUS, QUARANTINE
from fuzzgate.system.files import sha256, write_atomic

Pattern = tuple[str, str]
"""A folder, and what its `.gitattributes` is to match."""

QUARANTINED: Pattern = (CORPUS, f"{PurePosixPath(QUARANTINE).name}/**")

_BYTE_EXACT = "-text -merge -filter -ident"
_CONFLICT = re.compile(rb"^<{7} .*\n(?:(?!<{7} ).*\n)*?>{7} ", re.MULTILINE)


def read_reproducer(root: Path, record: Record, reproducer: Reproducer) -> bytes:
    data = (root / reproducer.path).read_bytes()
    if reproducer.sha256 and sha256(data) != reproducer.sha256:
        raise _altered(record, reproducer)
    return data


def require_as_committed(root: Path, record: Record, reproducer: Reproducer) -> None:
    """A record of the first release has no hash, but git still has the bytes that it was given."""
    if reproducer.sha256 or Path(reproducer.path).is_absolute():
        return
    if _CONFLICT.search((root / reproducer.path).read_bytes()):
        raise _altered(record, reproducer)
    if git.problem(root):
        return
    committed = git.ask(root, "rev-parse", "--verify", "--quiet", f"HEAD:./{reproducer.path}")
    if committed and committed != git.ask(root, "hash-object", "--no-filters", reproducer.path):
        raise _altered(record, reproducer)


def _altered(record: Record, reproducer: Reproducer) -> ToolError:
    path = reproducer.path
    return ToolError(
        f"{path} is no longer the input that finding {record.id} recorded. Git may have merged it "
        f"or changed its line ends. Find the commit that added it with `git log -- {path}`, and "
        f"restore it with `git show COMMIT:./{path} > {path}`; or copy findings/{record.id}/input "
        "from the report that found it. `fuzzgate init` writes a .gitattributes against this."
    )


def patterns_for(root: Path, catalog: Catalog, record: Record) -> Iterator[Pattern]:
    for reproducer in record.reproducers:
        folder = PurePosixPath(reproducer.path).parent
        if folder.is_relative_to(QUARANTINE):
            yield QUARANTINED
        elif target := catalog.targets.get(reproducer.target):
            # An engine takes every file in its own folder for a seed, and may choke on it.
            unset = target.model_copy(update={"corpus": None})
            is_usual = corpus_folder(root, reproducer.target, unset) == root / folder
            yield str(folder.parent if is_usual else folder), f"{record.kind}-*"


def byte_exact(
    patterns: Iterable[Pattern], read: Callable[..., Mapping[str, bytes]]
) -> dict[str, bytes]:
    """The `.gitattributes` files that need another line. `read` gives the files that exist."""
    wanted = {
        (f"{folder}/.gitattributes", f"{glob} {_BYTE_EXACT}".encode()) for folder, glob in patterns
    }
    files, changes = dict(read(*(path for path, _ in wanted))), {}
    for path, line in sorted(wanted):
        if line not in (lines := files.get(path, b"").splitlines()):
            changes[path] = files[path] = b"\n".join([*lines, line, b""])
    return changes


def write_attributes(root: Path, patterns: Iterable[Pattern]) -> list[str]:
    """In the work tree. Gives the files that it changed."""
    changes = byte_exact(
        patterns, lambda *paths: {p: (root / p).read_bytes() for p in paths if (root / p).exists()}
    )
    for path, content in changes.items():
        write_atomic(root / path, content)
    return list(changes)
