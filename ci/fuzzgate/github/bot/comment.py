"""The gate's one comment on a pull request.

A fork's run has no token that can write, so a second workflow comments when the gate has ended. It
runs from the default branch. It takes the head and the conclusion from GitHub's event, and from the
report, which the pull request's own code wrote, only text.
"""

import os
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from fuzzgate.disclosure import disclosure_of
from fuzzgate.github.bot import comment_text
from fuzzgate.github.bot.access import Access
from fuzzgate.github.bot.api import Repository
from fuzzgate.github.bot.replies import Pull
from fuzzgate.model.base import first_problem
from fuzzgate.model.catalog import Settings
from fuzzgate.model.errors import ToolError, UsageError
from fuzzgate.model.report import Report
from fuzzgate.reports.folder import OutFolder
from fuzzgate.reports.links import Links

_PRIVATE = "No comment, because disclosure is private."


class _HeadRepository(BaseModel):
    full_name: str


class _Run(BaseModel):
    id: int
    event: str
    conclusion: str | None
    head_sha: str = Field(pattern="^[0-9a-f]{40,64}$")
    head_branch: str | None
    head_repository: _HeadRepository | None


class _Event(BaseModel):
    workflow_run: _Run


def comment_on_pull_request(settings: Settings, folder: OutFolder) -> str:
    """Say what was done."""
    if not disclosure_of(settings).publishes_findings:
        return _PRIVATE
    if not settings.gate.comment:
        return "No comment, because the catalog lacks `gate.comment: true`."
    run = _ended_run()
    if run.event != "pull_request" or run.conclusion not in ("success", "failure"):
        return "No comment, because this is no finished run for a pull request."
    report = _report_in(folder)
    if report and report.sealed:
        return _PRIVATE
    access = Access.from_environment(writes=True)
    needs = "`pull-requests: write`"
    home = Repository(access.api_url, access.repository, access.token, needs=needs)
    if (pull := _pull_of(home, run, report)) is None:
        return f"No comment, because {run.head_sha[:12]} is not the head of one open pull request."
    page = f"{access.server_of(home.page)}/{home.name}"
    links = Links(page, run=f"{page}/actions/runs/{run.id}")
    gate = comment_text.GateRun(run.head_sha, run.conclusion == "success", links, folder, report)
    home.keep_comment(pull.number, comment_text.MARKER_OPENING, comment_text.comment(gate))
    return f"The comment on {pull.html_url} is up to date."


def _ended_run() -> _Run:
    event = Path(os.environ.get("GITHUB_EVENT_PATH") or os.devnull).read_bytes()
    try:
        return _Event.model_validate_json(event).workflow_run
    except ValidationError as invalid:
        problem = first_problem(invalid)
        raise UsageError(f"this step needs a `workflow_run` event: {problem}.") from None


def _report_in(folder: OutFolder) -> Report | None:
    """Without one there is still a comment to make, or an older verdict would stand."""
    try:
        return folder.read()
    except ToolError:
        return None


def _pull_of(home: Repository, run: _Run, report: Report | None) -> Pull | None:
    """The event names no pull request from a fork, so it is found by its head."""
    if not (run.head_repository and run.head_branch):
        return None
    pulls = home.open_pulls(run.head_repository.full_name, run.head_branch)
    current = [pull for pull in pulls if pull.tip == run.head_sha]
    if len(current) > 1:
        # One branch, offered to several bases. The report may choose, but only among these.
        ref = report.origin.branch if report else ""
        current = [pull for pull in current if ref == f"refs/pull/{pull.number}/merge"]
    return next(iter(current), None)
