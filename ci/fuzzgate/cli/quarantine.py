"""`fuzzgate quarantine`, for a whole target or for one finding."""

from datetime import UTC, datetime
from pathlib import Path

import click

from fuzzgate.cli import options
from fuzzgate.cli.lookup import reported_finding
from fuzzgate.cli.project import Project
from fuzzgate.model.catalog import Quarantine
from fuzzgate.model.errors import UsageError
from fuzzgate.reports.folder import OutFolder
from fuzzgate.reports.phrases import quarantine_terms
from fuzzgate.reports.terminal import say
from fuzzgate.reports.text import one_line
from fuzzgate.runs.quarantine import accept, promote, require_target_or_id
from fuzzgate.store.catalog_edit import set_quarantine
from fuzzgate.store.registry import load_registry
from fuzzgate.store.snapshot import packed_records
from fuzzgate.system.checkout import CATALOG


@click.group()
def quarantine() -> None:
    """Accept a failing target or a finding for now, and lift that again."""


@quarantine.command()
@click.argument("name", metavar="TARGET|ID")
@click.option("--reason", required=True, help="Why it is accepted for now.")
@click.option("--exit", "exit_", help="For a target: what has to happen for it to be fuzzed again.")
@click.option("--until", type=click.DateTime(["%Y-%m-%d"]), help="The quarantine's last day.")
@click.option("--issue", help="The issue that tracks it.")
@options.out
def add(
    name: str, reason: str, exit_: str | None, until: datetime | None, issue: str | None, out: Path
) -> None:
    """Stop fuzzing a target, or record a finding of the last report as known."""

    project = Project()
    checkout, catalog = project.checkout, project.catalog
    require_target_or_id(catalog, name)
    last_day = until.date() if until else None
    if not reason.strip():
        raise UsageError("--reason is empty. Say why, for whoever reads it next.")
    if last_day and last_day < datetime.now(UTC).date():
        say(f"warning: {last_day} is past, so this quarantine has ended already.", err=True)
    if name in catalog.targets:
        if not (exit_ and exit_.strip()):
            raise UsageError("a target's quarantine needs --exit: what has to happen to lift it.")
        terms = Quarantine(
            reason=reason,
            exit=exit_,
            since=datetime.now(UTC).date(),
            until=last_day,
            issue=(issue or "").strip() or None,
        )
        set_quarantine(checkout.root, name, terms)
        say(f"{name} is quarantined: it is checked, but not fuzzed. Commit {CATALOG}.")
        return
    project.disclosure.require_clear_records()
    folder = OutFolder(out)
    report, finding = reported_finding(folder, name)
    record, paths = accept(
        checkout,
        report,
        finding,
        folder.evidence,
        {"reason": reason, "until": last_day, "issue": issue},
    )
    say(f"{name} ({record.title}) is known, and no longer blocks. Commit {', '.join(paths)}.")


@quarantine.command()
@click.argument("name", metavar="TARGET|ID")
def lift(name: str) -> None:
    """Fuzz a target again, or mark a finding fixed and make its reproducer a seed."""

    project = Project()
    checkout, catalog = project.checkout, project.catalog
    require_target_or_id(catalog, name)
    name = project.disclosure.publish_record(checkout.root, name)
    if name in catalog.targets and catalog.targets[name].quarantine:
        set_quarantine(checkout.root, name, None)
        say(f"{name} is fuzzed again. Commit {CATALOG}.")
    elif record := load_registry(checkout.root).get(name):
        seeds = " and ".join(r.path for r in promote(checkout, catalog, record).reproducers)
        say(f"{name} is marked fixed, and the gate now requires {seeds} to pass. Commit both.")
    else:
        raise UsageError(f"`{name}` is not in quarantine. See `fuzzgate quarantine list`.")


@quarantine.command("list")
def list_() -> None:
    """Show the quarantined targets and the open findings."""

    project, today = Project(), datetime.now(UTC).date()
    sealed = project.disclosure.registry(packed_records(project.root))
    records = load_registry(project.root) | sealed.records
    lines = [
        f"target {name}: {'quarantined' if terms.holds_on(today) else 'ended'}: "
        f"{quarantine_terms(terms)}"
        for name, target in project.catalog.targets.items()
        if (terms := target.quarantine)
    ]
    for record in (record for record in records.values() if record.status == "open"):
        terms_of = {"reason": record.reason, "until": record.until, "issue": record.issue}
        lines.append(
            f"finding {record.id}: {'open' if record.excuses_on(today) else 'expired'} since "
            f"{record.found.day if record.excuses_on(today) else record.until}: {record.title} "
            f"in {', '.join(record.targets)}"
            + "".join(f"; {key}: {value}" for key, value in terms_of.items() if value)
        )
    say("\n".join(one_line(line, 2000) for line in lines) or "Nothing is in quarantine.")
