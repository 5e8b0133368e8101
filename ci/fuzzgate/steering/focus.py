"""Chooses the inputs that come closest to the changed code."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from pathlib import Path

from fuzzgate.change.lines import ChangedSource, outermost_function
from fuzzgate.engines.abilities import Line, Trace

MAX_INPUTS = 24
SOURCE = "the fuzzer, focused on inputs that reach the change"

_NEAR = 1 / 3
"""Within two lines."""
_INPUTS_PER_LINE = 6
_SHORT = 100


def closeness(changed: Sequence[ChangedSource]) -> dict[Line, float]:
    """For each line of a changed function: 1 if it has changed, and ever less with distance."""
    weights: dict[Line, float] = {}
    for source in changed:
        by_function: dict[tuple[int, int], list[int]] = {}
        for number, statement in source.statements.items():
            if function := outermost_function(statement):
                by_function.setdefault((function.line, function.last_line), []).append(number)
        for (first, last), numbers in by_function.items():
            distances = dict.fromkeys(numbers, 0)
            for lines, step in ((range(first, last + 1), -1), (range(last, first - 1, -1), 1)):
                for line in (line for line in lines if line + step in distances):
                    distances[line] = min(distances[line + step] + 1, distances.get(line, last))
            weights |= {(source.file, line): 1 / (1 + far) for line, far in distances.items()}
    return weights


def closest(traces: Mapping[bytes, Set[Line]], weights: Mapping[Line, float]) -> list[bytes]:
    """The best first: a line counts for more the closer it is, and the fewer inputs run it."""
    runners = _runners(traces)
    worth = {line: weights[line] ** 2 / math.sqrt(runners[line]) for line in sorted(runners)}
    by_size = sorted(traces, key=lambda data: (len(data), data))
    chosen: list[bytes] = []
    covered = Counter[Line]()
    while worth and len(chosen) < MAX_INPUTS:
        line = max(worth, key=lambda line: worth[line] / (1 + covered[line]))
        others = (data for data in by_size if line in traces[data] and data not in chosen)
        if (smallest := next(others, None)) is None:
            del worth[line]
        else:
            chosen.append(smallest)
            covered.update(traces[smallest])
    # The engine would make its inputs as long as the longest, and slow down.
    longest = max(_SHORT, 2 * len(chosen[0])) if chosen else 0
    return [data for data in chosen if len(data) <= longest]


def is_rarely_reached(traces: Mapping[bytes, Set[Line]], weights: Mapping[Line, float]) -> bool:
    """Otherwise most inputs run all that any runs of the change, and favouring some is no help."""
    runners = _runners(traces)
    nearest = min(_NEAR, max((weights[line] for line in runners), default=0))
    return any(n < len(traces) / 2 for line, n in runners.items() if weights[line] >= nearest)


def _runners(traces: Mapping[bytes, Set[Line]]) -> Counter[Line]:
    """How many of the inputs run each line."""
    return Counter(line for lines in traces.values() for line in lines)


def trace_by_halves(
    lines_run: Callable[[Sequence[Path]], Set[Line]],
    inputs: Sequence[Path],
    weights: Mapping[Line, float],
) -> Iterator[Trace]:
    """For a tool that only measures many inputs together: finds a few for each changed line."""
    reached = lines_run(inputs) & weights.keys() if inputs else set()
    nearest = max((weights[line] for line in reached), default=0)
    wanted = Counter({line: _INPUTS_PER_LINE for line in reached if weights[line] == nearest})
    groups = [inputs]
    while groups and +wanted:
        group = groups.pop()
        ran = reached if group is inputs else lines_run(group) & weights.keys()
        if ran.isdisjoint(+wanted):
            yield from ((file, set()) for file in group)
        elif len(group) == 1:
            wanted.subtract(ran)
            yield group[0], ran
        else:
            groups += [group[len(group) // 2 :], group[: len(group) // 2]]
