"""GitHub's REST API through PyGithub, with retries that never create anything twice."""

import logging
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import islice
from time import sleep
from typing import TypeVar

from github import Auth, Github, GithubException, RateLimitExceededException
from github.GithubObject import NotSet
from pydantic import BaseModel, ValidationError
from requests import RequestException

from fuzzgate.github.bot.marker import MARKER_VERSION, Marker, read_marker
from fuzzgate.github.bot.replies import Comment, IssueReply, Pull, RepositoryReply, User
from fuzzgate.github.bot.state import Issue
from fuzzgate.model.base import first_problem
from fuzzgate.model.errors import ToolError

ACTIONS = "github-actions[bot]"
TIMEOUT_SECONDS = 30
MOST_WAIT_SECONDS = 120
UNLABELLED_SEARCHED = 1000
"""How many of the newest issues are read in search of one that has lost its label."""

_ATTEMPTS = 3
_PAGE = 100
_FEW = 5
_COLLABORATORS = {"OWNER", "MEMBER", "COLLABORATOR"}
_ADVICE = {
    401: "Check that the token is set and has not expired.",
    403: "The job, or its token, needs {needs}.",
    404: "Check the repository's name, and that the token can see it.",
    410: "Switch on Issues in the repository's settings, or set `bot.tracker`.",
}
_BOT_NEEDS = "`contents: write`, `issues: write` and `pull-requests: write`"

T = TypeVar("T")
R = TypeVar("R", bound=BaseModel)


