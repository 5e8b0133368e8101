"""The minimizer against libFuzzer's and afl-tmin, on a bug that lies beside an easier one.

Each time is that of the whole command. For fuzzgate it includes compiling the fork server.
"""

import os
import subprocess
import sys

from bench.measuring import with_zoo
from bench.table import Table, timed
from support.project import FUZZGATE, Project

SMALLEST = 13
OURS = "fuzzgate minimize"
TOOLS = {
    OURS: [*FUZZGATE, "minimize", "shrink", "input", "-o", "small"],
    "libFuzzer -minimize_crash=1": [
        "./shrink",
        "-minimize_crash=1",
        "-runs=10000",
        "-exact_artifact_path=small",
        "input",
    ],
    "afl-tmin": ["afl-tmin", "-i", "input", "-o", "small", "--", "./shrink-afl"],
}


def measure(project: Project, table: Table) -> None:
    with_zoo(project)
    build = ["afl-clang-fast", "-g", "-fsanitize=fuzzer", "shrink.c", "-o", "shrink-afl"]
    _run(project, build, AFL_USE_ASAN="1").check_returncode()
    results = {tool: [] for tool in TOOLS}
    for seed in table.rounds:
        original = _run(project, [sys.executable, "make_shrink_input.py", str(seed)]).stdout
        for tool, argv in TOOLS.items():
            project.write("input", original)
            seconds, _ = timed(_run, project, argv)
            kept = b"in apply_record" in _run(project, ["./shrink", "small"]).stderr
            results[tool].append((kept, (project.root / "small").stat().st_size, seconds))
            (project.root / "small").unlink()
    for tool, rounds in results.items():
        kept, sizes, times = zip(*rounds, strict=True)
        is_ours = tool == OURS
        goal = len(kept) if is_ours else None
        table.row(f"{tool}: rounds that kept the bug, of {len(kept)}", [sum(kept)], at_least=goal)
        table.row(f"{tool}: bytes left of 4,096", sizes, at_most=SMALLEST if is_ours else None)
        table.row(f"{tool}: seconds", times)
    ours, theirs, _ = results.values()
    speedups = [their[2] / our[2] for our, their in zip(ours, theirs, strict=True)]
    table.row("Minimizer: times as fast as libFuzzer's", speedups, at_least=4)


def _run(project: Project, argv: list[str], **env: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(argv, cwd=project.root, env=os.environ | env, capture_output=True)
