"""A large diff, and many tests to harvest."""

import json
import sys
from datetime import UTC, datetime

from bench.scale.case import Case
from fuzzgate.change.recording import Fingerprints
from fuzzgate.store import read_sets
from fuzzgate.store.read_sets import ReadSet
from fuzzgate.system.worktree import contents_now
from support.harnesses import python_target
from support.project import Project, Result

FILES_OF_A_TARGET = 10
TESTS_IN_A_FILE = 10

# A run gives harvesting a share of its budget and no more, so its time would show no growth.
HARVEST = """
import sys
from pathlib import Path
from fuzzgate.change.lines import branch_diff
from fuzzgate.steering import samples

diff = branch_diff(Path.cwd(), sys.argv[1])
harvested = samples.harvest(Path.cwd(), diff, near=[*diff.old_names], but=(), seed=1)
print(len(samples.mixed(harvested, [])))
"""


def _write_modules(project: Project, count: int, value: int) -> None:
    for number in range(count):
        project.write(f"many/m{number}.py", f"def f{number}():\n    return {value}\n")


def _files(project: Project, count: int) -> list[str]:
    project.catalog({"t": python_target(project, "return data")})
    project.write("corpus/t/seed", b"seed")
    _write_modules(project, count, 1)
    base = project.commit()
    _write_modules(project, count, 2)
    return ["coverage", "--base", base]


def _functions(project: Project, count: int) -> list[str]:
    """Each loses a line, and is called by the next. No input gets to any of them."""

    def write(check: str) -> None:
        chain = "".join(
            f"def f{n + 1}(data):\n{check}    return f{n}(data)\n" for n in range(count)
        )
        body = f"if not data:\n    f{count}(data)"
        project.catalog({"t": python_target(project, body, before=f"f0 = len\n{chain}")})

    write("    assert data\n")
    project.write("corpus/t/seed", b"seed")
    base = project.commit()
    write("")
    return ["coverage", "--base", base]


def _unaffected(project: Project, count: int) -> list[str]:
    """Targets and changed files grow together, and each target has to be ruled out for each."""
    own = {
        f"t{n}": [f"t{n}/part{part}.py" for part in range(FILES_OF_A_TARGET)] for n in range(count)
    }
    for file in (file for files in own.values() for file in files):
        project.write(file, "VALUE = 1\n")
    targets = {name: {"engine": "atheris", "harness": files[0]} for name, files in own.items()}
    project.catalog(targets, gate={"targets": "affected"})
    _write_modules(project, 10 * count, 1)
    base = project.commit()
    fingerprints = Fingerprints(contents_now(project.root))
    for name, files in own.items():
        read = ReadSet(taken=datetime.now(UTC), files=files, suffixes=[".py"])
        read.fingerprint = fingerprints.of(read.files, read.suffixes)
        read_sets.save(project.root / ".fuzzgate" / read_sets.FOLDER, name, read)
    project.write(".fuzzgate/.gitignore", "*\n")
    _write_modules(project, 10 * count, 2)
    return ["matrix", "--base", base]


def _tests(project: Project, count: int) -> list[str]:
    """The change edits every one of them."""

    def write(word: str) -> None:
        for first in range(0, count, TESTS_IN_A_FILE):
            numbers = range(first, first + TESTS_IN_A_FILE)
            tests = (f"def test_{n}():\n    assert parse('{word} = {n}')\n" for n in numbers)
            project.write(f"tests/test_{first}.py", "".join(tests))

    write("old")
    base = project.commit()
    write("new")
    return [base]


def _lists_every_function(done: Result, count: int) -> bool:
    return len(done.report["change"]["functions"]) == count


def _leaves_out_every_target(done: Result, count: int) -> bool:
    return json.loads(done.stdout) == {"include": []} and "read none of the changed" in done.stderr


CASES = [
    Case(5000, "changed files, `coverage --base`", _files, _lists_every_function),
    Case(5000, "changed functions in a file, `coverage --base`", _functions, _lists_every_function),
    Case(
        500,
        "targets and ten times as many changed files, `matrix --base`",
        _unaffected,
        _leaves_out_every_target,
    ),
    Case(
        20_000,
        "tests to harvest",
        _tests,
        lambda done, n: int(done.stdout) == n,
        [sys.executable, "-c", HARVEST],
    ),
]
