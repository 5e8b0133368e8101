"""A Makefile, or autotools. They cannot be asked, so clang notes what it compiles for them."""

import json
import os
import shlex
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fuzzgate.engines.build_systems.project import Part, Project, flags_of, shaping_flags
from fuzzgate.system import machine

_GENERATORS = ("autogen.sh", "bootstrap.sh", "bootstrap", "buildconf")


class Make(Project):
    key = "make"
    title = "Make"
    build_files = ("configure.ac", "GNUmakefile", "Makefile", "makefile")
    top_file_says = r"\bAC_INIT\b|\b(CC|CXX|CFLAGS|CXXFLAGS)\b|\.o\b"
    called_as = r"\b(autoreconf|autogen)\b"
    programs = ("make",)
    debian_packages = ("make", "autoconf", "automake", "libtool", "pkg-config")

    def configure(self) -> list[Part]:
        """Runs `make` too. Each archive is a part, and all other code one more."""
        notes, env = self.tree / "compiled", self.site.env
        uses_autotools = (self.source / "configure.ac").exists()
        if uses_autotools and not notes.exists():
            self._run_autotools()
        notes.mkdir(exist_ok=True)
        # On the command line, these win over the Makefile's own.
        noting = f"-gen-cdb-fragment-path {shlex.quote(str(notes))}"
        compilers = (f"{name}={env[name]} {noting}" for name in ("CC", "CXX"))
        options = () if uses_autotools else self.plan.options
        self.compile("make", f"-j{machine.cores()}", *compilers, *options, cwd=self.source)
        # Each note is an item of a compilation database, with its comma.
        compiled = [
            json.loads(note.read_bytes().rstrip(b",\n")) for note in sorted(notes.iterdir())
        ]
        return self._parts(compiled)

    def build(self, parts: Sequence[Part]) -> None:
        libraries = self.libraries(parts) or parts
        self.link_harnesses(libraries, self._configured_libraries())

    def _run_autotools(self) -> None:
        generator = next((name for name in _GENERATORS if (self.source / name).is_file()), None)
        if not (self.source / "configure").exists():
            argv = ("bash", f"./{generator}") if generator else ("autoreconf", "-fi")
            self.site.run(*argv, cwd=self.source, NOCONFIGURE="1")
        static = ("--disable-shared", "--enable-static")
        self.site.run("bash", "./configure", *static, *self.plan.options, cwd=self.source)

    def _configured_libraries(self) -> list[str]:
        log = self.source / "config.log"
        lines = log.read_text(errors="replace").splitlines() if log.exists() else []
        return [w for line in lines if line.startswith("LIBS='") for w in line[6:-1].split()]

    def _parts(self, compiled: Sequence[Any]) -> list[Part]:
        by_object = defaultdict(list)
        for note in compiled:
            cwd = Path(note["directory"])
            source = Path(os.path.normpath(cwd / note["file"]))
            unit = Part("", "objects", None, [source], shaping_flags(note["arguments"], cwd))
            by_object[Path(note.get("output", "")).name].append(unit)
        parts = []
        for archive in sorted(file for file in self.source.rglob("*.a") if not file.is_symlink()):
            members = self.site.run("ar", "t", archive).split()
            if units := [unit for member in members for unit in by_object.get(member, [])]:
                parts.append(_joined(os.path.relpath(archive, self.source), archive, units))
        return [*parts, _joined("all", None, [u for units in by_object.values() for u in units])]


def _joined(name: str, archive: Path | None, units: Sequence[Part]) -> Part:
    sources = [source for unit in units for source in unit.sources]
    return Part(name, "static" if archive else "program", archive, sources, flags_of(units))
