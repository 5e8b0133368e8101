"""pdb for a Python failure, and a native debugger for a crash in an extension."""

from dataclasses import replace

from fuzzgate.engines.abilities import DebugCase, DebugSession
from fuzzgate.engines.debugging.native import native_session
from fuzzgate.engines.debugging.plan import plan_variable


def python_session(case: DebugCase, wanted: str | None) -> DebugSession:
    failure, (command,) = case.outcome.failure, case.commands
    if wanted or (failure and failure.runtime != "python"):
        return native_session(case, wanted)
    env = {**command.env, **plan_variable(case), "FUZZGATE_PDB": str(case.folder / "input")}
    advice = "In pdb: `p NAME`, `pp locals()`, `list`, `where`, `up`, `quit`."
    return DebugSession(replace(command, env=env), advice)
