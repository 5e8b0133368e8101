"""Finds a repository's own harnesses, and those of them that the catalog forgets."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePosixPath

from fuzzgate.engines import discoverers
from fuzzgate.engines.discovery import Discovery, Progress
from fuzzgate.model.catalog import Catalog
from fuzzgate.model.report import Report
from fuzzgate.model.status import Verdict
from fuzzgate.reports.terminal import builds_on_stderr, say
from fuzzgate.reports.text import one_line
from fuzzgate.system import git
from fuzzgate.system.checkout import CATALOG
from fuzzgate.system.sources import SourceTree

_VENDORED = {"vendor", "third_party", "third-party", "thirdparty", "3rdparty", "site-packages"}


@dataclass(frozen=True)
class Found:
    engine: str
    harness: Discovery


class OwnTree(SourceTree):
    """Without submodules, vendored code, and nested projects that have a catalog of their own."""

    @cached_property
    def files(self) -> list[str]:
        files = [file for file in git.source_files(self.root) if os.path.lexists(self.root / file)]
        nested = [file.removesuffix(CATALOG) for file in files if file.endswith(f"/{CATALOG}")]
        foreign = (*nested, *(f"{path}/" for path in self._submodules(files)))
        return [
            file
            for file in files
            if not file.startswith(foreign) and _VENDORED.isdisjoint(file.split("/"))
        ]

    def _submodules(self, files: list[str]) -> list[str]:
        if ".gitmodules" not in files:
            return []
        listed = git.ask(self.root, "config", "-z", "-f", ".gitmodules", "--get-regexp", r"\.path$")
        return [entry.partition("\n")[2] for entry in listed.split("\0") if entry]


def discover(root: Path) -> list[Found]:
    tree = OwnTree(root)
    return [
        Found(name, found) for name, one in discoverers().items() for found in one.discover(tree)
    ]


def with_builds(root: Path, found: Sequence[Found]) -> list[Found]:
    """Slow, and only for `init`: it may configure and build the project."""
    progress = Progress(lambda text: say(f"{'':9}{one_line(text, 2000)}"), builds_on_stderr())
    better = []
    for name, one in discoverers().items():
        own = [each.harness for each in found if each.engine == name]
        own = one.with_builds(OwnTree(root), own, progress) if one.with_builds else own
        better += [Found(name, harness) for harness in own]
    return better


def unlisted(root: Path, catalog: Catalog) -> list[Found]:
    return [
        found
        for found in discover(root)
        if not _is_excluded(found.harness, catalog) and not _is_listed(found, catalog)
    ]


def with_unlisted(report: Report, forgotten: list[Found]) -> Report:
    """An error where discovery is exact, and a notice where it may be mistaken."""
    errors, notices = [*_complaints(forgotten, True)], [*_complaints(forgotten, False)]
    changes = {
        "verdict": Verdict.overall([report.verdict, *(Verdict.ERROR for _ in errors)]),
        "errors": [*dict.fromkeys(report.errors + errors)],
        "notices": [*dict.fromkeys(report.notices + notices)],
    }
    return report.model_copy(update=changes)


def _complaints(forgotten: list[Found], exact: bool) -> Iterator[str]:
    for found in forgotten:
        if discoverers()[found.engine].is_exact is exact:
            yield (
                f"the harness {found.harness.name} ({found.harness.file}) is not in {CATALOG}, so "
                "it is never fuzzed. Add the entry that `fuzzgate init` prints, or `exclude` it."
            )


def _is_listed(found: Found, catalog: Catalog) -> bool:
    discoverer = discoverers()[found.engine]
    return any(
        discoverer.covers(name, target, found.harness)
        if target.engine == found.engine
        # Several engines can run one source, and a guess should not nag about that.
        else not discoverer.is_exact
        and (name == found.harness.name or found.harness.file in (target.build or ""))
        for name, target in catalog.targets.items()
    )


def _is_excluded(harness: Discovery, catalog: Catalog) -> bool:
    file = PurePosixPath(harness.file)
    names = [harness.name, *map(str, (file, *file.parents[:-1]))]
    patterns = (str(PurePosixPath(pattern)) for pattern in catalog.settings.exclude)
    return any(fnmatchcase(name, pattern) for pattern in patterns for name in names)
