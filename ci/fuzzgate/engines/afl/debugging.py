"""A native debugger for an AFL++ program."""

from fuzzgate.engines.abilities import DebugCase, DebugSession
from fuzzgate.engines.afl.harness import AflHarness
from fuzzgate.engines.builds import harness_of
from fuzzgate.engines.debugging.lasting import lasting
from fuzzgate.engines.debugging.native import native_session


def afl_session(case: DebugCase, wanted: str | None) -> DebugSession:
    """On the program itself, even if the target has a `replay` command: that is a shell's."""
    harness = harness_of(case.builder)
    assert isinstance(harness, AflHarness)
    file = harness.runner.copy_of(case.folder / "input", case.folder)
    command = lasting(harness.runner.program_command([file]), case.builder, case.folder)
    return native_session(case, wanted, command)
