"""Prints measurements as a Markdown table: the median, the spread, and the goal."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def timed(act: Callable[..., T], *arguments: object) -> tuple[float, T]:
    started = time.monotonic()
    result = act(*arguments)
    return time.monotonic() - started, result


class Table:
    def __init__(self, rounds: int) -> None:
        self.rounds = range(1, rounds + 1)
        """Measure both sides within each round, so that they share the machine's mood."""
        self.misses = 0
        self.appendices: list[str] = []
        """Tables of another shape, to print below this one."""
        print("| Measure | Median | Range | Goal |\n|---|---|---|---|")

    def row(
        self,
        measure: str,
        values: Sequence[float],
        *,
        at_least: float | None = None,
        at_most: float | None = None,
    ) -> None:
        median = statistics.median(values)
        goal, met = "", True
        if at_least is not None:
            goal, met = f"≥ {at_least:g}", median >= at_least
        if at_most is not None:
            goal, met = f"≤ {at_most:g}", median <= at_most
        self.misses += not met
        spread = f"{_number(min(values))} to {_number(max(values))}" if len(set(values)) > 1 else ""
        verdict = "" if met else ", **missed**"
        print(f"| {measure} | {_number(median)} | {spread} | {goal}{verdict} |", flush=True)


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
