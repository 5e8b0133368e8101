"""How a Jazzer target is built, and what it needs."""

import shutil

from fuzzgate.engines.jazzer import JazzerTarget, jars
from fuzzgate.engines.jazzer.classpath import resolve
from fuzzgate.engines.jazzer.harness import JazzerHarness
from fuzzgate.engines.protocol import Engine, Harness
from fuzzgate.engines.values import BuildSettings, Toolchain
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.catalog import Leg


class Jazzer(Engine[JazzerTarget]):
    def build_settings(self, leg: Leg, target: JazzerTarget) -> BuildSettings:
        return BuildSettings({"JAZZER_API_PATH": str(jars.path_of("jazzer-api"))})

    def prepare(self, builder: Builder) -> None:
        builder.workspace.once("jazzer", lambda: jars.fetch(builder))

    def build(self, builder: Builder, target: JazzerTarget) -> Harness:
        self.prepare(builder)
        return JazzerHarness(builder, target.class_name, resolve(builder, target.classpath))

    def toolchain(self, target: JazzerTarget) -> Toolchain:
        needs = {"javac" if target.build else "java": "default-jdk-headless", "mvn": "maven"}
        # A hosted runner has a JDK, and a second one could compile for another version.
        missing = [package for program, package in needs.items() if not shutil.which(program)]
        return Toolchain(programs=list(needs), debian_packages=missing)


ENGINE = Jazzer()
