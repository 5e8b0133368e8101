"""Running fuzzgate and the bare engines for measurement."""

import re
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from support.builders import at_work
from support.project import FUZZGATE, ZOO, Project, Result

LIMITS = ["-timeout=60", "-rss_limit_mb=4096", "-malloc_limit_mb=2048"]


def watched(
    project: Project, *arguments: object, expect: int, program: Sequence[str] = FUZZGATE
) -> tuple[float, float, Result]:
    """Seconds, the peak of fuzzgate's own process in MB, and the result."""
    started, peak = time.monotonic(), 0
    run = project.start(*arguments, program=program)
    while True:
        with suppress(psutil.Error, ValueError, IndexError):  # Not begun, or ended.
            pid = at_work(run) if program == FUZZGATE else run.pid
            peak = max(peak, psutil.Process(pid).memory_info().rss)
        with suppress(subprocess.TimeoutExpired):
            run.communicate(timeout=0.05)
            break
    return time.monotonic() - started, peak / 2**20, project.finish(run, expect)


def bare_executions(project: Project, *argv: str | Path) -> int:
    done = subprocess.run([*argv, "-print_final_stats=1"], cwd=project.root, capture_output=True)
    return int(re.findall(rb"number_of_executed_units: (\d+)", done.stderr)[0])


def forget_corpus(project: Project) -> None:
    shutil.rmtree(project.root / ".fuzzgate/corpus", ignore_errors=True)


def with_zoo(project: Project, **keys: object) -> None:
    """The targets `zoo` and `shrink`, prebuilt, and `py`."""
    shutil.copytree(ZOO, project.root, dirs_exist_ok=True)
    targets = {"py": {"engine": "atheris", "harness": "zoo.py"}}
    for name, sanitizers in (("zoo", "address,undefined"), ("shrink", "address")):
        build = ["clang", "-g", "-O1", f"-fsanitize=fuzzer,{sanitizers}", f"{name}.c", "-o", name]
        subprocess.run(build, cwd=project.root, check=True)
        targets[name] = {"engine": "libfuzzer", "binary": name, **keys}
    project.catalog(targets)


def zoo_inputs(project: Project, language: str, folder: str, per_bug: int) -> list[Path]:
    make = [sys.executable, "make_inputs.py", language, folder, str(per_bug)]
    subprocess.run(make, cwd=project.root, check=True)
    return sorted((project.root / folder).iterdir())
