"""Where GitHub is, and the tokens for it, as the job's environment gives them."""

import os
import re
from dataclasses import dataclass

from fuzzgate.model.errors import UsageError


@dataclass(frozen=True)
class Access:
    repository: str
    api_url: str
    server_url: str
    token: str
    tracker_token: str
    signing_token: str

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
            signing_token=given("FUZZGATE_SIGNING_TOKEN") or given("GITHUB_TOKEN"),
        )

    def server_of(self, page: str) -> str:
        """`page` is the repository's, as the API gives it."""
        return self.server_url or page.rsplit("/", 2)[0]
