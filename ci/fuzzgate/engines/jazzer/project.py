"""Builds a harness with the Maven or Gradle project around it, and asks for its class path."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from xml.etree import ElementTree

from fuzzgate.engines.incremental.recipe import Site
from fuzzgate.engines.jazzer.layout import GRADLE, MAVEN, is_harness, package_of, source_root
from fuzzgate.model.errors import ToolError

LISTING = "classpath"
"""The file in `$OUT` that holds the answer."""

MAVEN_QUESTIONS = (
    "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:build-classpath",
    "org.apache.maven.plugins:maven-help-plugin:3.4.0:effective-pom",
)
_DEPENDENCIES = "fuzzgate.classpath"
_TOO_OLD = re.compile(r"Source option [\d.]+ is no longer supported")
_SETTINGS = ("settings.gradle", "settings.gradle.kts")


@dataclass(frozen=True)
class Project:
    sources: str
    """The folder in which the harness's packages start."""
    words: Sequence[str] = ()

    def home(self, root: Path) -> None:
        return None

    def follow(self, site: Site) -> None:
        sources = site.root / self.sources
        module = next(_folders_with(site, sources, MAVEN, *GRADLE), None)
        if module is None:
            raise ToolError(
                f"there is no pom.xml or Gradle script in or above {self.sources}. "
                "Compile the harness in a `build` script."
            )
        ask = _ask_maven if (module / MAVEN).is_file() else _ask_gradle
        # Both tools also list the output folders of sources that the project does not have.
        entries = [entry for entry in dict.fromkeys(ask(site, module, sources)) if entry.exists()]
        if left_out := list(_not_compiled(sources, entries)):
            entries.insert(0, _compile(site, sources, left_out, entries))
        (site.out / LISTING).write_text(_joined(entries))


def _ask_maven(site: Site, module: Path, _: Path) -> Iterator[Path]:
    """The class path of the module's tests. For a parent, those of all its modules."""
    described = site.objects / "effective-pom.xml"
    goals = ["-B", "-ntp", "test-compile", *MAVEN_QUESTIONS, f"-Doutput={described}"]
    goals += [f"-Dmdep.outputFile=${{project.build.directory}}/{_DEPENDENCIES}"]
    maven = _tool(site, module, "mvnw", "mvn")
    is_parent = b"<packaging>pom</packaging>" in (module / MAVEN).read_bytes()

    def build(*choice: str | Path) -> None:
        try:
            maven(*goals, *choice)
        except ToolError as error:
            if not _TOO_OLD.search(error.log):
                raise
            # An old Maven asks for Java 5 if the project names no version.
            maven(*goals, *choice, "-Dmaven.compiler.source=8", "-Dmaven.compiler.target=8")

    # From the top, so that sibling modules come from this checkout and not from ~/.m2.
    for top in reversed([*_folders_with(site, module, MAVEN)][1:]):
        try:
            build("-f", top / MAVEN, "-am", "-pl", ",".join(_selection(top, module, is_parent)))
            break
        except ToolError as error:
            if "Could not find the selected project in the reactor" not in error.log:
                raise
    else:
        build("-f", module / MAVEN)
    root = ElementTree.parse(described).getroot()
    builds = root.findall("{*}project/{*}build") or root.findall("{*}build")
    # Maven lists a module after those that it needs.
    for section in reversed(builds if is_parent else builds[-1:]):
        for name in ("testOutputDirectory", "outputDirectory"):
            yield Path(section.findtext(f"{{*}}{name}", ""))
        yield from _listed(Path(section.findtext("{*}directory", ""), _DEPENDENCIES))


def _selection(top: Path, module: Path, is_parent: bool) -> Iterator[str]:
    yield str(module.relative_to(top))
    if is_parent:
        for child in ElementTree.parse(module / MAVEN).findall("{*}modules/{*}module"):
            yield os.path.relpath(module / (child.text or "").strip(), top)


def _ask_gradle(site: Site, module: Path, sources: Path) -> Iterator[Path]:
    answers = site.objects / "classpaths"
    answers.mkdir(exist_ok=True)
    _tool(site, module, "gradlew", "gradle")(
        *("--no-daemon", "--console=plain", "--init-script"),
        str(files(__package__) / "classpath.gradle"),
        *("--project-dir", next(_folders_with(site, module, *_SETTINGS), module)),
        *("-Dorg.gradle.configuration-cache=false", "-Dorg.gradle.configureondemand=false"),
        *(f"-Pfuzzgate.sources={sources}", f"-Pfuzzgate.module={module}"),
        f"-Pfuzzgate.answers={answers}",
        "fuzzgateClasspath",
    )
    for answer in sorted(answers.iterdir()):
        yield from _listed(answer)
        answer.unlink()


def _tool(site: Site, module: Path, wrapper: str, installed: str) -> Callable[..., str]:
    """The wrapper pins the version that the project is written for."""
    if home := next(_folders_with(site, module, wrapper), None):
        # Not every checkout keeps the bit that makes it a program.
        return lambda *arguments: site.run("bash", f"./{wrapper}", *arguments, cwd=home)
    return lambda *arguments: site.run(installed, *arguments, cwd=module)


def _not_compiled(sources: Path, entries: Sequence[Path]) -> Iterator[Path]:
    """The harnesses that lie outside the project's source sets, as OSS-Fuzz's do."""
    for file in sorted(sources.rglob("*.java")):
        if is_harness(text := file.read_text(encoding="utf-8-sig", errors="replace")):
            package = package_of(text)
            compiled = Path(*package.split("."), f"{file.stem}.class")
            is_missing = not any((entry / compiled).exists() for entry in entries)
            if is_missing and source_root(file, package) == sources:
                yield file


def _compile(site: Site, sources: Path, harnesses: list[Path], entries: list[Path]) -> Path:
    classes = site.out / "classes"
    classes.mkdir()
    classpath = _joined([Path(site.env["JAZZER_API_PATH"]), *entries])
    javac = ["javac", "-g", "-proc:none", "-encoding", "UTF-8", "-d", str(classes)]
    site.run(*javac, "-cp", classpath, "-sourcepath", sources, *harnesses)
    return classes


def _folders_with(site: Site, start: Path, *names: str) -> Iterator[Path]:
    """From `start` up to the catalog's root."""
    for folder in (start, *start.parents):
        if folder.is_relative_to(site.root) and any((folder / name).is_file() for name in names):
            yield folder


def _listed(file: Path) -> list[Path]:
    return [Path(entry) for entry in file.read_text().strip().split(os.pathsep) if entry]


def _joined(entries: Sequence[Path]) -> str:
    return os.pathsep.join(map(str, entries))
