"""What a known bug and a slow start cost a Python target."""

from bench.measuring import forget_corpus
from bench.table import Table
from support.harnesses import python_target
from support.project import Project

PARSER = """
words = [word.strip() for word in data[:32].split(b",")]
if words[0][:1].isdigit():
    FIELDS[words[0][:1]]
"""
ALL_FIELDS = "FIELDS = {b'%d' % n: n for n in range(10)}"
SLOW_START = """
import os, time
open(os.environ["SRC"] + "/starts", "a").write(".")
time.sleep(10)
"""


def measure(project: Project, table: Table) -> None:
    def executions(fields: str, seed: int, expect: int | None = 0) -> int:
        forget_corpus(project)
        project.catalog({"t": python_target(project, PARSER, before=fields)})
        return project.run("smoke", "--seconds", 5, "--seed", seed, expect=expect).leg["executions"]

    python_target(project, PARSER, before="FIELDS = {}")
    project.catalog({"t": {"engine": "atheris", "harness": "fuzz/t.py"}})
    project.run("quarantine", "add", project.smoke(expect=1).finding["id"], "--reason", "known")
    shares = [
        executions("FIELDS = {}", seed) / executions(ALL_FIELDS, seed) for seed in table.rounds
    ]
    table.row("Python: executions kept with a shallow known bug", shares, at_least=0.5)

    project.catalog({"t": python_target(project, "assert len(data) < 3", before=SLOW_START)})
    starts = []
    for _ in table.rounds:
        forget_corpus(project)
        project.write("starts", "")
        (occurrence,) = project.smoke(expect=1).finding["occurrences"]
        assert occurrence["minimization"]["result"] == "minimal"
        starts.append(len(project.read("starts")))
    table.row("Python: starts of a slow harness to smoke, triage and minimize", starts, at_most=5)
