"""Hashes of everything that a campaign's evidence rests on."""

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from fuzzgate import __version__
from fuzzgate.engines.builds import engine_of, harness_of
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.campaign import Fingerprint
from fuzzgate.model.errors import UsageError
from fuzzgate.model.words import legible_name
from fuzzgate.store.campaign import CHECKPOINT
from fuzzgate.system import git
from fuzzgate.system.checkout import CATALOG, Checkout
from fuzzgate.system.digest import program_digest
from fuzzgate.system.files import sha256, walk_files
from fuzzgate.system.machine import find_tool

# These pin dependencies also where git ignores them.
_LOCK_FILES = ("*.lock", "*.locked", "*.lockfile", "*-lock.*", "go.sum", "requirements*.txt")
# A campaign's own output is often sent to one of these.
_OUTPUT_FILES = ("*.log", "nohup.out")


def fingerprint(checkout: Checkout, builders: Sequence[Builder], folder: Path) -> Fingerprint:
    """Of built legs. `folder` is the campaign's own, which is no source."""
    root = checkout.root
    near = {
        root,
        *(builder.cwd for builder in builders if not builder.cwd.is_relative_to(checkout.state)),
    }
    homes = [home for place in near for home in (place, place / "fuzz")]
    ignored = [file for home in homes for file in home.glob("[!.]*") if _matches(file, _LOCK_FILES)]
    files = [file for file in {*_sources(checkout), *ignored} if _is_source(file, folder)]
    groups: Fingerprint = {"catalog": {CATALOG: _digest(root / CATALOG)}, "lock file": {}}
    for file in sorted(set(files) - {root / CATALOG}):
        group = groups.setdefault("lock file" if _matches(file, _LOCK_FILES) else "source", {})
        group[legible_name(checkout.relative(file))] = _digest(file)
    groups["binary"] = {name: digest for builder in builders for name, digest in _binaries(builder)}
    groups["toolchain"] = {"fuzzgate": __version__}
    for builder in builders:
        groups["toolchain"][f"of {builder.leg.name}"] = sha256(
            harness_of(builder).facts.toolchain.encode()
        )
        for name in engine_of(builder.leg).toolchain(builder.leg.target).programs:
            groups["toolchain"][name] = _digest(Path(find_tool(name) or os.devnull))
    return groups


def require_own_folder(checkout: Checkout, out: Path) -> None:
    """Nothing in a campaign's folder is hashed, so it must hide no source."""
    root, folder = checkout.root, out.resolve()
    tracked = (root / name for name in git.ask(root, "ls-files", "-z").split("\0") if name)
    is_shared = not (folder / CHECKPOINT).exists() and any(folder in f.parents for f in tracked)
    if is_shared or (root / CATALOG).is_relative_to(folder):
        raise UsageError(
            f"--out {out} holds sources, whose changes the campaign would not notice. "
            "Give it a folder of its own."
        )


def changes(then: Fingerprint, now: Fingerprint) -> Iterator[str]:
    for kind in then | now:
        old, new = then.get(kind, {}), now.get(kind, {})
        for name in old | new:
            if old.get(name) != new.get(name):
                how = "is new" if name not in old else "has changed" if name in new else "is gone"
                yield f"the {kind} {name} {how}"


def edits(then: Fingerprint, root: Path) -> Iterator[str]:
    """Sources that differ now. An interpreter reads them anew for each batch."""
    for name, digest in then.get("source", {}).items():
        if "\N{REPLACEMENT CHARACTER}" not in name and _digest(root / name) != digest:
            yield name


def _sources(checkout: Checkout) -> Iterator[Path]:
    names = git.source_files(checkout.root)
    # An artifact has lost the hidden file by which a campaign's folder ignores itself.
    campaigns = [checkout.root / name for name in names if name.endswith(f"/{CHECKPOINT}")]
    skipped = [
        checkout.state,
        *(c.parent for c in campaigns if (c.parent / "report.json").exists()),
    ]
    for file in map(checkout.root.joinpath, names):
        if not any(map(file.is_relative_to, skipped)):
            yield file


def _is_source(file: Path, folder: Path) -> bool:
    return file.is_file() and not file.is_relative_to(folder) and not _matches(file, _OUTPUT_FILES)


def _binaries(builder: Builder) -> Iterator[tuple[str, str]]:
    for file in walk_files(builder.out):
        yield (
            legible_name(f"{builder.leg.name}:$OUT/{file.relative_to(builder.out)}"),
            _digest(file),
        )
    for file in harness_of(builder).facts.programs:
        if not file.is_relative_to(builder.out):
            yield legible_name(f"{builder.leg.name}:{file.name}"), _digest(file)


def _matches(file: Path, patterns: Sequence[str]) -> bool:
    return any(fnmatch(file.name, pattern) for pattern in patterns)


def _digest(file: Path) -> str:
    if not file.is_file():
        return ""
    status = file.stat()
    return _digest_as_of(file, status.st_ctime_ns, status.st_size)


@cache
def _digest_as_of(file: Path, changed: int, size: int) -> str:
    return program_digest(file)
