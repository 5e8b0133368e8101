"""Finds `fuzzerTestOneInput` classes, and guesses their builds from the files around them."""

import posixpath
import re
from functools import partial
from pathlib import PurePosixPath
from shlex import quote

from fuzzgate.engines.conventions import LazyKeys, companions, is_alone, target_names, text_of
from fuzzgate.engines.discovery import Discoverer, Discovery
from fuzzgate.engines.jazzer import JazzerTarget
from fuzzgate.system.sources import SourceTree

_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_ENTRY = re.compile(r"\bvoid\s+fuzzerTestOneInput\s*\(")
_PACKAGE = re.compile(r"^[ \t]*package\s+([\w.]+)", re.MULTILINE)
_SOURCE_SET = re.compile(r"(?:^|/)src/(main|test)/java/")
_GRADLE = ("build.gradle", "build.gradle.kts")
_JAVAC = 'javac -g -d "$OUT" -cp "$JAZZER_API_PATH"'
_GUESSED = "a guess: check that `build` and `classpath` cover the code and its dependencies"
_LISTING = '"$OUT/classpath"'


def discover(tree: SourceTree) -> list[Discovery]:
    codes = {
        file: _COMMENT.sub(" ", text)
        for file in tree.files
        if file.endswith(".java") and "fuzzerTestOneInput" in (text := text_of(tree, file))
    }
    files = [file for file, code in codes.items() if _ENTRY.search(code)]

    def keys(name: str, file: str) -> dict[str, object]:
        package = declared[1] if (declared := _PACKAGE.search(codes[file])) else ""
        build, classpath = _build(tree, file, package)
        return {
            "class": f"{package}.{PurePosixPath(file).stem}".lstrip("."),
            "build": build,
            **({"classpath": classpath} if classpath else {}),
            **companions(tree, name, file, alone=is_alone(file, files)),
        }

    return [
        Discovery(name, file, LazyKeys(partial(keys, name, file)), _GUESSED)
        for file, name in target_names(files).items()
    ]


def _build(tree: SourceTree, file: str, package: str) -> tuple[str, list[str]]:
    """The script, and the class path."""
    if modules := _folders_with(tree, file, "pom.xml"):
        build, classpath = _maven(tree, modules[0], modules[-1], file)
    elif modules := _folders_with(tree, file, *_GRADLE):
        build, classpath = _gradle(tree, modules[0], modules[-1], file)
    else:
        roots = quote(":".join(_source_roots(tree, file, package)))
        return f"{_JAVAC} -sourcepath {roots} {quote(file)}", []
    if _source_set(file):
        return build, classpath
    # No build tool compiles a harness that lies outside its source sets.
    entries = (f'"$(cat {_LISTING})"' if e.startswith("@") else quote(e) for e in classpath)
    return f"{build}\n{_JAVAC}:{':'.join(entries)} {quote(file)}", ["$OUT", *classpath]


def _maven(tree: SourceTree, module: str, top: str, file: str) -> tuple[str, list[str]]:
    choice = "" if top == "." else f" -f {quote(top)}/pom.xml"
    if module != top:
        choice += f" -pl {quote(posixpath.relpath(module, top))} -am"
    in_tests = _source_set(file) == "test"
    goals = f"{'test-compile' if in_tests else 'compile'} dependency:build-classpath"
    folders = ["target/test-classes"] if in_tests else []
    if any(name.startswith(_below(module, "src/main") + "/") for name in tree.files):
        folders.append("target/classes")
    classpath = [_below(module, folder) for folder in folders]
    return f"mvn -B -q{choice} {goals} -Dmdep.outputFile={_LISTING}", [
        *classpath,
        "@$OUT/classpath",
    ]


def _gradle(tree: SourceTree, module: str, top: str, file: str) -> tuple[str, list[str]]:
    wrapper = _below(top, "gradlew")
    program = quote(f"./{wrapper}") if wrapper in tree.files else "gradle"
    task = "testClasses" if _source_set(file) == "test" else "classes"
    folders = "build/classes/*/*" if _source_set(file) else "build/classes/java/main"
    return f"{program} --no-daemon -q -p {quote(module)} {task}", [_below(module, folders)]


def _source_set(file: str) -> str:
    return found[1] if (found := _SOURCE_SET.search(file)) else ""


def _folders_with(tree: SourceTree, file: str, *names: str) -> list[str]:
    """The folders above a file that hold one of these, nearest first."""
    folders = map(str, PurePosixPath(file).parents)
    return [f for f in folders if any(_below(f, name) in tree.files for name in names)]


def _source_roots(tree: SourceTree, file: str, package: str) -> list[str]:
    """The folders in which packages start. One file of each folder says where that is."""
    samples = {posixpath.dirname(f): f for f in tree.files if f.endswith(".java")}
    declared = {folder: _PACKAGE.search(text_of(tree, f)) for folder, f in samples.items()}
    packages = {folder: found[1] if found else "" for folder, found in declared.items()}
    packages[posixpath.dirname(file)] = package
    roots = (f.removesuffix(name.replace(".", "/")).rstrip("/") for f, name in packages.items())
    return sorted({root or "." for root in roots})


def _below(folder: str, name: str) -> str:
    return str(PurePosixPath(folder, name))


def covers(name: str, target: JazzerTarget, found: Discovery) -> bool:
    return target.class_name.rpartition(".")[2] == PurePosixPath(found.file).stem


DISCOVERER = Discoverer(discover, covers)
