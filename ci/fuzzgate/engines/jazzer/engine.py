"""How a Jazzer target is built, and what it needs."""

import shutil

from fuzzgate.engines.abilities import DebugCase, DebugStep, Sources
from fuzzgate.engines.coverage import Meter
from fuzzgate.engines.jazzer import JazzerTarget, jars, junit
from fuzzgate.engines.jazzer.classpath import resolve
from fuzzgate.engines.jazzer.coverage import JvmMeter
from fuzzgate.engines.jazzer.debugging import jdb_steps
from fuzzgate.engines.jazzer.harness import JazzerHarness
from fuzzgate.engines.jazzer.project import LISTING, Project
from fuzzgate.engines.protocol import Engine, Harness
from fuzzgate.engines.values import BuildSettings, Toolchain
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.catalog import Leg
from fuzzgate.model.errors import ToolError


class Jazzer(Engine[JazzerTarget]):
    def build_settings(self, leg: Leg, target: JazzerTarget) -> BuildSettings:
        project = Project(str(target.sources)) if target.harness and not target.build else None
        return BuildSettings({"JAZZER_API_PATH": str(jars.API.path)}, recipe=project)

    def prepare(self, builder: Builder) -> None:
        jars.fetch(builder, jars.API)

    def build(self, builder: Builder, target: JazzerTarget) -> Harness:
        asked = [f"@$OUT/{LISTING}"] if isinstance(builder.recipe, Project) else []
        classpath = resolve(builder, [*asked, *target.classpath])
        needed = [jars.JAZZER, jars.API, *(junit.jars_for(classpath) if target.method else [])]
        harness = junit.FuzzTestHarness if target.method else JazzerHarness
        return harness(builder, target, jars.ahead_of(builder, needed, classpath), classpath)

    def sources(self, builder: Builder, target: JazzerTarget, harness: JazzerHarness) -> Sources:
        if not builder.recipe:
            raise ToolError("it runs classes that its build has not compiled")
        return Sources()

    def toolchain(self, target: JazzerTarget) -> Toolchain:
        needs = {
            "javac" if target.build or target.harness else "java": "default-jdk-headless",
            "mvn": "maven",
        }
        # A hosted runner has a JDK, and a second one could compile for another version.
        missing = [package for program, package in needs.items() if not shutil.which(program)]
        return Toolchain(
            programs=list(needs),
            debian_packages=missing,
            caches=[str(jars.API.path.parent)],
            version_script="java -version",
        )

    def unoptimized(self, builder: Builder, target: JazzerTarget) -> Builder:
        return builder

    def debugger(self, case: DebugCase, wanted: str | None) -> list[DebugStep]:
        return jdb_steps(case)

    def meter(self, builder: Builder, target: JazzerTarget) -> Meter:
        return JvmMeter(builder)


ENGINE = Jazzer()
