"""CMake, asked through its file API. A harness that it lacks is added as one more target."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from fuzzgate.engines.build_systems.project import AS_FUZZER, Part, Project, Switch, flags_of
from fuzzgate.system.files import write_atomic

_KINDS: dict[str, Literal["static", "shared", "objects", "program"]] = {
    "STATIC_LIBRARY": "static",
    "SHARED_LIBRARY": "shared",
    "OBJECT_LIBRARY": "objects",
    "EXECUTABLE": "program",
}
_OURS = "fuzzgate_"
# Debug keeps assertions. CMake 4 refuses the many projects that ask for less than 3.5.
_DEFAULTS = (
    "-DCMAKE_BUILD_TYPE=Debug",
    "-DBUILD_SHARED_LIBS=OFF",
    "-DCMAKE_POLICY_VERSION_MINIMUM=3.5",
    "-DCMAKE_CXX_SCAN_FOR_MODULES=OFF",
)


class CMake(Project):
    key = "cmake"
    title = "CMake"
    build_files = ("CMakeLists.txt",)
    top_file_says = r"(?im)^\s*(project|cmake_minimum_required)\s*\("
    called_as = r"\b(cmake|ninja)\b"
    programs = ("cmake", "ninja")
    debian_packages = ("cmake", "ninja-build", "pkg-config")

    def configure(self) -> list[Part]:
        api, additions = self.tree / ".cmake/api/v1", self.tree / "fuzzgate.cmake"
        write_atomic(api / "query/codemodel-v2", "")
        write_atomic(additions, "".join(self._additions()))
        self.site.run(
            *("cmake", "-S", self.source, "-B", self.tree, "-GNinja", "--no-warn-unused-cli"),
            *("-Wno-dev", f"-DCMAKE_PROJECT_INCLUDE={additions}", *_DEFAULTS, *self.plan.options),
        )

        def reply(name: str | Path) -> Any:
            return json.loads((api / "reply" / name).read_bytes())

        index = reply(max((api / "reply").glob("index-*.json")))
        model = reply(index["reply"]["codemodel-v2"]["jsonFile"])
        targets = [reply(target["jsonFile"]) for target in model["configurations"][0]["targets"]]
        return [self._part(target) for target in targets if target["type"] in _KINDS]

    def switches(self) -> list[Switch]:
        cache = ""
        with suppress(FileNotFoundError):
            cache = (self.tree / "CMakeCache.txt").read_text(errors="replace")
        values = re.findall(r"(?m)^(?!CMAKE_)([\w.-]+):BOOL=(.*)", cache)
        states = ((name, value.upper() in ("ON", "1", "YES", "TRUE")) for name, value in values)
        return [Switch(name, on, f"-D{name}={'OFF' if on else 'ON'}") for name, on in states]

    def build(self, parts: Sequence[Part]) -> None:
        libraries = flags_of(self.libraries(parts))
        for name in self.plan.harnesses:
            write_atomic(self._flags_file(name), shlex.join([*libraries, *self.words_of(name)[1]]))
        wanted = self.named([*self.plan.targets, *(_OURS + n for n in self.plan.harnesses)], parts)
        try:
            self.ninja(part.name for part in wanted)
        finally:
            for part in wanted:
                self.deliver(part.name.removeprefix(_OURS), part.file)

    def _flags_file(self, harness: str) -> Path:
        """The libraries' private flags are known only once the project is configured."""
        return self.tree / f"{_OURS}{harness}.flags"

    def _additions(self) -> Iterator[str]:
        engine = [*self.site.env["LIB_FUZZING_ENGINE"].split(), AS_FUZZER]
        yield files(__package__).joinpath("harnesses.cmake").read_text()
        yield _set("FUZZGATE_ENGINE", engine)
        yield _set("FUZZGATE_TARGETS", self.plan.targets)
        yield _set("FUZZGATE_LIBRARIES", self.plan.libraries)
        yield _set("FUZZGATE_HARNESSES", (_OURS + name for name in self.plan.harnesses))
        for name in self.plan.harnesses:
            sources, _, linker = self.words_of(name)
            yield _set(f"{_OURS}{name}_SOURCES", sources)
            yield _set(f"{_OURS}{name}_FLAGS", [f"@{self._flags_file(name)}"])
            yield _set(f"{_OURS}{name}_LINKS", linker)
            languages = {"C" if source.suffix == ".c" else "CXX" for source in sources}
            yield from (f"enable_language({language})\n" for language in sorted(languages))

    def _part(self, target: Any) -> Part:
        flags = []
        for group in target.get("compileGroups", []):
            flags += [f"-D{define['define']}" for define in group.get("defines", [])]
            flags += [f"-I{include['path']}" for include in group.get("includes", [])]
        linking = (f["fragment"] for f in target.get("link", {}).get("commandFragments", []))
        return Part(
            target["name"],
            _KINDS[target["type"]],
            next((self.tree / made["path"] for made in target.get("artifacts", [])), None),
            [Path(os.path.normpath(self.source / file["path"])) for file in target["sources"]],
            flags,
            any(re.search(r"-fsanitize=\S*fuzzer(?!-)", fragment) for fragment in linking),
        )


def _set(variable: str, values: Iterable[str | Path]) -> str:
    return f"set({' '.join(f'[==[{word}]==]' for word in (variable, *values))})\n"
