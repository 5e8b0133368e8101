"""A native debugger for the command that failed, if that is a program built from the repository."""

from pathlib import Path

from fuzzgate.engines.abilities import DebugCase, DebugSession
from fuzzgate.engines.debugging.native import native_session
from fuzzgate.model.errors import UsageError


def program_session(case: DebugCase, wanted: str | None) -> DebugSession:
    builder, failure = case.builder, case.outcome.failure
    command = case.commands[-1]
    program = Path(command.argv[0])
    is_own = builder.has_made(program) or program.resolve().is_relative_to(builder.root)
    is_native = is_own and program.read_bytes().startswith(b"\x7fELF")
    if not is_native or (failure and failure.runtime not in ("native", "rust")):
        raise UsageError(
            f"--debug cannot tell which debugger fits {program.name}, which is not a C, C++ or "
            "Rust program of this repository. Run the command above under its usual debugger."
        )
    return native_session(case, wanted, command)
