"""`python -m bench [NAME...]` runs each module here that has a `measure(project, table)`."""

import argparse
import pkgutil
import platform
import sys
import tempfile
from importlib import import_module
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from bench.table import Table
from fuzzgate.system.machine import cores
from support.project import Project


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
    table = Table(arguments.rounds)
    for name in arguments.names or benchmarks:
        with tempfile.TemporaryDirectory(prefix="fuzzgate-bench-") as folder:
            benchmarks[name](Project(Path(folder, "project")), table)
    for appendix in table.appendices:
        print(f"\n{appendix}")
    return 1 if table.misses else 0


sys.exit(main())
