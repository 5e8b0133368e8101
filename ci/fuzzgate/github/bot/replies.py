"""The few fields of GitHub's replies that the bot reads.

PyGithub's own attributes send a request for each field that a reply lacks, and raise if that
fails. Here such a field has the default with which the bot does least.
"""

from datetime import UTC, datetime
from typing import Self

from github.GithubObject import GithubObject
from pydantic import AwareDatetime, BaseModel, Field

_LONG_AGO = datetime.fromtimestamp(0, UTC)


class _Reply(BaseModel):
    @classmethod
    def of(cls, reply: GithubObject) -> Self:
        return cls.model_validate(reply._rawData)  # `raw_data` would send a request.


class RepositoryReply(_Reply):
    default_branch: str
    full_name: str = ""
    private: bool = False
    html_url: str = ""


class User(_Reply):
    login: str = ""
    type: str = ""


class Comment(_Reply):
    id: int = 0
    body: str | None = None
    user: User | None = None


class _Verification(BaseModel):
    verified: bool = False


class CommitReply(BaseModel):
    sha: str = Field(pattern="^[0-9a-f]{40,64}$")
    verification: _Verification = _Verification()


class UploadReceipt(BaseModel):
    id: str = Field(pattern=r"^[\w-]+$")


class UploadStatus(BaseModel):
    processing_status: str = ""
    errors: list[str] | None = None


class _Label(BaseModel):
    name: str = ""


class _HeadRepository(BaseModel):
    full_name: str = ""


class _Head(BaseModel):
    ref: str
    sha: str = ""
    repo: _HeadRepository | None = None


class _Item(_Reply):
    number: int
    html_url: str
    state: str = "open"
    body: str | None = None
    user: User | None = None

    @property
    def author(self) -> User:
        return self.user or User()

    @property
    def is_open(self) -> bool:
        return self.state == "open"


class IssueReply(_Item):
    author_association: str | None = None
    labels: list[_Label | str] = []
    state_reason: str | None = None
    closed_at: AwareDatetime | None = None
    pull_request: object = None

    @property
    def closed(self) -> datetime | None:
        return None if self.is_open else self.closed_at or _LONG_AGO

    def has_label(self, label: str) -> bool:
        names = (each if isinstance(each, str) else each.name for each in self.labels)
        return label.lower() in map(str.lower, names)


class Pull(_Item):
    head: _Head | None = None
    merged_at: str | None = None

    @property
    def tip(self) -> str:
        return self.head.sha if self.head else ""

    def is_from(self, repository: str, branch: str) -> bool:
        head = self.head
        return bool(head and head.repo and (head.repo.full_name, head.ref) == (repository, branch))
