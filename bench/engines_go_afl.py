"""The smoke against bare `go test -fuzz` and bare `afl-fuzz`, on the examples with no bug."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable

from bench.measuring import forget_corpus
from bench.table import Table
from support.project import ROOT, Project

SECONDS = 10


def measure(project: Project, table: Table) -> None:
    leftovers = shutil.ignore_patterns(".fuzzgate", "fuzz-out")
    for example in ("go", "afl"):
        source = ROOT / "fuzz/examples" / example
        shutil.copytree(source, project.root, dirs_exist_ok=True, ignore=leftovers)
    project.edit("frame/frame.go", "== Checksum &&", "== Checksum && len(field.Value) > 0 &&")
    project.edit("src/rle.c", "malloc(area + 1)", "malloc(area + 256)")
    build = "afl-clang-fast -g -O1 -fsanitize=address fuzz/rle.c src/rle.c -o rle"
    subprocess.run(build.split(), cwd=project.root, check=True, capture_output=True)
    project.catalog(
        {
            "FuzzDecode": {"engine": "go", "package": "frame"},
            "rle": {"engine": "afl", "binary": "rle"},
        },
        exclude=["FuzzAgree"],
        defaults={"steer": False},
    )
    _compare(project, table, "Go", "FuzzDecode", _bare_go)
    _compare(project, table, "AFL++", "rle", _bare_afl)


def _compare(
    project: Project, table: Table, engine: str, target: str, bare: Callable[[Project, int], int]
) -> None:
    ratios = []
    for seed in table.rounds:
        forget_corpus(project)
        ours = project.run("smoke", target, "--seconds", SECONDS, "--seed", seed, expect=0)
        ratios.append(ours.leg["executions"] / bare(project, seed))
    table.row(f"{engine}, unsteered: executions, against the bare engine", ratios, at_least=0.95)


def _bare_go(project: Project, seed: int) -> int:
    """Without its minimizer, as under fuzzgate: its runs would count as executions."""
    flags = ["-run=^$", "-fuzz=.", f"-fuzztime={SECONDS}s", "-fuzzminimizetime=0", "-parallel=1"]
    cache = f"-test.fuzzcachedir={project.root}/bare-go-{seed}"
    argv = ["go", "test", "./frame", *flags, "-args", cache]
    log = _output(project, argv, GODEBUG=f"fuzzseed={seed}")
    return int(re.findall(r"execs: (\d+)", log)[-1])


def _bare_afl(project: Project, seed: int) -> int:
    out = f"bare-afl-{seed}"
    argv = f"afl-fuzz -i corpus/rle -o {out} -V {SECONDS} -s {seed} -- ./rle".split()
    anywhere = ["AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES", "AFL_SKIP_CPUFREQ", "AFL_TRY_AFFINITY"]
    _output(project, argv, **dict.fromkeys(anywhere, "1"))
    return int(re.findall(r"execs_done +: (\d+)", project.read(f"{out}/default/fuzzer_stats"))[0])


def _output(project: Project, argv: list[str], **env: str) -> str:
    done = subprocess.run(argv, cwd=project.root, env=os.environ | env, capture_output=True)
    return done.stdout.decode(errors="replace")