class Refused(ToolError):
    """GitHub answered, and did not do it."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Unanswered(ToolError):
    """It may or may not have been done."""


class Repository:
    def __init__(self, api_url: str, name: str, token: str, *, needs: str = _BOT_NEEDS) -> None:
        """`needs` are the permissions to ask for if GitHub refuses a call."""
        # At the level that nox sets, both would print whole requests.
        for library in ("github", "urllib3"):
            logging.getLogger(library).setLevel(logging.WARNING)
        self._github = Github(
            auth=Auth.Token(token) if token else None,
            base_url=api_url,
            timeout=TIMEOUT_SECONDS,
            per_page=_PAGE,
            retry=None,  # PyGithub's own would send a POST again.
            seconds_between_requests=None,
            seconds_between_writes=None,
            lazy=True,
        )
        self._api_url, self._token, self._needs = api_url, token, needs
        self._has_written = False
        self.name = name
        self.reads = 0
        get = self._github.get_repo
        facts = self._read(f"reading {name}", lambda: RepositoryReply.of(get(name).complete()))
        # Never completed, or it would follow the reply's addresses, and so go round a proxy.
        self._repo = get(facts.full_name or name)
        self.default_branch, self.is_private = facts.default_branch, facts.private
        self.page = facts.html_url or f"{api_url.removesuffix('/api/v3')}/{name}"

    def issues(self, label: str, wanted: Mapping[str, str], source: str) -> dict[str, Issue]:
        """By key. `wanted` are the keys to look further for, with their links where known.

        Search lags behind, so issues are listed. `source` is what their markers call the
        repository that was fuzzed.
        """
        found = self._keyed(self._list(label), label, source)
        own_link = re.compile(rf"{re.escape(self.page)}/issues/(\d+)")
        missing = {key: link for key, link in wanted.items() if key not in found}
        numbers = {k: int(m[1]) for k, link in missing.items() if (m := own_link.fullmatch(link))}
        if label and (not all(missing.values()) or len(numbers) > _FEW):
            found = self._keyed(self._list("", UNLABELLED_SEARCHED), label, source) | found
        singles = (self._get(number) for key, number in numbers.items() if key not in found)
        return self._keyed(filter(None, singles), label, source) | found

    def _list(self, label: str, most: int | None = None) -> list[IssueReply]:
        def listing() -> list[IssueReply]:
            pages = self._repo.get_issues(state="all", labels=[label] if label else NotSet)
            return list(map(IssueReply.of, islice(pages, most)))

        listed = self._read("listing issues", listing)
        self.reads += len(listed) // _PAGE
        return listed

    def _get(self, number: int) -> IssueReply | None:
        """None if it was deleted, or moved to another repository."""
        get = self._repo.get_issue
        try:
            found = self._read("reading an issue", lambda: IssueReply.of(get(number).complete()))
        except Refused as error:
            if error.status not in (404, 410):
                raise
            return None
        return found if found.html_url.startswith(f"{self.page}/") else None

    def _keyed(self, listed: Iterable[IssueReply], label: str, source: str) -> dict[str, Issue]:
        """Of two issues with one key, the older counts."""
        found: dict[str, Issue] = {}
        for issue in sorted(listed, key=lambda issue: issue.number):
            marker = read_marker(issue.body or "") if issue.pull_request is None else None
            if marker and marker.repository == source and self._is_believed(issue, label):
                found.setdefault(marker.key, _issue(issue, marker))
        return found

    def _is_believed(self, issue: IssueReply, label: str) -> bool:
        author = issue.author
        if author.login == ACTIONS or issue.author_association in _COLLABORATORS:
            return True
        if author.type == "Bot" or author.login.endswith("[bot]"):
            # An App cannot ask its own name. One that labels issues was given write access.
            return not label or issue.has_label(label)
        return bool(author.login) and author.login == self._own_login

    @cached_property
    def _own_login(self) -> str:
        """GitHub calls a member whose membership is private no collaborator."""
        get = self._github.get_user
        try:
            return self._read("asking who the token is", lambda: User.of(get().complete())).login
        except Refused as error:
            if error.status not in (401, 403, 404):
                raise
            return ""

    def create_issue(self, title: str, body: str, labels: list[str], assignees: list[str]) -> Issue:
        marker = read_marker(body)
        assert marker

        def create() -> IssueReply:
            issue = self._repo.create_issue(title, body, labels=labels, assignees=assignees)
            return IssueReply.of(issue)

        def made() -> Iterator[IssueReply]:
            return (issue for issue in self._list("", _PAGE) if issue.body == body)

        return _issue(self._create("filing an issue", create, made), marker)

    def edit_issue(self, number: int, body: str, state: str | None) -> None:
        issue, reason = self._repo.get_issue(number), "reopened" if state == "open" else "completed"

        def edit() -> None:
            if state:
                issue.edit(body=body, state=state, state_reason=reason)
            else:
                issue.edit(body=body)

        self._write(f"editing issue {number}", edit, again=True)

    def comment_once(self, number: int, signature: str, body: str) -> None:
        def made() -> Iterator[Comment]:
            return self._comments(number, signature)

        if not any(made()):
            self._comment(number, body, made)

    def keep_comment(self, number: int, opening: str, body: str) -> None:
        """Make the job's comment that has this opening, or rewrite it. Anyone can copy a marker."""

        def made() -> Iterator[Comment]:
            return (
                c for c in self._comments(number, opening) if c.user and c.user.login == ACTIONS
            )

        if (own := next(made(), None)) is None:
            self._comment(number, body, made)
        elif own.body != body:
            path, fields = f"issues/comments/{own.id}", {"body": body}
            self._write("editing a comment", lambda: self._send("PATCH", path, fields), again=True)

    def _comments(self, number: int, opening: str) -> Iterator[Comment]:
        get = self._repo.get_issue(number).get_comments
        comments = self._read("listing comments", lambda: list(map(Comment.of, get())))
        return (each for each in comments if (each.body or "").startswith(opening))

    def _comment(self, number: int, body: str, made: Callable[[], Iterator[Comment]]) -> None:
        create = self._repo.get_issue(number).create_comment
        self._create(f"commenting on issue {number}", lambda: Comment.of(create(body)), made)

    def latest_pull(self, branch: str) -> Pull | None:
        """The open one, or else the newest."""
        pulls = self._pulls("all", self.name, branch)
        # A server that ignores the filter must not have the bot rewrite someone else's.
        own = (pull for pull in pulls if pull.head and pull.head.ref == branch)
        return max(own, key=lambda pull: (pull.is_open, pull.number), default=None)

    def open_pulls(self, source: str, branch: str) -> list[Pull]:
        """From a branch of the repository `source`, which may be a fork."""
        return [
            pull for pull in self._pulls("open", source, branch) if pull.is_from(source, branch)
        ]

    def _pulls(self, state: str, source: str, branch: str) -> list[Pull]:
        pages = self._repo.get_pulls(state=state, head=f"{source.partition('/')[0]}:{branch}")
        return self._read("listing pull requests", lambda: list(map(Pull.of, pages.get_page(0))))

    def create_pull(self, branch: str, title: str, body: str) -> Pull:
        def create() -> Pull:
            base = self.default_branch
            return Pull.of(self._repo.create_pull(base, branch, title=title, body=body))

        def made() -> Iterator[Pull]:
            if (pull := self.latest_pull(branch)) and pull.is_open:
                yield pull

        return self._create("opening the pull request", create, made)

    def edit_pull(self, number: int, body: str) -> None:
        pull = self._repo.get_pull(number)
        self._write("editing the pull request", lambda: pull.edit(body=body), again=True)

    def get(self, doing: str, path: str, reply: type[R]) -> R:
        return self._read(doing, lambda: reply.model_validate(self._send("GET", path)))

    def post(self, doing: str, path: str, fields: Mapping[str, object], reply: type[R]) -> R:
        """Only for a request that does no harm if it is carried out twice."""

        def send() -> R:
            return reply.model_validate(self._send("POST", path, fields))

        return self._write(doing, send, again=True)

    def _send(self, verb: str, path: str, fields: Mapping[str, object] | None = None) -> object:
        url = f"{self._repo.url}/{path}"
        return self._github.requester.requestJsonAndCheck(verb, url, input=fields)[1]

    def _read(self, doing: str, call: Callable[[], T]) -> T:
        self.reads += 1
        return self._call(doing, call, again=True)

    def _write(self, doing: str, call: Callable[[], T], *, again: bool) -> T:
        if self._has_written:
            sleep(1)  # GitHub's secondary limit is 80 creations a minute.
        self._has_written = True
        return self._call(doing, call, again=again)

    def _create(self, doing: str, call: Callable[[], T], made: Callable[[], Iterator[T]]) -> T:
        """With no answer, look whether it was made. A listing can lag, so never try again."""
        try:
            return self._write(doing, call, again=False)
        except Unanswered:
            sleep(2)
            with suppress(StopIteration):
                return next(made())
            raise

    def _call(self, doing: str, call: Callable[[], T], *, again: bool) -> T:
        attempt = 0
        while True:
            attempt += 1
            try:
                return call()
            except Exception as error:  # A reply that is not GitHub's can raise anything.
                limited = _rate_limit_wait(error)
                failure = self._failure(doing, error, is_limited=limited is not None)
                wait = 2**attempt if again and isinstance(failure, Unanswered) else limited
                if wait is None or wait > MOST_WAIT_SECONDS or attempt == _ATTEMPTS:
                    raise failure from None
                sleep(wait)

    def _failure(self, doing: str, error: Exception, *, is_limited: bool) -> ToolError:
        later = "The next run completes the work."
        if isinstance(error, RequestException):
            return Unanswered(f"{doing} failed with {type(error).__name__}. {later}")
        if not isinstance(error, GithubException):
            # In none of the reply's own words, which may be a private issue's.
            flaw = (
                first_problem(error) if isinstance(error, ValidationError) else type(error).__name__
            )
            return Unanswered(
                f"{doing} failed: the reply is not that of GitHub's API ({flaw}). "
                f"Check GITHUB_API_URL, which is {self._api_url}."
            )
        if is_limited:
            return Refused(f"{doing} met GitHub's rate limit. {later}", 429)
        data = error.data if isinstance(error.data, dict) else {}
        said = f"{data.get('message', '')} {data.get('errors', '')}".strip()
        said = said.replace(self._token, "***") if self._token else said
        problem = f"{doing} failed with {error.status}: {said[:300].rstrip('.')}."
        if error.status >= 500:
            return Unanswered(f"{problem} {later}")
        advice = _ADVICE.get(error.status, "").format(needs=self._needs)
        return Refused(f"{problem} {advice}".strip(), error.status)


def _rate_limit_wait(error: Exception) -> float | None:
    """A request that met a limit was not carried out, so even a POST can be sent again."""
    if not isinstance(error, GithubException) or error.status not in (403, 429):
        return None
    headers = error.headers or {}
    if headers.get("retry-after", "").isdigit():
        return int(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0":
        return max(1, int(headers.get("x-ratelimit-reset", 0)) - time.time() + 1)
    return 60 if error.status == 429 or isinstance(error, RateLimitExceededException) else None


def _issue(issue: IssueReply, marker: Marker) -> Issue:
    if marker.version > MARKER_VERSION:
        raise ToolError(f"a later fuzzgate wrote {issue.html_url}. Upgrade fuzzgate.")
    return Issue(
        number=issue.number,
        url=issue.html_url,
        body=issue.body or "",
        marker=marker,
        closed_at=issue.closed,
        dismissed=not issue.is_open and issue.state_reason in ("not_planned", "duplicate"),
    )
