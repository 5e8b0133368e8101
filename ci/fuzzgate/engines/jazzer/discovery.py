"""Finds `fuzzerTestOneInput` classes and `@FuzzTest` methods."""

import posixpath
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from shlex import quote

from fuzzgate.engines.conventions import (
    LazyKeys,
    companions,
    is_alone,
    safe_name,
    target_names,
    text_of,
)
from fuzzgate.engines.discovery import Discoverer, Discovery
from fuzzgate.engines.jazzer import JazzerTarget
from fuzzgate.engines.jazzer.layout import ENTRY, GRADLE, MAVEN, is_harness, package_of, source_root
from fuzzgate.syntax import Language, parse
from fuzzgate.system.sources import SourceTree

_JAVAC = 'javac -g -d "$OUT" -cp "$JAZZER_API_PATH"'
_GUESSED = "a guess: check that `build` and `classpath` cover the code and its dependencies"


@dataclass(frozen=True)
class _Harness:
    file: str
    package: str
    classes: tuple[str, ...]
    """Its own last, after those that it is nested in."""
    method: str | None

    @property
    def class_name(self) -> str:
        return f"{self.package}.{'$'.join(self.classes)}".lstrip(".")


def discover(tree: SourceTree) -> list[Discovery]:
    found = [
        harness
        for file in tree.files
        if file.endswith(".java") and is_harness(source := text_of(tree, file))
        for harness in _harnesses(file, source)
    ]
    files = [*dict.fromkeys(harness.file for harness in found)]
    file_names, in_file = target_names(files), Counter(harness.file for harness in found)
    everything = frozenset(tree.files)

    def describe(harness: _Harness) -> Discovery:
        inner = harness.classes[1:] if in_file[harness.file] > 1 else ()
        name = safe_name("-".join(filter(None, [file_names[harness.file], *inner, harness.method])))
        module = _module(everything, harness.file)
        keys = partial(_keys, tree, harness, name, module, alone=is_alone(harness.file, files))
        return Discovery(name, harness.file, LazyKeys(keys), "" if module else _GUESSED)

    return list(map(describe, found))


def _harnesses(file: str, source: str) -> Iterator[_Harness]:
    for function in parse(source, Language.JAVA).functions:
        classes = list(function.blocks())[::-1]
        if not classes or not all(block.name for block in classes):
            continue
        is_off = any("Disabled" in each.annotations for each in (function, *classes))
        is_abstract = any(token.text in ("abstract", "interface") for token in classes[-1].tokens)
        is_test = "FuzzTest" in function.annotations and not is_off and not is_abstract
        if is_test or function.name == ENTRY:
            names = tuple(block.name for block in classes)
            yield _Harness(file, package_of(source), names, function.name if is_test else None)


def _module(files: frozenset[str], file: str) -> str | None:
    """The nearest folder that Maven or Gradle builds."""
    folders = PurePosixPath(file).parents
    return next((str(f) for f in folders for n in (MAVEN, *GRADLE) if str(f / n) in files), None)


def _keys(
    tree: SourceTree, harness: _Harness, name: str, module: str | None, *, alone: bool
) -> dict[str, object]:
    keys = {
        "class": harness.class_name,
        "method": harness.method,
        "harness": harness.file if module else None,
        # Where the project's own tests run.
        "dir": module if module != "." else None,
        "build": None if module else _javac(tree, harness),
        **({} if harness.method else companions(tree, name, harness.file, alone=alone)),
    }
    return {key: value for key, value in keys.items() if value}


def _javac(tree: SourceTree, harness: _Harness) -> str:
    """One file of each folder says where its packages start."""
    samples = {posixpath.dirname(f): f for f in tree.files if f.endswith(".java")}
    samples[posixpath.dirname(harness.file)] = harness.file
    roots = {source_root(PurePosixPath(f), package_of(text_of(tree, f))) for f in samples.values()}
    return f"{_JAVAC} -sourcepath {quote(':'.join(sorted(map(str, roots))))} {quote(harness.file)}"


def covers(name: str, target: JazzerTarget, found: Discovery) -> bool:
    outermost = target.class_name.rpartition(".")[2].partition("$")[0]
    is_its_file = found.file == target.harness or outermost == PurePosixPath(found.file).stem
    return is_its_file and (not target.method or target.method == found.keys.get("method"))


DISCOVERER = Discoverer(discover, covers)
