"""How many builds `bisect` takes, and how much of the project each of them compiles."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator

from bench.table import Table
from support.harnesses import c_target
from support.project import Project

COMMITS, FILES = 200, 40
CULPRITS = {"old": 10, "middle": 110, "recent": 196}
MAKEFILE = """
$(OUT)/t: $(patsubst %.c,%.o,$(wildcard src/*.c fuzz/*.c))
\t$(CC) $(CFLAGS) $(LIB_FUZZING_ENGINE) $^ -o $@
%.o: %.c
\t$(CC) $(CFLAGS) -c $< -o $@ && echo $< >> $(COMPILED)
"""


def measure(project: Project, table: Table) -> None:
    builds, shares = defaultdict(list), defaultdict(list)
    for number in table.rounds:
        # A repository of its own, or a round would find the last one's builds.
        for case, count, share in _round(Project(project.root.with_name(str(number)) / "project")):
            builds[case].append(count)
            shares[case].append(100 * share)
    for case, counts in builds.items():
        table.row(f"Bisect, {case}: builds", counts, at_most=round(math.log2(COMMITS) + 4, 1))
        table.row(f"Bisect, {case}: files compiled, % of full builds", shares[case])


def _round(project: Project) -> Iterator[tuple[str, int, float]]:
    """Each case, its builds, and the share of the files that they compiled."""
    compiled = project.root.parent / "compiled"
    commits = _history(project, {"COMPILED": str(compiled)})
    for name, culprit in CULPRITS.items():
        project.write(".git/input", name[0])
        finding = project.run("triage", "t", ".git/input", "--no-minimize", expect=1).finding["id"]
        for way, options in (("", ()), (", with `--good`", ("--good", commits[0]))):
            compiled.write_text("")
            result = project.run("bisect", finding, *options, expect=0)
            assert commits[culprit] in result.stdout
            builds = int(re.findall(r"(?m)^(\d+) builds$", result.stderr)[0])
            # The checkout's own build was up to date.
            share = len(compiled.read_text().split()) / ((builds - 1) * (FILES + 2))
            yield f"{name} bug in {COMMITS} commits{way}", builds, share


def _history(project: Project, env: dict[str, str]) -> list[str]:
    """Each commit edits one file, and five commits in a row edit the same one."""
    project.write("Makefile", MAKEFILE.encode())
    for file in range(FILES):
        project.write(f"src/part{file}.c", f"int part{file};\n")
    commits = []
    for number in range(COMMITS):
        bugs = (
            f"if (size && *data == '{name[0]}') {{ char *p = calloc(8, 1); sink = p[{8 + at}]; }}"
            for name, at in CULPRITS.items()
            if at <= number
        )
        project.catalog({"t": c_target(project, "\n".join(bugs), build="make", env=env)})
        file = number // 5 % FILES
        project.write(f"src/part{file}.c", f"int part{file} = {number};\n")
        commits.append(project.commit())
    return commits
