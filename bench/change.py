"""What measuring the change costs: after fuzzing on a large corpus, and for a large diff."""

from bench.table import Table, timed
from support.harnesses import c_target, python_target
from support.project import Project

INPUTS = FILES = 5000
C_BODY = "for (size_t i = 0; i < size; i++)\n  if (data[i] == '1') sink += {};"
PYTHON_BODY = "for byte in data:\n    if byte == 49:\n        data += b'{}'"


def measure(project: Project, table: Table) -> None:
    def write(version: int) -> dict[str, dict[str, object]]:
        keys = {"corpus": "seeds"}
        return {
            "libFuzzer": c_target(project, C_BODY.format(version), name="libFuzzer", **keys),
            "AFL": c_target(project, C_BODY.format(version), name="AFL", engine="afl", **keys),
            "Atheris": python_target(project, PYTHON_BODY.format(version), name="Atheris", **keys),
        }

    project.catalog(targets := write(1))
    for number in range(INPUTS):
        project.write(f"seeds/{number}", b"%d" % number)
    base = project.commit()
    write(2)
    for name in targets:
        seconds = [_measuring_seconds(project, name, base) for _ in table.rounds]
        table.row(f"{name}: measuring {INPUTS:,} inputs after the fuzzing, s", seconds, at_most=10)
    _large_diff(project, table)


def _measuring_seconds(project: Project, target: str, base: str) -> float:
    result = project.smoke(target, "--base", base, "--jobs", 2, seconds=3, expect=0)
    assert result.report["change"]["executed"]
    return next(stage["seconds"] for stage in result.leg["stages"] if stage["name"] == "coverage")


def _large_diff(project: Project, table: Table) -> None:
    def write(value: int) -> None:
        for number in range(FILES):
            project.write(f"many/m{number}.py", f"def f{number}():\n    return {value}\n")

    def smoke(*arguments: str) -> None:
        result = project.smoke("Atheris", *arguments, expect=0)
        assert not arguments or result.report["change"]["lines"] == FILES

    write(1)
    base = project.commit()
    write(2)
    extra = [timed(smoke, "--base", base)[0] - timed(smoke)[0] for _ in table.rounds]
    table.row(f"A diff of {FILES:,} files: time that `--base` adds to a smoke, s", extra)
