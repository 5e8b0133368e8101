"""Lets each `deep` run be compared with the one before it."""

from fuzzgate.model.night import Night
from fuzzgate.model.report import Report
from fuzzgate.runs.leg import LegRun
from fuzzgate.store.nights import last_commit, swap_night
from fuzzgate.system import git
from fuzzgate.system.checkout import Checkout


def changed_since(leg: LegRun) -> str:
    """The commit against which the change is read: the base, or for `deep` the last night's.

    Empty if there is none, or if a shallow clone lacks it.
    """
    run, root = leg.run, leg.builder.root
    if run.base or run.name != "deep" or git.problem(root):
        return run.base.commit if run.base else ""
    last = last_commit(run.checkout.state, leg.leg.target_name)
    return last and git.commit_of(root, last)


def compare_with_last_night(checkout: Checkout, report: Report) -> None:
    """A leg that was cut short, or not fuzzed in full, is no measure for the next."""
    for leg in report.targets:
        if leg.executions and not leg.error and not leg.quarantine:
            tonight = Night(
                leg=leg.name,
                run=report.origin.run_url or report.started.isoformat(),
                started=report.started,
                commit=report.origin.commit,
                coverage=leg.coverage,
                corpus=leg.corpus_at_end,
                per_second=round(leg.per_second, 1),
                findings=leg.findings,
            )
            try:
                leg.night_before = swap_night(checkout.state, leg.target, tonight)
            except OSError as error:
                leg.notices.append(f"this run's figures were not kept for the next: {error}.")
