"""One run of the bot: learn, plan, act. A step that fails is reported, and the others go on."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from fuzzgate.disclosure import disclosure_of
from fuzzgate.github.bot import marker, plan, texts
from fuzzgate.github.bot.api import Refused, Repository
from fuzzgate.github.bot.fixes import overlooked
from fuzzgate.github.bot.seeds import SeedCommits
from fuzzgate.github.bot.state import (
    BotState,
    Issue,
    Links,
    is_confirmed,
    read_attachments,
    require_default_branch,
)
from fuzzgate.github.bot.unconfirmed import UnconfirmedFindings
from fuzzgate.github.remote import Remote
from fuzzgate.model.catalog import Catalog
from fuzzgate.model.errors import ToolError, UsageError
from fuzzgate.model.words import counted
from fuzzgate.reports.folder import OutFolder

QUIET_NIGHT_CALLS = 15

_MOST_COUNTS = 10
_STATES = {plan.Verb.CLOSE: "closed", plan.Verb.REOPEN: "open"}
_FOR_ALL_CALLS = (401, 403, 410, 429)


@dataclass(frozen=True)
class Access:
    repository: str
    api_url: str
    server_url: str
    token: str
    tracker_token: str

    @classmethod
    def from_environment(cls, *, writes: bool) -> "Access":
        def given(name: str) -> str:
            return os.environ.get(name, "").strip()

        if not re.fullmatch(r"[\w.-]+/[\w.-]+", given("GITHUB_REPOSITORY")):
            raise UsageError("set GITHUB_REPOSITORY to the repository's OWNER/NAME.")
        if writes and not given("GITHUB_TOKEN"):
            raise UsageError("set GITHUB_TOKEN to a token that can write, or use --dry-run.")
        api_url = given("GITHUB_API_URL").rstrip("/") or "https://api.github.com"
        if not re.fullmatch(r"https?://([\w.-]+|\[[\w:]+\])(:\d{1,5})?(/\S*)?", api_url):
            raise UsageError("set GITHUB_API_URL to an address such as https://HOST/api/v3.")
        return cls(
            repository=given("GITHUB_REPOSITORY"),
            api_url=api_url,
            server_url=given("GITHUB_SERVER_URL").rstrip("/"),
            token=given("GITHUB_TOKEN"),
            tracker_token=given("FUZZGATE_TRACKER_TOKEN") or given("GITHUB_TOKEN"),
        )


class Bot:
    def __init__(
        self, root: Path, catalog: Catalog, say: Callable[[str], None], *, dry_run: bool
    ) -> None:
        self._catalog = catalog
        self._settings = catalog.settings.bot
        self._say = say
        self._dry_run = dry_run
        self._disclosure = disclosure_of(catalog.settings)
        self._access = access = Access.from_environment(writes=not dry_run)
        self._home = Repository(access.api_url, access.repository, access.token)
        self._server = access.server_url or self._home.page.rsplit("/", 2)[0]
        self._origin = Remote(root, self._server, access.token)
        self._problems: list[str] = []

    def run(self, folder: OutFolder) -> list[str]:
        """Give what could not be done."""
        self._disclosure.require_key("the bot")
        with self._disclosure.open_report(folder) as clear:
            state, seeds, unconfirmed = self._learn(clear)
        tracker = None
        with self._noting_failure():
            tracker, state = self._read_issues(state)
        self._save(seeds, plan.plan_records(state))
        for name in unconfirmed.new:
            self._announce(f"note the unconfirmed finding {name}, to file it if it recurs")
        if not self._dry_run:
            with self._noting_failure():
                unconfirmed.save()
            with self._noting_failure():
                seeds.open_pull()
        if tracker:
            state = replace(state, links=replace(state.links, pull=seeds.pull_url))
            state = self._update_issues(tracker, state)
            self._save(seeds, [] if self._dry_run else plan.plan_links(state))
        if not self._dry_run:
            with self._noting_failure():
                seeds.describe()
        if missed := overlooked(state):
            self._say(f"note: {texts.overlooked_note(state, len(missed))}")
        if seeds.checks_wait:
            self._say(f"note: {seeds.pull_url}: {texts.CHECKS_NOTE}")
        problems = dict.fromkeys([*self._problems, *seeds.problems])
        return [self._without_ids(problem, state) for problem in problems]

    def _learn(self, folder: OutFolder) -> tuple[BotState, SeedCommits, UnconfirmedFindings]:
        """Whatever refuses a report does so here, before anything is written."""
        report, home = folder.read(), self._home
        require_default_branch(report, home.name, home.default_branch)
        attachments, self._problems = read_attachments(folder, report)
        seeds = SeedCommits(self._origin, home, self._catalog, self._disclosure.registry)
        if not seeds.branch.contains(report.origin.commit):
            raise ToolError(
                f"the report's commit {report.origin.commit[:12]} is not on origin's "
                f"{home.default_branch}, so the report is refused. Push it, or run again."
            )
        doubtful = (finding.id for finding in report.findings if not is_confirmed(finding))
        names = {key: self._disclosure.public_id(key) for key in doubtful}
        unconfirmed = UnconfirmedFindings(self._origin, names, report.started)
        page = f"{self._server}/{home.name}"
        run = re.search(r"/actions/runs/\d{1,20}$", report.origin.run_url)
        state = BotState(
            report=report,
            attachments=attachments,
            catalog=self._catalog,
            snapshot=seeds.snapshot,
            corpora=seeds.corpora(),
            links=Links(page, seeds.branch.tree.prefix, f"{page}{run[0]}" if run else ""),
            is_current=report.origin.commit == seeds.branch.default.name,
            recurring=unconfirmed.recurring,
        )
        return state, seeds, unconfirmed

    def _read_issues(self, state: BotState) -> tuple[Repository, BotState]:
        tracker, name, access = self._home, self._settings.tracker, self._access
        if name and name.lower() != tracker.name.lower():
            tracker = Repository(access.api_url, name, access.tracker_token)
        self._disclosure.require_fit_tracker(tracker.name, is_private=tracker.is_private)
        label = next(iter(self._settings.labels), "")
        issues = tracker.issues(label, plan.wanted_issues(state), self._source(tracker))
        return tracker, plan.with_renamed_issues(replace(state, issues=issues))

    def _source(self, tracker: Repository) -> str:
        """Several repositories can share a tracker."""
        return "" if tracker is self._home else self._home.name.lower()

    def _save(self, seeds: SeedCommits, saves: list[plan.RecordChange]) -> None:
        lines = seeds.enter(saves)
        for line in lines:
            self._announce(line)
        if not self._dry_run:
            seeds.publish(lines)

    def _update_issues(self, tracker: Repository, state: BotState) -> BotState:
        spare = QUIET_NIGHT_CALLS - sum(repository.reads for repository in {self._home, tracker})
        planned = plan.plan_issues(state, most_counts=max(1, min(_MOST_COUNTS, spare - 1)))
        issues = dict(state.issues)
        for action in planned.actions:
            self._announce(self._described(action))
            try:
                if isinstance(action, plan.IssueUpdate) and not self._dry_run:
                    self._update(tracker, action)
                elif isinstance(action, plan.NewIssue) and not self._dry_run:
                    issues[action.marker.key] = self._file(tracker, action)
            except ToolError as error:
                self._problems.append(str(error))
                if not isinstance(error, Refused) or error.status in _FOR_ALL_CALLS:
                    break
        if planned.postponed:
            more = counted(planned.postponed, "more issue")
            self._say(f"{more} will follow in later runs; `bot.max_issues` sets the pace")
        return replace(state, issues=issues)

    def _described(self, action: plan.NewIssue | plan.IssueUpdate) -> str:
        key = action.marker.key
        subject = key if ":" in key else self._disclosure.public_id(key)
        if isinstance(action, plan.IssueUpdate):
            return f"{action.verb} {action.issue.url} ({subject})"
        title = self._disclosure.public_title(action.title)
        return f"file an issue for {subject}" + (f": {title}" if title else "")

    def _file(self, tracker: Repository, action: plan.NewIssue) -> Issue:
        own = action.marker.model_copy(update={"repository": self._source(tracker)})
        body, settings = marker.marked(action.text, own), self._settings
        try:
            issue = tracker.create_issue(action.title, body, settings.labels, settings.assignees)
        except Refused as error:
            if error.status != 422 or not settings.assignees:
                raise
            issue = tracker.create_issue(action.title, body, settings.labels, [])
            self._say("warning: GitHub refused `bot.assignees`. Each needs access to the tracker.")
        self._say(f"  {issue.url}")
        return issue

    def _update(self, tracker: Repository, action: plan.IssueUpdate) -> None:
        """The comment comes first: once the marker has changed, no run would make up for it."""
        number, new = action.issue.number, action.marker
        if action.comment:
            tracker.comment_once(number, marker.signature(new), marker.signed(action.comment, new))
        body = marker.remarked(action.issue.body, new)
        tracker.edit_issue(number, body, _STATES.get(action.verb))

    def _without_ids(self, text: str, state: BotState) -> str:
        for finding_id in {*state.findings, *state.snapshot.records}:
            text = text.replace(finding_id, self._disclosure.public_id(finding_id))
        return text

    def _announce(self, action: str) -> None:
        self._say(f"would {action}" if self._dry_run else action)

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except ToolError as error:
            self._problems.append(str(error))
