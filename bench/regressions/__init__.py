"""How many regressions the gate catches, against the bare engine in the same wall time.

`CHANGES='go/* */nesting'` in the environment selects some. `--rounds 0` only proves them.
"""

import os
import sys
from collections.abc import Iterator
from fnmatch import fnmatch
from itertools import groupby

from bench.regressions.changes import CHANGES, Change
from bench.regressions.rounds import Program, Round
from bench.table import Table
from support.project import Project


def measure(project: Project, table: Table) -> None:
    results: dict[Change, list[Round]] = {}
    for language, changes in groupby(_selected(), key=lambda change: change.language):
        program = Program(language, project.root.with_name(language))
        for change in changes:
            rounds = results[change] = list(program.rounds(change, table.rounds))
            errors = [each.error for each in rounds if each.error]
            print(_line(change, rounds) if rounds else change.name, *errors, file=sys.stderr)
    if table.rounds:
        _summarize(results, table)
        table.appendices.append("\n".join(_by_change(results)))


def _selected() -> list[Change]:
    patterns = os.environ.get("CHANGES", "").split() or ["*"]
    for pattern in patterns:
        if not any(fnmatch(change.name, pattern) for change in CHANGES):
            sys.exit(f"no change matches {pattern}. There are {' '.join(c.name for c in CHANGES)}")
    return [change for change in CHANGES if any(fnmatch(change.name, p) for p in patterns)]


def _caught(rounds: list[Round]) -> tuple[int, int]:
    """By the gate, and by the bare engine."""
    return sum(r.source is not None for r in rounds), sum(r.bare_caught for r in rounds)


def _summarize(results: dict[Change, list[Round]], table: Table) -> None:
    rounds = [each for of_change in results.values() for each in of_change]
    by_seed = [_caught([r for r in rounds if r.seed == seed]) for seed in table.rounds]
    table.row(f"Regressions that fuzzgate catches, of {len(results)}", [n for n, _ in by_seed])
    table.row(
        f"Regressions that the bare engine catches, of {len(results)}", [n for _, n in by_seed]
    )
    ours, bare = _caught(rounds)
    if bare:
        table.row("Regressions: catches in all rounds, against the bare engine", [ours / bare])
    lost = sum(_caught(of_change) == (0, len(of_change)) for of_change in results.values())
    table.row("Regressions always caught bare, and never by fuzzgate", [lost], at_most=0)
    errors = sum(bool(each.error) for each in rounds)
    table.row("Regressions: gates that neither passed nor caught one", [errors], at_most=0)
    table.row("Regressions: wall time of each side, s", [each.seconds for each in rounds])
    table.row(
        "Regressions: share of that time in steering's steps", [r.steer_share for r in rounds]
    )


def _by_change(results: dict[Change, list[Round]]) -> Iterator[str]:
    yield "| Change | Kind | fuzzgate | Bare engine | Credited to |\n|---|---|--:|--:|---|"
    yield from (_line(change, rounds) for change, rounds in results.items())
    rounds = [each for of_change in results.values() for each in of_change]
    yield f"| All | | {_counts(rounds)} | |"


def _line(change: Change, rounds: list[Round]) -> str:
    sources = "; ".join(dict.fromkeys(each.source for each in rounds if each.source))
    return f"| `{change.name}` | {change.kind} | {_counts(rounds)} | {sources} |"


def _counts(rounds: list[Round]) -> str:
    return " | ".join(f"{count} of {len(rounds)}" for count in _caught(rounds))
