"""`python -m bench [NAME...]` runs each module here that has a `measure(project, table)`."""

import argparse
import compileall
import pkgutil
import platform
import sys
import tempfile
import traceback
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from bench.table import Table, timed
from fuzzgate.system.machine import cores
from support.project import ROOT, Project


def main() -> int:
    names = (found.name for found in pkgutil.iter_modules([str(Path(__file__).parent)]))
    modules = {name: import_module(f"bench.{name}") for name in names if name != "__main__"}
    benchmarks = {name: m.measure for name, m in modules.items() if hasattr(m, "measure")}
    parser = argparse.ArgumentParser(prog="nox -s bench --")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(benchmarks))
    parser.add_argument("--rounds", type=int, default=3, help="repeats of each measurement")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(benchmarks):
        parser.error(f"no benchmark {', '.join(unknown)}")
    print(f"{cores()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    # As pip does on installing. Under PYTHONDONTWRITEBYTECODE, each start would compile it all.
    compileall.compile_dir(ROOT / "ci/fuzzgate", quiet=1)
    table, broken = Table(arguments.rounds), []
    for name in arguments.names or benchmarks:
        seconds, has_ended = timed(_run, benchmarks[name], table)
        print(f"{name} {'took' if has_ended else 'failed after'} {seconds:.0f} s", file=sys.stderr)
        broken += [] if has_ended else [name]
    for appendix in table.appendices:
        print(f"\n{appendix}")
    if broken:
        print(f"error: rows are missing, because these failed: {' '.join(broken)}", file=sys.stderr)
    return 1 if table.misses or broken else 0


def _run(measure: Callable[[Project, Table], None], table: Table) -> bool:
    """Whether it came to its end."""
    try:
        with tempfile.TemporaryDirectory(prefix="fuzzgate-bench-") as folder:
            measure(Project(Path(folder, "project")), table)
    except Exception:
        traceback.print_exc()
        return False
    return True


sys.exit(main())
