"""Jazzer itself: fetched once by the user's Maven, which knows their mirrors and proxies."""

import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import InstallError
from fuzzgate.system.files import user_cache

VERSION = "0.30.0"


class Jar(NamedTuple):
    group: str
    artifact: str
    version: str
    classifier: str = ""

    @property
    def path(self) -> Path:
        return user_cache() / "jazzer" / f"{'-'.join(filter(None, self[1:]))}.jar"

    @property
    def coordinates(self) -> str:
        return ":".join([*self[:3], "jar", self.classifier]).rstrip(":")


JAZZER, API, JUNIT_SUPPORT = (
    Jar("com.code-intelligence", name, VERSION) for name in ("jazzer", "jazzer-api", "jazzer-junit")
)


def version_in(classpath: Sequence[Path], artifact: str) -> str:
    """The first one's, which is the one that counts. Empty if there is none."""
    names = (re.fullmatch(rf"{artifact}-(\d.*)\.jar", entry.name) for entry in classpath)
    return next((name[1] for name in names if name), "")


def ahead_of(builder: Builder, wanted: Sequence[Jar], classpath: Sequence[Path]) -> list[Path]:
    """The jars to put ahead of a class path: those that it lacks, unless its Jazzer is newer."""

    def numbers(version: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", version)]

    if numbers(version_in(classpath, JAZZER.artifact)) > numbers(VERSION):
        wanted = [jar for jar in wanted if jar.group != JAZZER.group]
    lacking = (jar for jar in wanted if version_in(classpath, jar.artifact) != jar.version)
    return [fetch(builder, jar) for jar in lacking]


def fetch(builder: Builder, jar: Jar) -> Path:
    def download() -> None:
        jar.path.parent.mkdir(parents=True, exist_ok=True)
        # Away from the project's pom.xml, and beside the jar, so that it arrives whole.
        with tempfile.TemporaryDirectory(dir=jar.path.parent) as folder:
            options = [f"-Dartifact={jar.coordinates}", f"-DoutputDirectory={folder}"]
            argv = ["mvn", "-B", "-q", "dependency:copy", *options]
            # The target's options are meant for its own JVM.
            env = {"JDK_JAVA_OPTIONS": os.environ.get("JDK_JAVA_OPTIONS", "")}
            what = f"fetching {jar.path.name} with Maven"
            builder.step(argv, what, cwd=Path(folder), env=env, error=InstallError)
            Path(folder, jar.path.name).replace(jar.path)

    if not jar.path.is_file():
        builder.workspace.once(jar, download)
    return jar.path
