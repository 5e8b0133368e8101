"""Where JVM projects keep things."""

import re
from pathlib import PurePath
from typing import TypeVar

P = TypeVar("P", bound=PurePath)

MAVEN = "pom.xml"
GRADLE = ("build.gradle", "build.gradle.kts")
ENTRY = "fuzzerTestOneInput"

_PACKAGE = re.compile(r"^[ \t]*package\s+([\w.]+)", re.MULTILINE)


def is_harness(source: str) -> bool:
    """Quickly, so that only such files need to be parsed. It may merely mention the words."""
    return ENTRY in source or "com.code_intelligence.jazzer.junit" in source


def package_of(source: str) -> str:
    return declared[1] if (declared := _PACKAGE.search(source)) else ""


def source_root(file: P, package: str) -> P:
    """The folder in which its packages start, or its own if its path does not follow them."""
    folders = tuple(package.split("."))
    follows = package and file.parent.parts[-len(folders) :] == folders
    return file.parents[len(folders)] if follows else file.parent
