"""One run of the bot: learn, plan, act. A step that fails is reported, and the others go on."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from textwrap import indent

from fuzzgate.disclosure import disclosure_of
from fuzzgate.github.bot import culprits, marker, plan, texts
from fuzzgate.github.bot.access import Access
from fuzzgate.github.bot.api import Refused, Repository
from fuzzgate.github.bot.dry_run import DryRemote, DryRepository
from fuzzgate.github.bot.fixes import overlooked
from fuzzgate.github.bot.nightly import read_nightly
from fuzzgate.github.bot.seeds import SeedCommits
from fuzzgate.github.bot.signing import SigningRemote
from fuzzgate.github.bot.state import BotState, Issue
from fuzzgate.github.remote import Remote
from fuzzgate.model.catalog import Catalog
from fuzzgate.model.errors import ToolError, UsageError
from fuzzgate.model.words import counted
from fuzzgate.reports.folder import OutFolder
from fuzzgate.reports.links import Links

QUIET_NIGHT_CALLS = 15

_MOST_COUNTS = 10
_STATES = {plan.Verb.CLOSE: "closed", plan.Verb.REOPEN: "open"}
_FOR_ALL_CALLS = (401, 403, 410, 429)


class Bot:
    def __init__(
        self,
        root: Path,
        catalog: Catalog,
        say: Callable[[str], None],
        *,
        dry_run: bool,
        full_text: bool = False,
    ) -> None:
        self._catalog = catalog
        self._settings = catalog.settings.bot
        self._say = say
        self._dry_run, self._full_text = dry_run, full_text
        self._disclosure = disclosure_of(catalog.settings)
        if (
            full_text
            and os.environ.get("GITHUB_ACTIONS")
            and not self._disclosure.publishes_findings
        ):
            raise UsageError("--full-text would put private findings in the log. Run it locally.")
        self._access = access = Access.from_environment(writes=not dry_run)
        self._home = self._repository(access.repository, access.token)
        self._origin = self._remote(root)
        self._problems: list[str] = []

    def _repository(self, name: str, token: str) -> Repository:
        if self._dry_run:
            return DryRepository(self._access.api_url, name, token, self._show)
        return Repository(self._access.api_url, name, token)

    def _remote(self, root: Path) -> Remote:
        access, server = self._access, self._access.server_of(self._home.page)
        if self._dry_run:
            return DryRemote(root, server, access.token, self._show)

        def signer() -> Repository:
            is_same = access.signing_token == access.token
            return (
                self._home if is_same else self._repository(self._home.name, access.signing_token)
            )

        return SigningRemote(root, server, access.token, signer, self._note)

    def run(self, folder: OutFolder) -> list[str]:
        """Give what could not be done."""
        self._disclosure.require_key("the bot")
        nightly = read_nightly(folder, self._catalog, self._disclosure, self._home, self._origin)
        state, seeds, unconfirmed = nightly.state, nightly.seeds, nightly.unconfirmed
        self._problems += nightly.problems
        tracker = None
        with self._noting_failure():
            tracker, state = self._read_issues(state)
        self._save(seeds, plan.plan_records(state))
        for name in unconfirmed.new:
            self._announce(f"note the unconfirmed finding {name}, to file it if it recurs")
        for leg in unconfirmed.new_outages:
            self._announce(f"note the infrastructure error of {leg}, to file it if it repeats")
        with self._noting_failure():
            unconfirmed.save()
        with self._noting_failure():
            seeds.open_pull()
        if tracker:
            state = replace(state, links=replace(state.links, pull=seeds.pull_url))
            state = self._update_issues(tracker, state)
            self._save(seeds, plan.plan_links(state))
        with self._noting_failure():
            seeds.describe()
        if missed := overlooked(state):
            self._note(texts.overlooked_note(state, len(missed)))
        if seeds.checks_wait and not self._dry_run:
            self._note(f"{seeds.pull_url}: {texts.CHECKS_NOTE}")
        problems = dict.fromkeys([*self._problems, *seeds.problems])
        return [self._without_ids(problem, state) for problem in problems]

    def link_culprits(self, folder: Path) -> None:
        """A run of its own, after `run`, so that no issue waits for a bisection."""
        bisections = list(culprits.read_bisections(folder, self._origin.root, self._disclosure))
        tracker, wanted = self._tracker(), {done.finding: "" for done in bisections}
        issues = tracker.issues(self._label, wanted, self._source(tracker))
        links = Links(f"{self._origin.server}/{self._home.name}")
        for done in bisections:
            if (issue := issues.get(done.finding)) and not issue.closed_at:
                self._say(f"comment on {issue.url} ({self._disclosure.public_id(done.finding)})")
                tracker.comment_once(issue.number, *culprits.comment(done, links))

    @property
    def _label(self) -> str:
        return next(iter(self._settings.labels), "")

    def _tracker(self) -> Repository:
        tracker, name, access = self._home, self._settings.tracker, self._access
        if name and name.lower() != tracker.name.lower():
            tracker = self._repository(name, access.tracker_token)
        self._disclosure.require_fit_tracker(tracker.name, is_private=tracker.is_private)
        return tracker

    def _read_issues(self, state: BotState) -> tuple[Repository, BotState]:
        tracker = self._tracker()
        issues = tracker.issues(self._label, plan.wanted_issues(state), self._source(tracker))
        return tracker, plan.with_renamed_issues(replace(state, issues=issues))

    def _source(self, tracker: Repository) -> str:
        """Several repositories can share a tracker."""
        return "" if tracker is self._home else self._home.name.lower()

    def _save(self, seeds: SeedCommits, saves: list[plan.RecordChange]) -> None:
        lines = seeds.enter(saves)
        for line in lines:
            self._announce(line)
        seeds.publish(lines)

    def _update_issues(self, tracker: Repository, state: BotState) -> BotState:
        spare = QUIET_NIGHT_CALLS - sum(repository.reads for repository in {self._home, tracker})
        planned = plan.plan_issues(state, most_counts=max(1, min(_MOST_COUNTS, spare - 1)))
        issues = dict(state.issues)
        for action in planned.actions:
            self._announce(self._described(action))
            try:
                if isinstance(action, plan.IssueUpdate):
                    self._update(tracker, action)
                else:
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
        if not self._dry_run:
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

    def _note(self, remark: str) -> None:
        self._say(f"note: {remark}")

    def _show(self, heading: str, text: str) -> None:
        if self._full_text:
            self._say(f"\n  ---- {heading} ----\n{indent(text, '  ')}\n")

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except ToolError as error:
            self._problems.append(str(error))
