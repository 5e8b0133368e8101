"""Which of the repository's classes are on a harness's class path, and which of them it uses.

The JVM loads a class when it is first needed, so one that is never loaded has not run.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath

from fuzzgate.engines.jazzer.classpath import classes_in
from fuzzgate.engines.libfuzzer import flags
from fuzzgate.engines.libfuzzer.program import STARTUP_SECONDS, LibFuzzerProgram
from fuzzgate.model.errors import ToolError
from fuzzgate.system import process
from fuzzgate.system.files import link_numbered

INSTRUMENTED = re.compile(r"^INFO: Instrumented ([\w.$]+)", re.MULTILINE)

_LOADED = re.compile(rb"(?:\[class,load *\]|\[Loaded) ([\w.$]+)")
SUFFIXES = (".java", ".kt", ".scala", ".groovy")

Replay = Callable[[Sequence[str | Path], Path, Sequence[str]], process.Command]
"""Makes a command of Jazzer's arguments, a scratch folder and the JVM's options."""


class JvmReach:
    def __init__(
        self,
        program: LibFuzzerProgram,
        replay: Replay,
        class_name: str,
        classpath: Sequence[Path],
        instrumented: Iterable[str],
    ) -> None:
        """`instrumented`: the classes that Jazzer has met so far, which saves starting a JVM."""
        self._program = program
        self._replay = replay
        self._class_name = class_name
        self._classpath = classpath
        self._instrumented = sorted(instrumented)

    def harness_file(self) -> str | None:
        return next(self._sources([self._class_name]), None)

    def linked(self) -> Iterator[str]:
        for entry in self._classpath:
            yield from self._sources(name.removesuffix(".class") for name in classes_in(entry))

    def executed(self, inputs: Sequence[Path]) -> Iterator[str]:
        yield from self._sources(self._instrumented)
        # The user's flags may keep Jazzer from instrumenting the classes that ran.
        program, loaded = self._program, list[bytes]()
        with program.builder.scratch() as scratch:
            links = link_numbered(inputs, scratch / "inputs")
            arguments = [*flags.for_replay(program.flags), f"-artifact_prefix={scratch}/"]
            done = process.run(
                self._replay(["--hooks=false", *arguments, *links], scratch, ["-verbose:class"]),
                timeout=STARTUP_SECONDS,
                on_lines=lambda lines: loaded.extend(_LOADED.findall(lines)),
            )
        if not done.succeeded or not loaded:
            raise ToolError(f"the JVM {done.ending} as it listed its classes", done.log)
        yield from self._sources(name.decode() for name in loaded)

    def _sources(self, classes: Iterable[str]) -> Iterator[str]:
        """A class that is not named after its file gets its package's first."""
        for name in classes:
            path = PurePosixPath(name.replace(".", "/").partition("$")[0])
            files = self._by_package.get(str(path.parent), [])
            stems = (path.name, path.name.removesuffix("Kt"))
            named = [file for file in files if PurePosixPath(file).stem in stems]
            yield from named or (files[:1] if path.parent.parts else [])

    @cached_property
    def _by_package(self) -> dict[str, list[str]]:
        """Each source file, under every ending of its folder's path."""
        index = defaultdict(list)
        for file in self._program.builder.checkout.sources.files:
            folders = file.split("/")[:-1]
            for start in range(len(folders) + 1) if file.endswith(SUFFIXES) else ():
                index["/".join(folders[start:]) or "."].append(file)
        return index
