"""JaCoCo's agent on a replay, of the repository's classes that the harness can lead to."""

import copy
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from fuzzgate.engines.builds import harness_of
from fuzzgate.engines.coverage import (
    Function,
    Measurement,
    Meter,
    measurement_of,
    output_of,
    profile,
)
from fuzzgate.engines.jazzer import jars
from fuzzgate.engines.jazzer.harness import JazzerHarness
from fuzzgate.engines.jazzer.layout import package_of
from fuzzgate.engines.jazzer.reach import SUFFIXES
from fuzzgate.engines.workspace import Builder

# The JaCoCo inside Jazzer sees only what libFuzzer keeps, and lists no lines that ran.
_AGENT = jars.Jar("org.jacoco", "org.jacoco.agent", "0.8.14", "runtime")
_CLI = jars.Jar("org.jacoco", "org.jacoco.cli", _AGENT.version, "nodeps")


class JvmMeter(Meter):
    def __init__(self, builder: Builder) -> None:
        super().__init__(builder)
        harness = harness_of(builder)
        assert isinstance(harness, JazzerHarness)
        self._harness = harness
        self._agent, self._cli = jars.fetch(builder, _AGENT), jars.fetch(builder, _CLI)
        self._sources = builder.workspace.once("JVM sources", lambda: _sources_of(builder))
        self._packages = {str(name.parent).removeprefix(".") for name in self._sources}

    def measure(self, inputs: Sequence[Path]) -> Measurement:
        classes = dict(reversed([*_classes_in(self._harness.classpath, self._packages)]))
        with self.builder.scratch() as scratch:
            passing = profile(self._with_agent(scratch / "probes", classes), inputs, self.timeout)
            measurement = measurement_of("JaCoCo", inputs, passing)
            report = self._report(scratch, classes)
        ran = [found.attrib["name"] for found in report.iter("class") if _has_run(found)]
        linked = self._named_from(ran, classes)
        for package in report.iter("package"):
            for name, source in _by_name(package.iter("sourcefile")).items():
                own = [c for c in package.iter("class") if c.get("sourcefilename") == name]
                path = self._sources.get(PurePosixPath(package.attrib["name"], name))
                if path and not linked.isdisjoint(_by_name(own)):
                    _read(source, own, measurement, str(path))
        return measurement

    def _with_agent(self, probes: Path, classes: Iterable[str]) -> JazzerHarness:
        """Without Jazzer's own instrumentation, which JaCoCo would take for other classes."""
        starts = {"".join(name.partition("/")[:2]) for name in classes}
        includes = ":".join(sorted(f"{start.replace('/', '.')}*" for start in starts))
        options = f"destfile={probes},includes={includes},excludes=com.code_intelligence.*"
        harness = copy.copy(self._harness)
        harness.argv = [*harness.argv, f"-javaagent:{self._agent}={options}"]
        harness.flags = ["--hooks=false", *harness.flags]
        return harness

    def _report(self, scratch: Path, classes: Mapping[str, bytes]) -> ElementTree.Element:
        # One class of each name, as JaCoCo demands.
        with zipfile.ZipFile(scratch / "classes.jar", "w") as jar:
            for name, content in classes.items():
                jar.writestr(f"{name}.class", content)
        java = [self._harness.argv[0], "-XX:TieredStopAtLevel=1", "-jar", self._cli]
        files = ["--classfiles", f"{scratch}/classes.jar", "--xml", f"{scratch}/report.xml"]
        # The target's options are meant for its own JVM.
        env = {**self._harness.env, "JDK_JAVA_OPTIONS": ""}
        output_of(self.builder, [*java, "report", scratch / "probes", *files], env=env)
        return ElementTree.parse(scratch / "report.xml").getroot()

    def _named_from(self, roots: Iterable[str], classes: Mapping[str, bytes]) -> set[str]:
        """The JVM links a class on first use. No seed helps one that no class of these names."""
        folders = [f"{re.escape(package)}/" for package in self._packages if package]
        own_name = re.compile(rf"(?:{'|'.join(folders)})[\w$/]+".encode())
        # Without a package, a name cannot be told from the bytes before it.
        unpackaged = [name for name in classes if "/" not in name]
        linked, pending = set[str](), list(roots)
        while pending:
            if (name := pending.pop()) in classes and name not in linked:
                linked.add(name)
                pending += (found.decode() for found in own_name.findall(classes[name]))
                pending += (other for other in unpackaged if other.encode() in classes[name])
        return linked


def _sources_of(builder: Builder) -> dict[PurePosixPath, Path]:
    """Each source file by its package and name, which is all that a class says of it."""
    sources, found = builder.checkout.sources, {}
    for file in sources.files:
        if file.endswith(SUFFIXES) and (source := sources.find(file)):
            package = package_of("\n".join(source.lines)).split(".")
            found[PurePosixPath(*package, PurePosixPath(file).name)] = builder.root / file
    return found


def _classes_in(classpath: Sequence[Path], packages: set[str]) -> Iterator[tuple[str, bytes]]:
    def is_own(name: str) -> bool:
        return name.endswith(".class") and name.rpartition("/")[0] in packages

    for entry in classpath:
        for file in entry.rglob("*.class"):
            if is_own(name := str(file.relative_to(entry))):
                yield name.removesuffix(".class"), file.read_bytes()
        if zipfile.is_zipfile(entry):
            with zipfile.ZipFile(entry) as jar:
                for name in filter(is_own, jar.namelist()):
                    yield name.removesuffix(".class"), jar.read(name)


def _by_name(elements: Iterable[ElementTree.Element]) -> dict[str, ElementTree.Element]:
    return {element.attrib["name"]: element for element in elements}


def _has_run(element: ElementTree.Element) -> bool:
    return any(counter.get("covered") != "0" for counter in element.findall("counter"))


def _read(
    source: ElementTree.Element,
    classes: Iterable[ElementTree.Element],
    measurement: Measurement,
    path: str,
) -> None:
    file = measurement.files[path]
    for line in source.iter("line"):
        file.hits[int(line.attrib["nr"])] = int(line.get("ci") != "0")
    lines = sorted(file.hits)
    for owner in classes:
        for method in owner.findall("method[@line]"):
            # JaCoCo gives a method's first line, and how many lines it has.
            first, counts = int(method.attrib["line"]), method.findall("counter[@type='LINE']")[0]
            count = int(counts.attrib["missed"]) + int(counts.attrib["covered"])
            last = lines[lines.index(first) :][:count][-1]
            name = f"{owner.attrib['name'].replace('/', '.')}.{method.attrib['name']}"
            file.functions.append(Function(name, first, last, int(_has_run(method))))
