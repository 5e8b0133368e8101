"""Decides which legs a change can reach. A leg is left out only on proof; any doubt runs it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path, PurePosixPath

from fuzzgate.change import kinds
from fuzzgate.change.mentions import Mentions, lying_in, starting_with
from fuzzgate.change.recording import Fingerprints
from fuzzgate.engines.abilities import ListsSources
from fuzzgate.engines.builds import engine_of
from fuzzgate.model.catalog import Leg
from fuzzgate.model.errors import ToolError
from fuzzgate.model.report import Selection
from fuzzgate.model.words import as_unicode
from fuzzgate.store import read_sets
from fuzzgate.store.corpus import corpus_folder
from fuzzgate.store.read_sets import ReadSet
from fuzzgate.system import git
from fuzzgate.system.checkout import CATALOG, Checkout
from fuzzgate.system.worktree import LINK, REGULAR, contents_at, contents_now, top_of


def select(checkout: Checkout, legs: Sequence[Leg], base: str) -> list[Selection]:
    try:
        change = _Change(checkout, base)
        return [change.selection_of(leg) for leg in legs]
    except (ToolError, OSError) as error:
        reason = as_unicode(f"the change cannot be read: {error}")
        return [Selection(leg=leg.name, runs=True, reason=reason) for leg in legs]


class _Change:
    """Paths start at the top of the repository, since a target may reach above its catalog."""

    def __init__(self, checkout: Checkout, base: str) -> None:
        if not (commit := git.commit_of(checkout.root, base)):
            raise ToolError(f"the commit to compare with, {base}, is not in this clone")
        self._checkout = checkout
        self._top = top_of(checkout.root)
        self._before, self._now = contents_at(self._top, commit), contents_now(self._top)
        self._catalog = self._from_top(CATALOG)
        if self._catalog not in self._now:
            raise ToolError(f"git ignores {CATALOG}")
        self._differing = sorted({name for name, _ in self._before.items() ^ self._now.items()})
        self._changed_set = {*self._differing, *self._names_through_links()}
        self._changed = sorted(self._changed_set)
        self._documents = set(filter(kinds.is_documentation, self._changed))
        self._sources = [name for name in self._changed if name not in self._documents]
        self._mentions = Mentions(self._top, self._changed)
        self._fingerprints = Fingerprints(self._now)
        # Legs share these answers, each of which takes a look at every file.
        self._other_language = cache(self._first_source_without)
        self._doubt_from_any_file = cache(lambda scripts: next(self._in_any_file(scripts), ""))
        self._reaches_all = next(self._general_doubts(), "")

    def selection_of(self, leg: Leg) -> Selection:
        if doubt := self._reaches_all or next(self._doubts(leg), ""):
            return Selection(leg=leg.name, runs=True, reason=as_unicode(doubt))
        if not self._changed:
            proof = "the change touches no file"
        elif len(self._documents) == len(self._changed):
            proof = "only documentation changed, which it does not read"
        else:
            proof = "its build and its run read none of the changed files"
        return Selection(leg=leg.name, runs=False, reason=proof)

    def _general_doubts(self) -> Iterator[str]:
        for name in self._differing:
            before, now = (files.get(name, "")[:6] for files in (self._before, self._now))
            if name in self._documents and {before, now} <= {"", *REGULAR}:
                continue
            if not (before and now):
                yield f"{name} is {'new' if now else 'gone'}, which any build may notice"
            elif before != now or now not in REGULAR:
                yield f"{name} is a submodule or a link, or has a new mode"
        for name in self._changed:
            if not (name in self._documents or kinds.is_source(name)):
                yield f"{name} changed, and only a source file or a document can be ruled out"

    def _doubts(self, leg: Leg) -> Iterator[str]:
        inputs = (n for place in self._input_places(leg) for n in lying_in(place, self._changed))
        for name in sorted(inputs):
            yield f"{name} is among its seeds or is its dictionary"
        read_set = read_sets.load(self._checkout.state / read_sets.FOLDER, leg.name)
        for name in sorted(self._changed_set.intersection(read_set.files if read_set else ())):
            yield f"it reads {name}"
        if (lack := self._lack_of(read_set)) and self._sources:
            yield f"{self._sources[0]} changed, and {lack}"
        elif read_set and (name := self._other_language(tuple(read_set.suffixes))):
            yield f"{name} changed, and its build may compile other languages unseen"
        if read_set and not lack:
            yield from self._mentions_in_what_it_reads(leg, read_set)
        elif self._changed:
            yield from self._doubts_about_documents(leg, read_set)

    def _first_source_without(self, suffixes: tuple[str, ...]) -> str:
        return next((name for name in self._sources if not name.endswith(suffixes)), "")

    def _lack_of(self, read_set: ReadSet | None) -> str:
        if read_set is None:
            return "no run has listed the files that it reads yet"
        if read_set.problem:
            return f"the files that it reads are not known: {read_set.problem}"
        # The work tree stands for the base too, or else an earlier doubt has run the leg.
        is_fresh = self._fingerprints.is_fresh(read_set)
        return "" if is_fresh else "the list of files that it reads is stale"

    def _mentions_in_what_it_reads(self, leg: Leg, read_set: ReadSet) -> Iterator[str]:
        """A rare input may open a file that no replay has. What a build opens is known."""
        yield from self._mentions_in_catalog(leg, "build", "dir")
        for file in read_set.files:
            if not (kinds.is_build_script(file) or kinds.is_metadata(file)):
                yield from _named(self._mentions.in_file(file), file)
            else:
                yield from _named(self._inputs_of_packaging(file), file)

    def _doubts_about_documents(self, leg: Leg, stale: ReadSet | None) -> Iterator[str]:
        """With no read set to go by, any file of the repository may be the leg's."""
        for file in filter(kinds.is_documentation, stale.files if stale else ()):
            yield f"it reads documents such as {file}"
        yield from self._mentions_in_catalog(leg)
        if doubt := self._doubt_from_any_file(_runs_scripts(leg)):
            yield doubt

    def _in_any_file(self, runs_scripts: bool) -> Iterator[str]:
        gone = self._documents - self._now.keys()
        for file in self._now:
            if file == self._catalog or kinds.is_documentation(file):
                continue
            if kinds.is_metadata(file):
                # A package does not build without the README that its manifest names.
                yield from _named(gone and gone & self._mentions.in_file(file), file)
                yield from _named(self._inputs_of_packaging(file), file)
            elif runs_scripts or not kinds.is_build_script(file):
                yield from _named(self._mentions.in_file(file), file)

    def _inputs_of_packaging(self, file: str) -> set[str]:
        """pip runs `setup.py` unwatched. Most of them have `"docs"` and the README to no effect."""
        if PurePosixPath(file).name != "setup.py":
            return set()
        code = (self._top / file).read_text(errors="replace")
        return {
            name
            for name in self._mentions.in_file(file)
            if name not in self._documents
            or (PurePosixPath(name).name in code and not kinds.is_about_the_project(name))
        }

    def _mentions_in_catalog(self, leg: Leg, *but: str) -> Iterator[str]:
        entry = leg.target.model_dump(exclude={"engine", "ignore", "quarantine", *but})
        named = sorted(self._mentions.in_script("\n".join(_texts(entry))))
        return (f"its entry in the catalog may lead to {name}" for name in named)

    def _names_through_links(self) -> Iterator[str]:
        """The other names under which the changed files can be opened."""
        for link in (name for name, entry in self._now.items() if entry.startswith(LINK)):
            real = os.path.relpath(os.path.realpath(self._top / link), self._top)
            for name in starting_with("" if real == "." else real, self._differing):
                if real == "." or f"{name}/".startswith(f"{real}/"):
                    yield os.path.normpath(f"{link}/{os.path.relpath(name, real)}")

    def _input_places(self, leg: Leg) -> Iterator[str]:
        target = leg.target
        yield self._from_top(corpus_folder(self._checkout.root, leg.target_name, target))
        for written in filter(None, [*target.seeds, target.corpus, target.dictionary]):
            yield self._from_top(written.replace("${SRC}", ".").replace("$SRC", "."))

    def _from_top(self, path: str | Path) -> str:
        return os.path.relpath(self._checkout.root / path, self._top)


def _named(names: Iterable[str], by: str) -> Iterator[str]:
    return (f"{by} may name {name}" for name in sorted(names))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _runs_scripts(leg: Leg) -> bool:
    """False where the engine's own tool does all the building, as Go's does."""
    target, engine = leg.target, engine_of(leg)
    scripts = (target.build, target.check, target.setup, engine.build_settings(leg, target).recipe)
    return any(scripts) or not isinstance(engine, ListsSources)
