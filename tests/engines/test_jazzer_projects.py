"""Jazzer in Maven and Gradle projects, and JUnit's @FuzzTest, with the real tools."""

import shutil

import pytest

from fuzzgate.adopt.discovery import discover, unlisted
from fuzzgate.store.catalog import parse_catalog
from support.builders import subjects
from support.kits.jazzer import NEEDS, QUICK_START
from support.project import ROOT, Project

needs_maven = pytest.mark.needs(*NEEDS, "maven-repository")
pytestmark = pytest.mark.xdist_group("jazzer-projects")

CASE = ROOT / "tests/cases/junit-fuzztest"
INPUTS = "src/test/resources/demo/FormsTestInputs"
ENV = {
    "MAVEN_OPTS": f"-Dmaven.repo.local={ROOT / '.toolchains/maven-repository'} "
    "-XX:TieredStopAtLevel=1"
}
FORMS = """
package demo;

import com.code_intelligence.jazzer.junit.FuzzTest;
import com.code_intelligence.jazzer.mutation.annotation.NotNull;
import org.junit.jupiter.api.*;
import org.junit.jupiter.params.provider.ValueSource;

class FormsTest {
  boolean ready;

  @BeforeEach
  void prepare() { ready = true; }

  @FuzzTest(maxExecutions = 1)
  void bytes(byte[] data) {
    Assertions.assertTrue(ready);
    String text = new String(data);
    if (text.startsWith("bad") || text.equals("1999")) Dates.year(text);
    while (data.length == 5000) Thread.yield();
  }

  @ValueSource(strings = {"2024", "?"})
  @FuzzTest
  void text(@NotNull String text) {
    if (text.equals("?")) Dates.year(text);
  }

  @Disabled @FuzzTest
  void off(byte[] data) {}
}
"""


def adopt(project):
    project.write(".mvn/maven.config", "--offline")
    project.run("init", expect=0)
    defaults = f"defaults: {{args: {QUICK_START['args']}}}\n"
    project.write("fuzz/targets.yml", project.read("fuzz/targets.yml") + defaults)
    return project.commit()


@pytest.fixture(scope="module")
def adopted(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("junit") / "my project")
    shutil.copytree(CASE, project.root, dirs_exist_ok=True)
    project.write("src/test/java/demo/FormsTest.java", FORMS)
    project.write(f"{INPUTS}/shared", b"fine")
    project.write(f"{INPUTS}/bytes/later", b"fine, too")
    project.write(f"{INPUTS}/bytes/deeper/own", b"bad!")
    return project, adopt(project)


@pytest.fixture
def junit(adopted):
    project, commit = adopted
    project.git("reset", "-q", "--hard", commit)
    project.git("clean", "-qfd")
    return project


@needs_maven
def test_a_fuzz_test_is_fuzzed_and_its_project_is_built_once_outside_the_checkout(junit):
    result = junit.smoke("DatesTest-year", env=ENV, expect=1)
    assert result.findings[0]["title"] == "NumberFormatException in Dates.year"
    assert result.findings[0]["location"]["file"] == "src/main/java/demo/Dates.java"
    assert result.leg["toolchain"].startswith("Jazzer 0.30.0")  # Not the project's older one.
    ignored = junit.git("status", "--porcelain", "--ignored").split("\n")
    assert ignored == ["!! .fuzzgate/", "!! fuzz-out/"]
    again = junit.run("check", "DatesTest-trimmed", env=ENV, expect=0)
    assert "Nothing has changed" in again.text("logs/DatesTest-trimmed/check.log")


@needs_maven
def test_the_inputs_folders_are_seeds_and_a_failing_one_is_minimized(junit):
    result = junit.run("replay", "FormsTest-bytes", env=ENV, expect=1)
    assert (result.leg["corpus"], result.leg["replayed"]) == (f"{INPUTS}/bytes", 3)
    assert f"the repository's own test input {INPUTS}/bytes/deeper/own fails" in result.stdout
    assert result.finding["title"] == "NumberFormatException in Dates.year"
    result = junit.run("triage", "FormsTest-bytes", f"{INPUTS}/bytes", env=ENV, expect=1)
    assert result.input_of(result.finding) == b"bad"


@needs_maven
def test_a_value_source_gives_seeds(junit):
    result = junit.run("replay", "FormsTest-text", env=ENV, expect=1)
    assert result.leg["replayed"] == 3
    assert result.finding["message"] == 'For input string: "?"'


@needs_maven
def test_fuzzing_takes_its_seeds_and_its_budget_from_fuzzgate_alone(junit, monkeypatch):
    monkeypatch.setenv("MAVEN_OPTS", ENV["MAVEN_OPTS"])
    junit.write(f"{INPUTS}/bytes/hangs", b"x" * 5000)  # Longer than the fuzzer makes them.
    catalog = parse_catalog((junit.root / "fuzz/targets.yml").read_bytes())
    keys = catalog.targets["FormsTest-bytes"].model_dump(by_alias=True, exclude_unset=True)
    with subjects(junit, **keys) as make:
        subject = make()
        result, watcher = subject.fuzz(b"seed", timeout=20)
        assert result.executions > 100
        assert "hang" not in [found.failure.kind for found in watcher.failing_inputs]
        for data in (b"a", b"b", b"1999"):
            (subject.corpus / data.decode()).write_bytes(data)
        with subject.builder.scratch() as kept:
            subject.harness.prune(subject.corpus, kept)
            inputs = {file.read_bytes() for file in kept.iterdir()}
        assert b"1999" in inputs
        assert not {b"a", b"b"} <= inputs


