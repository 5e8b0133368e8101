"""For `--dry-run`: a repository and a remote that read as usual, and show what they would write.

The bot takes its usual steps with them, so the text that is shown is the text that would be sent.
What is not made yet has the number 0 in links.
"""

from collections.abc import Callable
from pathlib import Path

from fuzzgate.github.bot.api import ACTIONS, Repository
from fuzzgate.github.bot.marker import read_marker
from fuzzgate.github.bot.replies import Pull, User
from fuzzgate.github.bot.state import Issue
from fuzzgate.github.remote import Remote
from fuzzgate.system.checkout import REGISTRY
from fuzzgate.system.git import git
from fuzzgate.system.trees import Tree

Show = Callable[[str, str], None]
"""Takes a heading and a text."""


class DryRepository(Repository):
    def __init__(self, api_url: str, name: str, token: str, show: Show) -> None:
        super().__init__(api_url, name, token)
        self._show = show

    def create_issue(self, title: str, body: str, labels: list[str], assignees: list[str]) -> Issue:
        marker = read_marker(body)
        assert marker
        fields = {"Title": title, "Labels": ", ".join(labels), "Assignees": ", ".join(assignees)}
        head = "".join(f"{name}: {value}\n" for name, value in fields.items() if value)
        self._show(f"new issue in {self.name}", f"{head}\n{body}")
        return Issue(0, f"{self.page}/issues/0", body, marker)

    def edit_issue(self, number: int, body: str, state: str | None) -> None:
        self._show(f"body of issue {number}", body)

    def comment_once(self, number: int, signature: str, body: str) -> None:
        self._show(f"comment on issue {number}", body)

    def create_pull(self, branch: str, title: str, body: str) -> Pull:
        self._show(f"new pull request from {branch}", f"Title: {title}\n\n{body}")
        return Pull(number=0, html_url=f"{self.page}/pull/0", body=body, user=User(login=ACTIONS))

    def edit_pull(self, number: int, body: str) -> None:
        self._show(f"description of pull request {number}", body)


class DryRemote(Remote):
    def __init__(self, root: Path, server: str, token: str, show: Show) -> None:
        super().__init__(root, server, token)
        self._show = show

    def push(self, tree: Tree, message: str, parents: list[str], ref: str, expected: str) -> str:
        commit = self._commit(tree, message, parents, ref)
        show = ("show", "--no-color", "--no-ext-diff", "--no-textconv", commit)
        files = git(self.root, *show, "--format=%B", "--stat=200")
        # Inputs can be large, so only the records are shown whole.
        records = git(self.root, *show, "--format=", "--cc", "--", f"{REGISTRY}/*.yml")
        self._show(f"commit on {ref}", f"{files}\n{records}".strip())
        return commit
