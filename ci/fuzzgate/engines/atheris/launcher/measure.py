"""Runs FOLDER/inputs under coverage.py.

`python measure.py FOLDER SECONDS_FOR_EACH ON_EXCEPTION HARNESS ARGUMENT...`
"""

from __future__ import annotations

import os
import runpy
import signal
import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import atheris


def main() -> None:
    folder, seconds, on_exception, script, *arguments = sys.argv[1:]
    home = Path(folder)
    sys.path.insert(0, str(home / "library"))
    import coverage

    del sys.path[0]
    runpy.run_path(str(Path(__file__).with_name("start.py")))["arrange_path"](script)
    # By name and not by folder: an installed copy of the repository's code lies among libraries.
    patterns = [f"*/{name}" for name in (home / "names").read_text().split("/")]
    meter = coverage.Coverage(data_file=None, config_file=False, include=patterns)
    meter.set_option("run:disable_warnings", ["no-ctracer"])
    meter.clear_exclude()  # A fuzzer should reach what the tests may skip.

    def replay(test_one_input: Callable[[bytes], object]) -> None:
        for file in sorted((home / "inputs").iterdir(), key=lambda file: int(file.name)):
            signal.alarm(int(seconds))
            with nullcontext() if on_exception == "stop" else suppress(Exception):
                test_one_input(file.read_bytes())
        signal.alarm(0)
        meter.stop()
        meter.json_report(outfile=str(home / "report"), ignore_errors=True)
        os._exit(0)

    intercept(replay)
    sys.argv = [script, *arguments]
    meter.start()
    runpy.run_path(script, run_name="__main__")


def intercept(replay: Callable[[Callable[[bytes], object]], None]) -> None:
    """Atheris rewrites bytecode, which would mislead the tracer and is of no use here."""
    tests = []

    def setup(args: list[str], test_one_input: Callable[[bytes], object], **_: Any) -> list[str]:
        tests.append(test_one_input)
        return args

    atheris.Setup, atheris.Fuzz = setup, lambda: replay(tests[0])
    atheris.instrument_imports = lambda *_, **__: nullcontext()
    atheris.instrument_func = lambda function: function
    atheris.instrument_all = lambda: None


if __name__ == "__main__":
    main()
