"""A nightly's report, read against what the repository holds now. Nothing here writes."""

import re
from dataclasses import dataclass

from fuzzgate.disclosure import Disclosure
from fuzzgate.github.bot.api import Repository
from fuzzgate.github.bot.seeds import SeedCommits
from fuzzgate.github.bot.state import (
    BotState,
    is_confirmed,
    read_attachments,
    require_default_branch,
)
from fuzzgate.github.bot.unconfirmed import Unconfirmed
from fuzzgate.github.remote import Remote
from fuzzgate.model.catalog import Catalog
from fuzzgate.model.errors import ToolError
from fuzzgate.reports.folder import OutFolder
from fuzzgate.reports.links import Links


@dataclass(frozen=True)
class Nightly:
    state: BotState
    seeds: SeedCommits
    unconfirmed: Unconfirmed
    problems: list[str]
    """What is wrong with the report's files."""


def read_nightly(
    folder: OutFolder, catalog: Catalog, disclosure: Disclosure, home: Repository, origin: Remote
) -> Nightly:
    """Whatever refuses a report does so here, before anything is written."""
    with disclosure.open_report(folder) as clear:
        report = clear.read()
        require_default_branch(report, home.name, home.default_branch)
        attachments, problems = read_attachments(clear, report)
    seeds = SeedCommits(origin, home, catalog, disclosure.registry)
    if not seeds.branch.contains(report.origin.commit):
        raise ToolError(
            f"the report's commit {report.origin.commit[:12]} is not on origin's "
            f"{home.default_branch}, so the report is refused. Push it, or run again."
        )
    doubtful = (finding.id for finding in report.findings if not is_confirmed(finding))
    names = {key: disclosure.public_id(key) for key in doubtful}
    unconfirmed = Unconfirmed(origin, catalog, report, names)
    page = f"{origin.server}/{home.name}"
    run = re.search(r"/actions/runs/\d{1,20}$", report.origin.run_url)
    state = BotState(
        report=report,
        attachments=attachments,
        catalog=catalog,
        snapshot=seeds.snapshot,
        corpora=seeds.corpora(),
        links=Links(page, seeds.branch.tree.prefix, f"{page}{run[0]}" if run else ""),
        is_current=report.origin.commit == seeds.branch.default.name,
        recurring=unconfirmed.recurring,
        outages=unconfirmed.outages,
        breakages=unconfirmed.breakages,
    )
    return Nightly(state, seeds, unconfirmed, problems)
