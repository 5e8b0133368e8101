"""The part of a gate that runs nothing: it leaves legs out, and reports those."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from fuzzgate.cli.running import opened
from fuzzgate.disclosure import disclosure_of
from fuzzgate.model.catalog import Leg
from fuzzgate.model.status import Verdict
from fuzzgate.reports import phrases
from fuzzgate.reports.folder import OutFolder
from fuzzgate.reports.terminal import say
from fuzzgate.reports.text import one_line
from fuzzgate.runs.context import Options


def affected_legs(names: Sequence[str], base: str, out: Path | None) -> list[Leg]:
    claim = OutFolder(out).claimed() if out else nullcontext()
    with claim, opened("smoke", names, Options(base=base, may_skip=True)) as run:
        if run.affected:
            # Their own reports give the change's lines, which can take seconds to read.
            run.change = None
        report = run.report([], [])
        for line in phrases.selection(report):
            say(one_line(line, 2000), err=True)
        if out:
            # With no leg of its own it still has reasons to give, and must not fail the merge.
            report.verdict = Verdict.ERROR if report.errors else Verdict.PASS
            report = report.held_to(run.catalog.settings.gate)
            folder = disclosure_of(run.catalog.settings).run_folder(run.checkout, out)
            folder.begin(run.name, [])
            folder.conclude(report)
        return run.affected
