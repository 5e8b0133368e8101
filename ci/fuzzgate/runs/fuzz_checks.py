"""Refuses or doubts a pass for which the fuzzer ran, but tested next to nothing."""

from collections import Counter

from fuzzgate.model.errors import ToolError
from fuzzgate.model.status import Status
from fuzzgate.runs.leg import LegRun

_MANY_FAILURES = 100
_NEARLY_ALL = 0.99
_FLAT_COVERAGE = 10


def require_survivors(leg: LegRun, executions: int, failures: int) -> None:
    """An engine that goes on after an exception counts executions that tested nothing."""
    if failures < max(_MANY_FAILURES, _NEARLY_ALL * executions) or is_red_anyway(leg):
        return
    if failures >= executions:
        raise ToolError(
            f"all {executions:,} inputs failed, so nothing behind that failure was fuzzed. "
            "Fix it, or quarantine the target."
        )
    leg.report.notices.append(
        f"only {executions - failures:,} of {executions:,} inputs ran to their end. "
        "The findings hide the code behind them."
    )


def require_checked(leg: LegRun, counters: Counter[str]) -> None:
    """Over the whole budget: a short job between two hangs may well check nothing."""
    is_counted = "checked" in leg.report.counters
    if is_counted and not counters["checked"] and not is_red_anyway(leg):
        outcomes = ", ".join(f"{count:,} {name}" for name, count in counters.items())
        raise ToolError(
            f"no input was checked ({outcomes}). Fix what makes every input fail, be flaky "
            "or be skipped, add valid seeds, or quarantine the target.",
            leg.log,
        )


def warn_if_flat(leg: LegRun) -> None:
    timeline = leg.report.timeline
    if not timeline or leg.triage.bugs() or timeline[-1].coverage >= _FLAT_COVERAGE:
        return
    if timeline[-1].coverage - timeline[0].coverage <= 2:
        leg.report.notices.append(
            f"the inputs reached almost no code (branches: {timeline[-1].coverage}). Check "
            "that the harness calls the code to test, that this code is built for fuzzing "
            "(instrumented), and that the target has example inputs (seeds)."
        )


def is_red_anyway(leg: LegRun) -> bool:
    blocking = leg.run.catalog.settings.gate.block
    return Status.NEW in blocking and leg.triage.is_sure_to_block()
