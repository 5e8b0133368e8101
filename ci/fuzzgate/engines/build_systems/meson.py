"""Meson, asked through its introspection files."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from fuzzgate.engines.build_systems.project import AS_FUZZER, Part, Project, Switch, shaping_flags
from fuzzgate.model.errors import ToolError
from fuzzgate.system import process

_KINDS: dict[str, Literal["static", "shared", "program"]] = {
    "static library": "static",
    "shared library": "shared",
    "executable": "program",
}
# A sanitizer's runtime is linked into the program, so a shared library lacks its symbols.
_DEFAULTS = ("-Dbuildtype=plain", "-Ddefault_library=static", "-Db_lundef=false", "-Db_lto=false")


class Meson(Project):
    key = "meson"
    title = "Meson"
    build_files = ("meson.build",)
    top_file_says = r"(?m)^\s*project\s*\("
    called_as = r"\bmeson\b"
    programs = ("meson", "ninja")
    debian_packages = ("meson", "ninja-build", "pkg-config")

    def configure(self) -> list[Part]:
        # Later, Ninja has it configure again when that is needed.
        if not (self.tree / "build.ninja").exists():
            self.site.run("meson", "setup", *_DEFAULTS, *self.plan.options, self.tree, self.source)
        return [self._part(target) for target in self._facts("targets") if target["type"] in _KINDS]

    def switches(self) -> list[Switch]:
        options = self._facts("buildoptions") or self._declared_options()
        return [switch for o in options if o["section"] == "user" for switch in _switches(o)]

    def build(self, parts: Sequence[Part]) -> None:
        programs = self.named(self.plan.targets, [p for p in parts if p.kind == "program"])
        libraries = self.libraries(parts)
        # A program has nothing to link to, but building it generates its headers.
        goals = [self._goal(part) for part in libraries]
        self.ninja([*goals, *(need for part in programs for need in self._inputs(part))])
        engine = f"{self.site.env['LIB_FUZZING_ENGINE']} {AS_FUZZER}"
        for part in programs:
            link = self._ask_ninja("commands", "-s", self._goal(part))
            self.compile(*process.shell(f"{link} {engine}"))
            self.deliver(part.name, part.file)
        needed = (word for found in self._facts("dependencies") for word in found["link_args"])
        self.link_harnesses(libraries, list(needed))

    def _goal(self, part: Part) -> str:
        return os.path.relpath(part.file or "", self.tree)

    def _inputs(self, program: Part) -> list[str]:
        """Its own link step may lack a `main`, or have one too many."""
        inputs = self._ask_ninja("query", self._goal(program)).partition("\n  outputs:")[0]
        return re.findall(r"(?m)^    (?:\|+ )?(.+)", inputs)

    def _ask_ninja(self, *question: str) -> str:
        return self._ask("ninja", "-t", *question)

    def _ask(self, *argv: str | Path) -> str:
        answer = self.tree / "fuzzgate.answer"
        self.site.execute(process.Command(argv, self.tree, self.site.env, stdout=answer))
        return os.fsdecode(answer.read_bytes()).rstrip()

    def _facts(self, topic: str) -> Any:
        file = self.tree / f"meson-info/intro-{topic}.json"
        return json.loads(file.read_bytes()) if file.exists() else []

    def _declared_options(self) -> Any:
        try:
            question = ("meson", "introspect", "--buildoptions", self.source / "meson.build")
            return json.loads(self._ask(*question))
        except (ToolError, ValueError):
            return []

    def _part(self, target: Any) -> Part:
        groups = [group for group in target["target_sources"] if "sources" in group]
        return Part(
            target["name"],
            _KINDS[target["type"]],
            Path(target["filename"][0]),
            [Path(os.path.normpath(source)) for group in groups for source in group["sources"]],
            [flag for group in groups for flag in shaping_flags(group["parameters"], self.tree)],
            bool(re.search(r"-fsanitize=\S*fuzzer(?!-)", str(target["target_sources"]))),
        )


def _switches(option: Any) -> Iterator[Switch]:
    name, value, choices = option["name"], option["value"], option.get("choices", [])
    if option["type"] == "boolean":
        yield Switch(name, value, f"-D{name}={'false' if value else 'true'}")
    elif "enabled" in choices:
        if value != "enabled":
            yield Switch(name, False, f"-D{name}=enabled")
        if value != "disabled":
            yield Switch(name, True, f"-D{name}=disabled")
    elif engine := next((choice for choice in choices if choice.lower() == "libfuzzer"), None):
        yield Switch(name, False, f"-D{name}={engine}")
