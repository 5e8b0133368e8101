"""Finds, downloads and deletes the artifacts of earlier runs, in a bounded number of calls."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path

import requests
from pydantic import AwareDatetime, ValidationError
from requests.adapters import HTTPAdapter, Retry

from fuzzgate.model.base import Reported
from fuzzgate.model.errors import ToolError
from fuzzgate.store.archive import extract_only

PAGE_SIZE = 100
MOST_PAGES = 5
_MOST_RECENT_PAGES = 50
_LONGEST_KEPT = timedelta(days=90)
_TIMEOUT_SECONDS = 30
_LONG_AGO = datetime.fromtimestamp(0, UTC)


class Unreachable(ToolError):
    """GitHub gave no answer, so the artifact may well exist."""


class _Gone(ToolError):
    pass


class _Run(Reported):
    id: int | None = None
    repository_id: int | None = None
    head_repository_id: int | None = None
    head_branch: str | None = None


class Artifact(Reported):
    id: int
    name: str
    expired: bool
    size_in_bytes: int = 0
    created_at: AwareDatetime | None = None
    expires_at: AwareDatetime | None = None
    workflow_run: _Run | None = None

    @property
    def created(self) -> datetime:
        return self.created_at or _LONG_AGO

    @property
    def run(self) -> int | None:
        return self.workflow_run.id if self.workflow_run else None

    @property
    def may_be_a_forks(self) -> bool:
        run = self.workflow_run
        return not (run and run.repository_id and run.head_repository_id == run.repository_id)


def by_age(artifact: Artifact) -> tuple[datetime, int]:
    """Ids do not always rise with time."""
    return artifact.created, artifact.id


class _Page(Reported):
    artifacts: list[Artifact]


class _Repository(Reported):
    default_branch: str


class Artifacts:
    def __init__(self) -> None:
        api = os.environ.get("GITHUB_API_URL", "https://api.github.com").rstrip("/")
        self._url = f"{api}/repos/{os.environ.get('GITHUB_REPOSITORY')}"
        self._token = os.environ.get("GITHUB_TOKEN")
        self._session = requests.Session()
        retry = Retry(2, backoff_factor=1, status_forcelist=(500, 502, 503, 504))
        self._session.mount(
            api, HTTPAdapter(max_retries=retry.new(respect_retry_after_header=False))
        )

    def newest(self, name: str, page: int = 1) -> list[Artifact]:
        """One page of those with this name, from any run: their content is not to be trusted."""
        return self._page(page, name=name)

    def recent(self) -> list[Artifact]:
        """Of every name, as far back as the workflows keep any; at most 5,000."""
        found: dict[int, Artifact] = {}
        for page in range(1, _MOST_RECENT_PAGES + 1):
            listed = self._page(page)
            # An upload between two calls shifts the pages.
            found |= {artifact.id: artifact for artifact in listed}
            if len(listed) < PAGE_SIZE or datetime.now(UTC) - listed[-1].created > _LONGEST_KEPT:
                break
        return [*found.values()]

    def of_default_branch(self, name: str) -> Iterator[Artifact]:
        """Newest first. A fork's run can upload any name, also from a branch that is named so."""
        for page in range(1, MOST_PAGES + 1):
            listed = self.newest(name, page)
            own = (a for a in listed if a.name == name and not a.expired and self.is_own(a))
            yield from sorted(own, key=by_age, reverse=True)
            if len(listed) < PAGE_SIZE or listed[-1].expired:
                return
        raise Unreachable(f"other runs have uploaded the newest {MOST_PAGES * PAGE_SIZE} {name}")

    def download_bundle(self, artifact: Artifact, folder: Path, limit_mb: int) -> Path:
        """An artifact is a zip file around one bundle. Gives that bundle, in `folder`."""
        outer, inner = folder / "artifact.zip", folder / "bundle.zip"
        self._download(artifact, outer, limit_mb)
        extract_only(outer, inner, limit_mb)
        return inner

    def _download(self, artifact: Artifact, file: Path, limit_mb: int) -> None:
        # requests drops the token when it follows the redirect to the storage host.
        path = f"/actions/artifacts/{artifact.id}/zip"
        with self._call("GET", path) as reply, file.open("wb") as zipped:
            for chunk in reply.iter_content(1 << 20):
                if zipped.tell() + len(chunk) > limit_mb << 20:
                    raise ToolError(f"it is over the limit of {limit_mb:,} MiB")
                zipped.write(chunk)

    def delete(self, artifact: Artifact) -> None:
        with suppress(_Gone), self._call("DELETE", f"/actions/artifacts/{artifact.id}"):
            pass

    def is_own(self, artifact: Artifact) -> bool:
        """Made by a run of this repository's default branch."""
        run = artifact.workflow_run
        return bool(run and not artifact.may_be_a_forks and run.head_branch == self._default_branch)

    def _page(self, page: int, **query: str) -> list[Artifact]:
        with self._call("GET", "/actions/artifacts", per_page=PAGE_SIZE, page=page, **query) as got:
            return _Page.model_validate_json(got.content).artifacts

    @cached_property
    def _default_branch(self) -> str:
        with self._call("GET", "") as reply:
            return _Repository.model_validate_json(reply.content).default_branch

    @contextmanager
    def _call(self, method: str, path: str, **query: str | int) -> Iterator[requests.Response]:
        if not self._token:
            raise Unreachable("GITHUB_TOKEN is not set")
        headers = {"Authorization": f"Bearer {self._token}"}
        try:
            with self._session.request(
                method,
                self._url + path,
                params=query,
                headers=headers,
                timeout=_TIMEOUT_SECONDS,
                stream=True,
            ) as reply:
                is_deleted = method == "DELETE" and reply.status_code == requests.codes.not_found
                if is_deleted or reply.status_code == requests.codes.gone:
                    raise _Gone("it has expired")
                if not reply.ok:
                    access = "read" if method == "GET" else "write"
                    raise Unreachable(
                        f"GitHub answered {reply.status_code}; the job needs `actions: {access}`, "
                        "and room in the rate limit"
                    )
                yield reply
        except (requests.RequestException, ValidationError) as error:
            # Its text may hold a signed link.
            raise Unreachable(f"GitHub gave no usable answer ({type(error).__name__})") from error
