"""Asks a project's build system how it would build some harnesses. Only `init` does this."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from fuzzgate.engines.build_systems import Plan
from fuzzgate.engines.build_systems.project import Part, Project, Switch
from fuzzgate.engines.conventions import safe_name, text_of
from fuzzgate.engines.incremental.recipe import Site
from fuzzgate.engines.incremental.source_copy import remove
from fuzzgate.model.errors import ToolError
from fuzzgate.system.sources import SourceTree

MOST_TRIES = 8
"""Of options. Each configures the project once more."""

_FUZZING = re.compile(r"(?i)^(?!.*(afl|honggfuzz|fuzzy|fuzztest|no_|disable)).*fuzz")
_TESTING = re.compile(r"(?i)test|(?<![a-z])dev")
_EXTRAS = re.compile(r"(?i)test|example|bench|doc|demo|sample")
_PREFERRED = ("static", "shared", "objects", "program")

Guess = Callable[[str], tuple[list[str], list[str], list[str]]]
"""For a harness: the sources that it seems to need, `-I` flags, and libraries."""


def project_folders(system: type[Project], tree: SourceTree, files: Sequence[str]) -> list[str]:
    """Those above a harness, outermost first."""
    above = {folder for file in files for folder in PurePosixPath(file).parents}
    return [
        str(folder)
        for folder in sorted(above, key=lambda folder: (len(folder.parts), folder))
        if any(
            re.search(system.top_file_says, text_of(tree, f"{folder}/{name}"))
            for name in system.build_files
        )
    ]


@dataclass
class Survey:
    """A recipe that builds nothing, and leaves its result in `plan` and `programs`."""

    system: type[Project]
    source: str
    harnesses: Mapping[str, str]
    """Each one's file, and the name for it if the project has none."""
    guess: Guess = field(repr=False)
    plan: Plan = field(init=False, repr=False)
    programs: dict[str, str] = field(default_factory=dict, repr=False)
    """The harness of each program in the plan."""
    words: Sequence[str] = ()

    def home(self, root: Path) -> None:
        return None

    def follow(self, site: Site) -> None:
        self._site = site
        options, parts = self._first_configuration()
        for more in list(self._promising_options())[:MOST_TRIES]:
            covered = set(self._own(parts).values())
            if len(covered) == len(self.harnesses):
                break
            with suppress(ToolError):
                others = self._configure(tried := [*dict.fromkeys([*options, *more])])
                if set(self._own(others).values()) > covered:
                    options, parts = tried, others
        self._make_plan(options, parts)

    def _configure(self, options: list[str]) -> list[Part]:
        remove(self._site.objects)
        self._site.objects.mkdir()
        self._project = self.system(self._site, Plan(source=self.source, options=options))
        return self._project.configure()

    def _first_configuration(self) -> tuple[list[str], list[Part]]:
        """Tests and examples often need what is not installed."""
        try:
            return [], self._configure([])
        except ToolError:
            extras = [
                s.flip for s in self._project.switches() if s.is_on and _EXTRAS.search(s.name)
            ]
            if not extras:
                raise
            return extras, self._configure(extras)

    def _promising_options(self) -> Iterator[list[str]]:
        def named(pattern: re.Pattern[str]) -> list[Switch]:
            off = (s for s in self._project.switches() if not s.is_on and pattern.search(s.name))
            return sorted(off, key=lambda switch: len(switch.name))

        # An option cannot make it build a harness that no build file knows of.
        files = (f for name in self.system.build_files for f in self._site.root.rglob(name))
        text = "".join(file.read_text(errors="replace") for file in files).lower()
        if "fuzz" not in text and not any(Path(h).stem.lower() in text for h in self.harnesses):
            return
        fuzzing, testing = named(_FUZZING), named(_TESTING)
        yield from ([switch.flip] for switch in fuzzing[:3])
        yield from ([switch.flip] for switch in testing[:2] if switch not in fuzzing)
        yield from ([f.flip, t.flip] for f in fuzzing[:2] for t in testing[:1] if f != t)
        if len(fuzzing) > 1:
            yield [switch.flip for switch in fuzzing]

    def _own(self, parts: Sequence[Part]) -> dict[str, str]:
        """The project's programs that hold exactly one harness, with that harness."""
        own = {}
        held = [(p, [h for h in self.harnesses if self._holds(p, h)]) for p in parts if p.file]
        for harness in self.harnesses:
            holders = [part for part, its in held if part.kind == "program" and its == [harness]]
            # The others replay inputs with a driver of their own.
            fuzzers = [part for part in holders if part.links_engine]
            for part in fuzzers or sorted(holders, key=lambda part: len(part.name))[:1]:
                own[part.name] = harness
        return own

    def _holds(self, part: Part, file: str) -> bool:
        return self._site.root / file in part.sources

    def _make_plan(self, options: list[str], parts: Sequence[Part]) -> None:
        own = self._own(parts)
        self.programs = {safe_name(name): harness for name, harness in own.items()}
        harnesses, libraries = {}, dict[str, None]()
        for file, name in self.harnesses.items():
            if file not in own.values():
                name += "_harness" * (name in self.programs)
                harnesses[name], needed = self._needs(file, parts)
                libraries |= dict.fromkeys(part.name for part in needed)
                self.programs[name] = file
        self.plan = Plan(
            source=self.source,
            options=options,
            targets=[*own],
            harnesses=harnesses,
            libraries=[*libraries],
        )

    def _needs(self, harness: str, parts: Sequence[Part]) -> tuple[list[str], list[Part]]:
        """The harness's own words, and the parts that hold the rest of its code."""
        (_, *sources), includes, system_libraries = self.guess(harness)
        ranked = sorted(parts, key=lambda part: (_PREFERRED.index(part.kind), len(part.name)))
        needed: list[Part] = []
        loose = []
        for source in sources:
            holder = next((part for part in [*needed, *ranked] if self._holds(part, source)), None)
            needed += [holder] if holder and holder not in needed else []
            if holder is None or holder.kind == "program":
                loose.append((source, holder))
        # Beside a library, a source that nothing builds is a helper, or for another system.
        has_library = any(part.kind != "program" for part in needed)
        folder = PurePosixPath(harness).parent
        near = {folder, folder.parent} - {PurePosixPath()} | {folder}
        own = [
            source
            for source, holder in loose
            if holder or not has_library or not near.isdisjoint(PurePosixPath(source).parents)
        ]
        flags = (flag[2:] for part in needed or parts for flag in part.flags if flag[:2] == "-I")
        known = {Path(folder).resolve() for folder in flags}
        more = [flag for flag in includes if (self._site.root / flag[2:]).resolve() not in known]
        return [harness, *own, *more, *system_libraries], needed
