"""The smoke against bare libFuzzer and bare Atheris, on the examples with their bugs mended.

Both sides get the same built program and an empty corpus. By default, a smoke without `--base` is
steered then, and is not once it has a corpus.
"""

import shutil
import subprocess
import sys
from collections import defaultdict

from bench.measuring import LIMITS, bare_executions, forget_corpus, watched
from bench.table import Table, timed
from support.project import ROOT, Project

SECONDS = 10
WAYS = {"steered": True, "unsteered": False}


def measure(project: Project, table: Table) -> None:
    for example in ("c", "python"):
        shutil.copytree(ROOT / "fuzz/examples" / example, project.root, dirs_exist_ok=True)
    project.edit("src/playlist.c", "== '\\\\') i++;", "== '\\\\' && i + 1 < length) i++;")
    project.edit("src/durations/__init__.py", "[./][0-9]{1,9}", "[./][1-9]{1,9}")
    shutil.copytree(project.root / "src/durations", project.root / "fuzz/durations")
    build = "clang -g -O1 -fsanitize=fuzzer,address fuzz/playlist.c src/playlist.c -o playlist"
    subprocess.run(build.split(), cwd=project.root, check=True)
    harness = "fuzz/parse_duration.py"
    native = {"engine": "libfuzzer", "binary": "playlist"}
    _compare(project, table, "libFuzzer", "playlist", native, ["./playlist"])
    python = {"engine": "atheris", "harness": harness}
    _compare(project, table, "Atheris", "durations", python, [sys.executable, harness])


def _compare(
    project: Project,
    table: Table,
    engine: str,
    target: str,
    keys: dict[str, str],
    program: list[str],
) -> None:
    ratios, overheads, peaks = defaultdict(list), defaultdict(list), []
    for seed in table.rounds:
        corpus = project.root / f"bare-{target}-{seed}"
        corpus.mkdir()
        argv = [*program, f"-max_total_time={SECONDS}", f"-seed={seed}", *LIMITS]
        bare_seconds, bare = timed(bare_executions, project, *argv, corpus, f"corpus/{target}")
        for way, steer in WAYS.items():
            forget_corpus(project)
            project.catalog({target: {**keys, "steer": steer}})
            smoke = ["smoke", "--seconds", SECONDS, "--seed", seed]
            seconds, peak, result = watched(project, *smoke, expect=0)
            assert bool(result.leg["steering"]) == steer, result.output
            ratios[way].append(result.leg["executions"] / bare)
            overheads[way].append(seconds - bare_seconds)
            peaks.append(peak)
    for way, steer in WAYS.items():
        name = f"{engine}, {way}"
        # Steering spends a part of the budget on its own inputs, on purpose.
        goal = None if steer else 0.97
        table.row(f"{name}: executions, against the bare engine", ratios[way], at_least=goal)
        table.row(f"{name}: wall time over the bare engine's, s", overheads[way], at_most=1)
    table.row(f"{engine}: fuzzgate's own memory, MB", peaks, at_most=150)
