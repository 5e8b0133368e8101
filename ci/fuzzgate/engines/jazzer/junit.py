"""A `@FuzzTest`. Jazzer starts JUnit, and then runs the method as it does any harness."""

import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from fuzzgate.engines.jazzer import JazzerTarget
from fuzzgate.engines.jazzer.classpath import classes_in
from fuzzgate.engines.jazzer.harness import NO_CORPUS, JazzerHarness
from fuzzgate.engines.jazzer.jars import JUNIT_SUPPORT, Jar, version_in
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError
from fuzzgate.system import process
from fuzzgate.system.files import walk_files


class FuzzTestHarness(JazzerHarness):
    goes_on_after = b"== libFuzzer crashing input ==\n"

    def __init__(
        self,
        builder: Builder,
        target: JazzerTarget,
        ours: Sequence[Path],
        classpath: Sequence[Path],
    ) -> None:
        self._test = target
        self._folder = builder.workspace.scratch / "junit" / builder.leg.name
        # Jazzer would load all the inputs on the class path, also those that hang. These are none.
        (self._folder / "empty" / target.inputs_resource).mkdir(parents=True)
        super().__init__(builder, target, [self._folder / "empty", *ours], classpath)
        homes = (builder.root, builder.checkout.state)
        own = [entry for entry in classpath if any(map(entry.is_relative_to, homes))]
        # As a variable, it gives way to the project's own setting.
        self.env = {"JAZZER_INSTRUMENT": _packages_in(own), **self.env}

    def _load(self, class_name: str, scratch: Path) -> tuple[process.Finished, list[Path]]:
        done = self._start_only(scratch)
        if NO_CORPUS not in done.log:
            raise ToolError(
                f"Jazzer {done.ending} as it loaded {class_name}. That class needs a @FuzzTest "
                f"named {self._test.method} that is not disabled, and whose set-up succeeds.",
                done.log,
            )
        # Jazzer has written out what `@ValueSource` and its kin give.
        written = sorted(scratch.glob("jazzer-java-seeds*/seed-*"))
        arguments = [Path(shutil.copy(seed, self._folder)) for seed in written]
        # The files directly in a class's folder are inputs of all its tests.
        own = self._test.inputs_folder(self.builder.root)
        files = [*sorted(filter(Path.is_file, own.parent.glob("*"))), *walk_files(own)]
        return done, [*(file for file in files if not file.name.startswith(".git")), *arguments]


def jars_for(classpath: Sequence[Path]) -> list[Jar]:
    """Maven and Gradle bring the engine and the launcher only as they run tests themselves."""
    if not (jupiter := version_in(classpath, "junit-jupiter-api")):
        raise ToolError(
            "a @FuzzTest needs junit-jupiter-api on its class path. "
            "Add com.code-intelligence:jazzer-junit to the dependencies of the project's tests."
        )
    platform = re.sub(r"^5\.", "1.", jupiter)
    # The parts of JUnit work together only if they are of one release.
    return [
        JUNIT_SUPPORT,
        *(Jar("org.junit.jupiter", f"junit-jupiter-{n}", jupiter) for n in ("engine", "params")),
        *(
            Jar("org.junit.platform", f"junit-platform-{name}", platform)
            for name in ("commons", "engine", "launcher")
        ),
    ]


def _packages_in(entries: Iterable[Path]) -> str:
    """As a value of `jazzer.instrument`. By default Jazzer leaves out the project's own jars."""
    folders = {PurePosixPath(name).parent for entry in entries for name in classes_in(entry)}
    named = {folder for folder in folders if folder.parts and folder.parts[0] != "META-INF"}
    outermost = sorted(folder for folder in named if named.isdisjoint(folder.parents))
    unnamed = ["*"] if PurePosixPath() in folders else []
    return ",".join([*unnamed, *(".".join([*folder.parts, "**"]) for folder in outermost)])
