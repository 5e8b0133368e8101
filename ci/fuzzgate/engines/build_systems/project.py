"""What CMake, Meson and Make have in common."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from fuzzgate.engines.build_systems import Plan
from fuzzgate.engines.conventions import safe_name
from fuzzgate.engines.incremental.recipe import Site
from fuzzgate.model.errors import ToolError
from fuzzgate.system import machine

# The first definition wins, and so libFuzzer's `main` replaces a project's stand-alone driver.
AS_FUZZER = "-Wl,--allow-multiple-definition"

_SHAPING_FLAG = re.compile(r"-[DUI]|-(isystem|iquote|include|idirafter)|-std=|-pthread")
_TAKES_PATH = re.compile(r"(-I|-isystem|-iquote|-include|-idirafter)(.*)")


@dataclass(frozen=True)
class Part:
    """One of a project's targets."""

    name: str
    kind: Literal["static", "shared", "objects", "program"]
    file: Path | None
    sources: Sequence[Path]
    flags: Sequence[str]
    """Its definitions and include folders."""
    links_engine: bool = False


@dataclass(frozen=True)
class Switch:
    """An option that is on or off, with the argument that makes it the other."""

    name: str
    is_on: bool
    flip: str


class Project(ABC):
    """A plan, in a build's copy of the checkout."""

    key: ClassVar[str]
    title: ClassVar[str]
    build_files: ClassVar[tuple[str, ...]]
    top_file_says: ClassVar[str]
    """A pattern that tells the build file of a project from that of one of its folders."""
    called_as: ClassVar[str]
    """A pattern for a `build` script that needs its packages."""
    programs: ClassVar[tuple[str, ...]]
    debian_packages: ClassVar[tuple[str, ...]]

    def __init__(self, site: Site, plan: Plan) -> None:
        self.site, self.plan = site, plan
        self.source = Path(os.path.normpath(site.root / plan.source))
        self.tree = site.objects

    @abstractmethod
    def configure(self) -> list[Part]: ...

    def switches(self) -> list[Switch]:
        """As far as `configure` got, also if it failed."""
        return []

    @abstractmethod
    def build(self, parts: Sequence[Part]) -> None:
        """As much as it can, and then raises `ToolError` if that was not all."""

    def compile(self, *argv: str | Path, cwd: Path | None = None) -> str:
        """Projects often replace `$CFLAGS` or add `-Werror`, so clang is told behind their back."""
        env = self.site.env
        forced = (f"^{f}" for f in reversed(env["CFLAGS"].split()) if re.match("-[fgD]", f))
        edits = " ".join([env["CCC_OVERRIDE_OPTIONS"], *forced, "+-w"])
        return self.site.run(*argv, cwd=cwd or self.tree, CCC_OVERRIDE_OPTIONS=edits)

    def ninja(self, goals: Iterable[str | Path]) -> None:
        if goals := [*goals]:
            self.compile("ninja", "-k0", f"-j{machine.cores()}", *goals)

    def named(self, names: Sequence[str], parts: Sequence[Part]) -> list[Part]:
        known = {part.name: part for part in reversed(parts)}
        if unknown := [name for name in names if name not in known]:
            raise ToolError(
                f"{self.title} has no target {unknown[0]} with these options. "
                f"Correct the `{self.key}` key."
            )
        return [known[name] for name in names]

    def libraries(self, parts: Sequence[Part]) -> list[Part]:
        if self.plan.libraries or not self.plan.harnesses:
            return self.named(self.plan.libraries, parts)
        return [part for part in parts if part.kind in ("static", "shared")]

    def words_of(self, harness: str) -> tuple[list[Path], list[str], list[str]]:
        """Its sources, its flags for the compiler, and those for the linker."""
        words = self.plan.harnesses[harness]
        sources = [self.site.root / word for word in words if not word.startswith("-")]
        linker = [word for word in words if word.startswith(("-l", "-L", "-Wl,"))]
        compiler = [word for word in words if word.startswith("-") and word not in linker]
        return sources, list(_rooted(compiler, self.site.root)), linker

    def link_harnesses(self, libraries: Sequence[Part], system: Sequence[str]) -> None:
        """For a build system that cannot be given a target of ours."""
        files = [part.file for part in libraries if part.file and part.kind != "program"]
        paths = [f"-Wl,-rpath,{file.parent}" for file in files if file.suffix != ".a"]
        code = ["-Wl,--start-group", *map(str, files), "-Wl,--end-group", *paths, *system]
        errors = []
        for name in self.plan.harnesses:
            try:
                self._link_harness(name, flags_of(libraries), [*code, "-lm", "-ldl"])
            except ToolError as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def _link_harness(self, name: str, flags: list[str], code: Sequence[str]) -> None:
        env, objects = self.site.env, []
        sources, own_flags, own_libraries = self.words_of(name)
        cxx = [*env["CXX"].split(), *env["CXXFLAGS"].split()]
        for number, source in enumerate(sources):
            is_c = source.suffix == ".c"
            compiler = (
                [*env["CC"].split(), *env["CFLAGS"].split()] if is_c else [*cxx, "-std=gnu++17"]
            )
            fitting = [f for f in flags if not f.startswith("-std=") or ("++" in f) != is_c]
            objects.append(self.tree / f"fuzzgate-{name}-{number}.o")
            self.compile(*compiler, *fitting, *own_flags, "-c", source, "-o", objects[-1])
        engine = [*env["LIB_FUZZING_ENGINE"].split(), AS_FUZZER]
        self.compile(*cxx, *engine, *objects, *code, *own_libraries, "-o", self.site.out / name)

    def deliver(self, name: str, file: Path | None) -> None:
        """As a link: a program may look for its libraries and its data beside itself."""
        if file and file.exists() and not (link := self.site.out / safe_name(name)).exists():
            link.symlink_to(file)


@dataclass(frozen=True)
class ProjectRecipe:
    system: type[Project]
    plan: Plan

    def home(self, root: Path) -> None:
        return None

    @property
    def words(self) -> Sequence[str]:
        return [*self.plan.options, *(w for words in self.plan.harnesses.values() for w in words)]

    def follow(self, site: Site) -> None:
        project = self.system(site, self.plan)
        parts = project.configure()
        project.build(parts)
        # So that coverage finds them.
        for part in (part for part in parts if part.kind == "shared"):
            project.deliver(f"{part.name}.so", part.file)


def flags_of(parts: Iterable[Part]) -> list[str]:
    return list(dict.fromkeys(flag for part in parts for flag in part.flags))


def shaping_flags(arguments: Iterable[str], cwd: Path) -> list[str]:
    """Of a compile command, what a harness needs to see the headers as the library does."""
    words, joined = iter(arguments), []
    for word in words:
        is_split = word in ("-D", "-U") or ((taker := _TAKES_PATH.match(word)) and not taker[2])
        joined.append(word + next(words, "") if is_split else word)
    return list(_rooted(filter(_SHAPING_FLAG.match, joined), cwd))


def _rooted(flags: Iterable[str], cwd: Path) -> Iterator[str]:
    for flag in flags:
        yield f"{found[1]}{cwd / found[2]}" if (found := _TAKES_PATH.match(flag)) else flag
