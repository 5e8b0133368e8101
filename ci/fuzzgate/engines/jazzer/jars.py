"""Jazzer itself: fetched once by the user's Maven, which knows their mirrors and proxies."""

import os
import tempfile
from pathlib import Path

from fuzzgate.engines.workspace import Builder

VERSION = "0.30.0"
ARTIFACTS = ("jazzer", "jazzer-api")


def path_of(artifact: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    return cache / "fuzzgate" / "jazzer" / f"{artifact}-{VERSION}.jar"


def fetch(builder: "Builder") -> None:
    for artifact in ARTIFACTS:
        if (jar := path_of(artifact)).is_file():
            continue
        jar.parent.mkdir(parents=True, exist_ok=True)
        # Away from the project's pom.xml, and beside the jar, so that it arrives whole.
        with tempfile.TemporaryDirectory(dir=jar.parent) as folder:
            wanted = f"-Dartifact=com.code-intelligence:{artifact}:{VERSION}"
            argv = ["mvn", "-B", "-q", "dependency:copy", wanted, f"-DoutputDirectory={folder}"]
            # The target's options are meant for its own JVM.
            env = {"JDK_JAVA_OPTIONS": os.environ.get("JDK_JAVA_OPTIONS", "")}
            builder.step(argv, f"fetching {jar.name} with Maven", cwd=Path(folder), env=env)
            Path(folder, jar.name).replace(jar)
