"""Uploads the open findings to code scanning, after the bot has recorded a night.

GitHub closes each alert that an upload lacks. So an upload lists the open records, and not what
the night happened to meet: an alert outlasts a night on which its target was broken or left out,
and closes on the same evidence as its issue.
"""

import base64
import gzip
import re
from pathlib import Path
from time import sleep

from fuzzgate.disclosure import disclosure_of
from fuzzgate.github.bot.access import Access
from fuzzgate.github.bot.api import Repository
from fuzzgate.github.bot.nightly import read_nightly
from fuzzgate.github.bot.plan import plan_records
from fuzzgate.github.bot.replies import UploadReceipt, UploadStatus
from fuzzgate.github.bot.state import BotState
from fuzzgate.github.remote import Remote
from fuzzgate.model.catalog import Catalog
from fuzzgate.model.errors import ToolError
from fuzzgate.model.words import counted
from fuzzgate.reports.folder import REPORT, OutFolder
from fuzzgate.reports.sarif import sarif_of_records

_NEEDS = "`security-events: write`; a private repository also needs GitHub Code Security"
_POLLS, _POLL_SECONDS = 24, 5


def upload_open_findings(root: Path, catalog: Catalog, downloads: Path) -> str:
    """Say what was done. `downloads` has the nightly's report."""
    disclosure = disclosure_of(catalog.settings)
    if not disclosure.publishes_findings:
        return "Nothing was uploaded, because disclosure is private."
    if not catalog.settings.bot.sarif:
        return "Nothing was uploaded, because the catalog lacks `bot.sarif: true`."
    access = Access.from_environment(writes=True)
    home = Repository(access.api_url, access.repository, access.token, needs=_NEEDS)
    origin = Remote(root, access.server_of(home.page), access.token)
    nightly = read_nightly(_last_attempt(downloads), catalog, disclosure, home, origin)
    state = nightly.state
    if gap := _gap(state):
        return f"Nothing was uploaded, so the alerts stay as they are: {gap}"
    # Usually the bot has committed these. If its push was refused, they count all the same.
    records = state.snapshot.records | {c.record.id: c.record for c in plan_records(state)}
    still_open = [record for record in records.values() if record.status == "open"]
    _upload(home, state, sarif_of_records(still_open, state.findings, state.links.prefix))
    return f"Uploaded {counted(len(still_open), 'open finding')} to code scanning."


def _last_attempt(downloads: Path) -> OutFolder:
    """One artifact is unpacked in the folder itself, and each of several in one of its name."""

    def attempt(folder: Path) -> int:
        return int(found[1]) if (found := re.search(r"@attempt(\d+)$", folder.name)) else 1

    folders = (file.parent for file in downloads.glob(f"*/{REPORT}"))
    return OutFolder(max(folders, key=attempt, default=downloads))


def _gap(state: BotState) -> str:
    if lost := [leg.name for leg in state.report.targets if leg.infrastructure]:
        return f"the night is not whole without {', '.join(lost)}."
    if state.report.interrupted or not state.report.targets:
        return "the night did not finish."
    return next(iter(state.snapshot.unreadable.values()), "")


def _upload(home: Repository, state: BotState, sarif: str) -> None:
    fields = {
        "commit_sha": state.report.origin.commit,
        "ref": f"refs/heads/{home.default_branch}",
        "sarif": base64.b64encode(gzip.compress(sarif.encode())).decode(),
    }
    receipt = home.post("uploading the findings", "code-scanning/sarifs", fields, UploadReceipt)
    # GitHub accepts any file at first, and only later says whether it could use it.
    for _ in range(_POLLS):
        sleep(_POLL_SECONDS)
        status = home.get("checking the upload", f"code-scanning/sarifs/{receipt.id}", UploadStatus)
        if status.processing_status == "failed":
            raise ToolError(f"code scanning refused the upload: {' '.join(status.errors or [])}")
        if status.processing_status != "pending":
            return