@needs_maven
def test_a_test_that_junit_would_not_run_fails_the_check(junit):
    junit.edit("fuzz/targets.yml", "method: text", "method: 'off'")
    error = junit.run("check", "FormsTest-text", env=ENV, expect=3).leg["error"]
    assert "a @FuzzTest named off that is not disabled" in error


LIBRARY = """
package demo;

public class Table {
  public static int last(byte[] data) { return data[data.length]; }
}
"""
HARNESS = """
package tools;

public class TableFuzzer {
  public static void fuzzerTestOneInput(byte[] data) { demo.Table.last(data); }
}
"""
FOUND = "ArrayIndexOutOfBoundsException in Table.last"


def wrapper(project, name, program):
    """One that downloads nothing, and shows that it was used."""
    project.write(name, f'echo through the wrapper\nexec {program} "$@"\n')


@needs_maven
def test_a_maven_module_gets_its_siblings_and_a_harness_outside_the_source_sets(project):
    def pom(name, more):
        return f"""
        <project xmlns="http://maven.apache.org/POM/4.0.0"><modelVersion>4.0.0</modelVersion>
          <groupId>demo</groupId><artifactId>{name}</artifactId><version>1-SNAPSHOT</version>
          <properties>
            <maven.compiler.source>8</maven.compiler.source>
            <maven.compiler.target>8</maven.compiler.target>
          </properties>
          {more}
        </project>
        """

    modules = "<modules><module>core</module><module>tools</module></modules>"
    core = "<groupId>demo</groupId><artifactId>core</artifactId><version>1-SNAPSHOT</version>"
    project.write("pom.xml", pom("all", f"<packaging>pom</packaging>{modules}"))
    project.write("core/pom.xml", pom("core", "<build><directory>made</directory></build>"))
    project.write(
        "tools/pom.xml",
        pom("tools", f"<dependencies><dependency>{core}</dependency></dependencies>"),
    )
    project.write("core/src/main/java/demo/Table.java", LIBRARY)
    project.write("tools/src/test/java/tools/TableFuzzer.java", HARNESS)
    project.write("fuzz/OuterFuzzer.java", HARNESS.replace("TableFuzzer", "OuterFuzzer"))
    wrapper(project, "mvnw", "mvn")
    adopt(project)
    for target in ("TableFuzzer", "OuterFuzzer"):
        assert FOUND in project.run("repro", target, "pom.xml", env=ENV, expect=1).stdout
    assert project.git("status", "--porcelain") == ""


@pytest.mark.needs(*NEEDS, "gradle")
def test_gradle_is_asked_for_the_class_path_of_the_harnesss_own_source_set(project, tmp_path):
    project.write("settings.gradle", "include 'core', 'tools'")
    project.write("core/build.gradle", "plugins { id 'java-library' }")
    project.write(
        "tools/build.gradle",
        """
        plugins { id 'java' }
        sourceSets { fuzz { java.srcDir 'harnesses' } }
        dependencies { fuzzImplementation project(':core') }
        """,
    )
    project.write("core/src/main/java/demo/Table.java", LIBRARY)
    project.write("tools/harnesses/tools/TableFuzzer.java", HARNESS)
    project.write("tools/src/test/java/Broken.java", "no Java")
    wrapper(project, "gradlew", "gradle --offline")
    adopt(project)
    env = {"GRADLE_USER_HOME": str(tmp_path / "gradle")}
    result = project.run("triage", "TableFuzzer", "gradlew", "--no-minimize", env=env, expect=1)
    assert result.finding["title"] == FOUND
    assert "through the wrapper" in result.text("logs/TableFuzzer/check.log")
    assert project.git("status", "--porcelain") == ""


def entries(project):
    return {found.harness.name: dict(found.harness.keys) for found in discover(project.root)}


def test_each_fuzz_test_is_a_target_and_a_forgotten_one_is_noticed(project):
    shutil.copytree(CASE, project.root, dirs_exist_ok=True)
    shared = {"class": "demo.DatesTest", "harness": "src/test/java/demo/DatesTest.java"}
    assert entries(project) == {
        "DatesTest-year": {**shared, "method": "year"},
        "DatesTest-trimmed": {**shared, "method": "trimmed"},
    }
    project.catalog({"t": {"engine": "jazzer", **shared, "method": "year"}})
    catalog = parse_catalog((project.root / "fuzz/targets.yml").read_bytes())
    assert [found.harness.name for found in unlisted(project.root, catalog)] == [
        "DatesTest-trimmed"
    ]


def test_discovery_reads_nested_classes_and_passes_over_mentions(project):
    source = """
    package a.b;
    class Zip {
      // void fuzzerTestOneInput(byte[] data) {}
      String mention = "@FuzzTest void quoted(byte[] data) {}";
      @Test void calls() { Other.fuzzerTestOneInput(bytes); }
      @Nested class Entries {
        @com.code_intelligence.jazzer.junit.FuzzTest(maxDuration = "1m") void name(String s) {}
      }
      @Disabled("slow") @Nested class Off { @FuzzTest void all(String s) {} }
      abstract class Base { @FuzzTest void any(String s) {} }
    }
    """
    project.write("core/build.gradle.kts", "")
    project.write("core/src/test/java/a/b/Zip.java", source)
    assert entries(project) == {
        "Zip-name": {
            "class": "a.b.Zip$Entries",
            "method": "name",
            "harness": "core/src/test/java/a/b/Zip.java",
            "dir": "core",
        }
    }
