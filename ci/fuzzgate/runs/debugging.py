"""Hands one input to a debugger, on a build whose variables can be read."""

import filecmp
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import psutil

from fuzzgate.engines.abilities import DebugCase, Debugs, DebugSession, DebugStep
from fuzzgate.engines.builds import builder_of, engine_of, harness_of
from fuzzgate.model.catalog import Leg
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import Kind
from fuzzgate.runs.context import Run
from fuzzgate.runs.single import Reproduction, plain_case
from fuzzgate.system import descendants, foreground
from fuzzgate.triage.replay import Replayer

_HANG_SECONDS = 5
"""The input is known to hang, so nobody need wait for the target's whole limit again."""


def debug(
    run: Run, leg: Leg, result: Reproduction, wanted: str | None, tell: Callable[[str], None]
) -> Sequence[DebugStep]:
    """Returns when the user leaves the debugger, or at once with the steps that start one."""
    engine, builder = engine_of(leg), builder_of(run.workspace, leg)
    assert isinstance(engine, Debugs)
    case = plain_case(builder, result.data, result.outcome, result.diagnosis)
    # Asked first of the build that we have, so that what is missing is said before a long build.
    if isinstance(engine.debugger(case, wanted), DebugSession):
        foreground.require_terminal()
    try:
        case = _unoptimized(engine, leg, case, result.data)
    except ToolError as error:
        tell(
            f"debugging the program as it is fuzzed, because {str(error).rstrip('.')}. "
            "The debugger may say that a variable is optimized out."
        )
    if not isinstance(session := engine.debugger(case, wanted), DebugSession):
        return session
    if case.kind is Kind.HANG:
        tell(f"it hangs, so it is stopped after {_patience(case)} s. Ctrl-C stops it sooner.")
    tell(f"starting the debugger. {session.advice}")
    foreground.run(session.command, _Limits(case).tick)
    return ()


def _unoptimized(engine: Debugs, leg: Leg, fuzzed: DebugCase, data: bytes) -> DebugCase:
    """Raises `ToolError` with the reason why the build that is fuzzed must do."""
    if (builder := engine.unoptimized(fuzzed.builder, leg.target)) is fuzzed.builder:
        return fuzzed
    replayer = Replayer(builder)
    try:
        outcome = replayer.replay(data, _patience(fuzzed) if fuzzed.kind is Kind.HANG else None)
    except ToolError as error:
        raise ToolError(f"it cannot be built without optimization: {error}") from error
    pairs = zip(*(harness_of(b).facts.programs for b in (fuzzed.builder, builder)), strict=False)
    if (compared := [filecmp.cmp(a, b, shallow=False) for a, b in pairs]) and all(compared):
        raise ToolError("its build gives the same program when it is told not to optimize")
    diagnosis = replayer.diagnose(data, outcome.failure) if outcome.failure else None
    case = plain_case(builder, data, outcome, diagnosis)
    if _symptom(case) != _symptom(fuzzed):
        instead = f"ends in `{diagnosis.title}`" if diagnosis else "passes"
        raise ToolError(f"this bug does not show without optimization, where the input {instead}")
    return case


def _symptom(case: DebugCase) -> tuple[Kind, str] | None:
    """Not the signature, whose lines may move with inlining."""
    return (case.diagnosis.kind, case.diagnosis.signature.type) if case.diagnosis else None


def _patience(case: DebugCase) -> int:
    return min(case.builder.leg.target.timeout, _HANG_SECONDS)


class _Limits:
    """Interrupts the program, as Ctrl-C would, where a replay would have ended it."""

    def __init__(self, case: DebugCase) -> None:
        self._case = case
        self._interrupted: set[psutil.Process] = set()
        for left_over in (case.running_file, case.stopped_file):
            left_over.unlink(missing_ok=True)

    def tick(self) -> None:
        with suppress(psutil.Error, OSError, ValueError):
            program = psutil.Process(int(self._case.running_file.read_text()))
            # Once the program has ended, its id may be a stranger's.
            is_ours = program.pid in descendants.ours()
            if is_ours and program not in self._interrupted and self._is_over_limit(program):
                self._interrupted.add(program)
                program.send_signal(signal.SIGINT)

    def _is_over_limit(self, program: psutil.Process) -> bool:
        case = self._case
        if program.memory_info().rss > case.builder.leg.target.rss_limit_mb * 2**20:
            return case.kind in (Kind.HANG, Kind.OOM)
        # Once the user has had a prompt, the clock says nothing about the program.
        is_timed = case.kind is Kind.HANG and not case.stopped_file.exists()
        return is_timed and time.time() - case.running_file.stat().st_mtime > _patience(case)
