"""Starts gdb or lldb so that a native program stops where it fails."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from fuzzgate.engines.abilities import DebugCase, DebugSession
from fuzzgate.engines.debugging.plan import copied_folders, plan_variable
from fuzzgate.engines.sanitizers import under_debugger
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import Kind
from fuzzgate.system import process

DEBUGGERS = ("gdb", "lldb")

_SCRIPTS = Path(__file__).parent / "scripts"
# Time at a prompt would count, and libFuzzer's watchdogs end the process that they stop.
_LIMIT = re.compile(r"^(-timeout|-rss_limit_mb)=\d+$")
_HARNESS = "LLVMFuzzerTestOneInput"
_EXITS = ("exit", "_exit")


def native_session(
    case: DebugCase, wanted: str | None, command: process.Command | None = None
) -> DebugSession:
    """`wanted` is one of `DEBUGGERS`; by default the first that is installed."""
    command = command or case.commands[0]
    names = [wanted] if wanted else DEBUGGERS
    if not (name := next(filter(shutil.which, names), None)):
        raise ToolError(
            f"--debug needs {' or '.join(names)}, which is not installed. "
            f"Install it: `sudo apt-get install {names[0]}`."
        )
    argv = [_LIMIT.sub(r"\1=0", str(word)) for word in command.argv]
    env = under_debugger(command.env) | plan_variable(case, _entry_of(command))
    # These are for the program alone: a debugger would load a sanitizer, or the wrong Python.
    own = {key: env.pop(key) for key in list(env) if re.fullmatch("LD_.*|PYTHON.*|SHELL", key)}
    start = _gdb if name == "gdb" else _lldb
    session = start(case, replace(command, argv=argv, env=env), own)
    return replace(session, advice=f"{_where_it_stops(case)}{session.advice}")


def _where_it_stops(case: DebugCase) -> str:
    if case.kind is Kind.LEAK:
        return "A leak has no moment of failure, so this stops where the memory is allocated. "
    return "" if case.kind else "The input passes, so this stops as the program takes it. "


def _entry_of(command: process.Command) -> str:
    return _HARNESS if _HARNESS.encode() in Path(command.argv[0]).read_bytes() else "main"


def _functions_to_stop_in(case: DebugCase, command: process.Command) -> Sequence[str]:
    """A crash, an abort and a sanitizer's report stop the program by their signals."""
    if not (failure := case.outcome.failure):
        return [_entry_of(command)]
    # If the harness replaces the panic hook, the stack is gone by the time that it aborts.
    return [*_EXITS, *(["_Unwind_RaiseException"] if failure.runtime == "rust" else [])]


def _lines_to_stop_at(case: DebugCase) -> list[tuple[str, int]]:
    place = case.diagnosis and case.diagnosis.location
    return [(Path(place.file).name, place.line)] if place and case.kind is Kind.LEAK else []


def _gdb(case: DebugCase, command: process.Command, own: Mapping[str, str]) -> DebugSession:
    program, *arguments = map(str, command.argv)
    copies = copied_folders(case)
    wrapper = shlex.join(["env", *map("=".join, own.items())])
    lines = [
        "set breakpoint pending on",
        "set confirm off",
        "set pagination off",
        "set print thread-events off",
        "set filename-display absolute",
        f"set exec-wrapper {wrapper}",
        *(f"set substitute-path {shlex.join(pair)}" for pair in copies.items()),
        f"source {_SCRIPTS / 'in_gdb.py'}",
        *(f"break -qualified {name}" for name in _functions_to_stop_in(case, command)),
        *(f"break '{file}':{line}" for file, line in _lines_to_stop_at(case)),
        f"run {shlex.join(arguments)} < {shlex.quote(str(command.stdin or os.devnull))}",
        # A sanitizer's set-up comes first in a function, before its arguments can be read.
        *([] if case.kind else ["next"]),
    ]
    gdb = "gdb"
    if shutil.which("rust-gdb") and b"rustc version" in Path(program).read_bytes():
        # These print a `Vec` as its contents. A harness lacks the section that asks for them.
        gdb, lines = "rust-gdb", ["source -s gdb_load_rust_pretty_printers.py", *lines]
    argv = [gdb, "-quiet", *(word for line in lines for word in ("-ex", line)), program]
    advice = "In gdb: `info locals`, `print NAME`, `list`, `backtrace`, `up`, `run`, `quit`."
    return DebugSession(
        process.Command(argv, command.cwd, {**command.env, "SHELL": "/bin/sh"}), advice
    )


def _lldb(case: DebugCase, command: process.Command, own: Mapping[str, str]) -> DebugSession:
    copies = [path for pair in copied_folders(case).items() for path in pair]
    lines = [
        "settings set auto-confirm true",
        # Where that is not allowed, as in a container, lldb would not start the program at all.
        "settings set target.disable-aslr false",
        f"settings set target.input-path {shlex.quote(str(command.stdin or os.devnull))}",
        *(f"settings append target.env-vars {shlex.quote('='.join(pair))}" for pair in own.items()),
        *([f"settings set target.source-map {shlex.join(copies)}"] if copies else []),
        f"command script import {shlex.quote(str(_SCRIPTS / 'in_lldb.py'))}",
        *(f"breakpoint set --fullname {name}" for name in _functions_to_stop_in(case, command)),
        *(f"breakpoint set -f {shlex.quote(file)} -l {n}" for file, n in _lines_to_stop_at(case)),
        "run",
        *([] if case.kind else ["next"]),
    ]
    # Debian's lldb looks for its own Python module in the wrong folder.
    home = Path(shutil.which("lldb") or "").resolve().parents[1]
    modules = os.pathsep.join(map(str, home.glob("lib/python3.*/dist-packages")))
    options = (word for line in lines for word in ("-o", line))
    argv = ["lldb", "--source-quietly", *options, "--", *command.argv]
    advice = "In lldb: `frame variable`, `p NAME`, `list`, `bt`, `up`, `run`, `quit`."
    env = {**command.env, "PYTHONPATH": modules}
    return DebugSession(process.Command(argv, command.cwd, env), advice)
