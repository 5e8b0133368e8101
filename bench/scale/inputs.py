"""Many targets, inputs, records and routes."""

import subprocess

from bench.scale.case import Case
from fuzzgate.model.record import MAX_ROUTES
from fuzzgate.store.corpus import input_name
from support.harnesses import c_target
from support.project import ROOT, Project, Result

TARGET = {"engine": "libfuzzer", "binary": "t"}


def _prebuilt(project: Project) -> None:
    c_target(project, "if (size > 3 && data[0] == '1') sink++;")
    build = "clang -g -fsanitize=fuzzer,address fuzz/t.c src/t.c -o t"
    subprocess.run(build.split(), cwd=project.root, check=True)
    project.catalog({"playlist": TARGET})


def _targets(project: Project, count: int) -> list[str]:
    _prebuilt(project)
    project.catalog({f"t{number}": TARGET for number in range(count)})
    return ["check"]


def _write_inputs(project: Project, folder: str, count: int) -> None:
    (place := project.root / folder).mkdir(parents=True)
    for data in (b"%d" % number for number in range(count)):
        (place / input_name(data)).write_bytes(data)


def _seeds(project: Project, count: int) -> list[str]:
    _prebuilt(project)
    _write_inputs(project, "corpus/playlist", count)
    return ["replay"]


def _working_corpus(project: Project, count: int) -> list[str]:
    _prebuilt(project)
    _write_inputs(project, ".fuzzgate/corpus/playlist", count)
    return ["corpus", "prune"]


def _records(project: Project, count: int) -> list[str]:
    project.catalog({"playlist": TARGET})
    record = (ROOT / "corpus/record/open.yml").read_bytes()
    # It is then replayed once, like one that still fails, and not until its pass is proven.
    record = record.replace(b"    harness:", b"    alone: false\n    harness:")
    for name in (f"{number:012x}" for number in range(count)):
        project.write(f"fuzz/findings/{name}.yml", record.replace(b"123456789e12", name.encode()))
        project.write(f"corpus/_quarantine/playlist/{name}", name.encode())
    return ["quarantine", "list"]


def _reproducers(project: Project, count: int) -> list[str]:
    _prebuilt(project)
    _records(project, count)
    return ["replay"]


def _routes(project: Project, count: int) -> list[str]:
    """Old bugs with as many callers as a finding keeps, so that the base is asked about each."""
    bugs = "".join(f"FN void bug{n}(void) {{ kept[{n}] = 1; }}\n" for n in range(count))
    callers = "".join(
        f"FN void caller{n}(void) {{ bug{n // MAX_ROUTES}(); }}\n" for n in range(count)
    )
    cases = "".join(f"case {n}: caller{n}(); break;\n" for n in range(count))
    body = f"if (size == 2) switch (data[0] << 8 | data[1]) {{\n{cases}}}"
    project.catalog({"t": c_target(project, body, before=bugs + callers, sanitizers="address")})
    for number in range(count):
        project.write(f"failing/{number}", number.to_bytes(2))
    base = project.commit()
    project.edit("src/t.c", "if (size == 2)", "sink++;\n  if (size == 2)")
    return ["triage", "t", "failing", "--no-minimize", "--base", base]


def _judges_every_route(done: Result, count: int) -> bool:
    old = [finding for finding in done.findings if finding["status"] == "preexisting"]
    return sum(1 + len(finding["occurrences"][0]["other_routes"]) for finding in old) == count


CASES = [
    Case(500, "targets, `check`", _targets, lambda done, n: len(done.report["targets"]) == n),
    Case(100_000, "seeds, `replay`", _seeds, lambda done, n: done.leg["replayed"] == n),
    Case(
        100_000,
        "corpus files, `corpus prune`",
        _working_corpus,
        lambda done, n: f"{n:,} -> 3 inputs" in done.stdout,
    ),
    Case(
        1000,
        "records, `quarantine list`",
        _records,
        lambda done, n: len(done.stdout.splitlines()) == n,
    ),
    Case(1000, "records, `replay`", _reproducers, lambda done, n: len(done.leg["retests"]) == n),
    Case(
        10 * MAX_ROUTES,
        "routes, `triage --base`",
        _routes,
        _judges_every_route,
        exit_code=1,
    ),
]
