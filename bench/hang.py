"""A 30 s gate that meets a hang again and again, under the default `timeout` of 60 s."""

from bench.measuring import forget_corpus
from bench.table import Table, timed
from support.harnesses import c_target
from support.project import Project

BUDGET, TIMEOUT, MARGIN = 30, 60, 30

PARSER = """
size_t at = 4;
if (size < 6 || data[0] != 'L' || data[1] != 'I' || data[2] != 'S' || data[3] != 'T') return;
while (at < size) {{
  sink += data[at];
  at += {step};
}}
"""
ENDS, HANGS = PARSER.format(step=1), PARSER.format(step="data[at] != 0xc7 || at != 5")


def measure(project: Project, table: Table) -> None:
    project.write("corpus/t/seed", b"LIST of things")
    project.catalog({"t": c_target(project, ENDS, sanitizers=["address"])})
    clean = project.commit()
    c_target(project, HANGS)
    hanging = project.commit()
    project.write("README.md", "Another word.\n")
    for status, base in (("new", clean), ("preexisting", hanging)):
        walls, counts, fuzzed = [], [], []
        for seed in table.rounds:
            forget_corpus(project)
            options = ["--seconds", BUDGET, "--seed", seed, "--base", base]
            seconds, result = timed(project.run, "smoke", *options)
            assert result.finding["status"] == status, result.output
            walls.append(seconds)
            fuzzed.append(result.leg["fuzz_seconds"])
            counts.append(result.finding["occurrences"][0]["count"])
        goal = BUDGET + TIMEOUT + MARGIN
        gate = f"A {BUDGET} s gate with a {status} hang"
        table.row(f"{gate}: wall time, s", walls, at_most=goal)
        table.row(f"{gate}: times that the fuzzer met it", counts)
        least = BUDGET if status == "preexisting" else None
        table.row(f"{gate}: fuzzing, s", fuzzed, at_least=least)
