"""The remote `origin`. The token goes to git in its environment, and only for GitHub's host."""

import base64
import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from fuzzgate.model.errors import ToolError
from fuzzgate.system import git
from fuzzgate.system.trees import Tree

_AUTHOR = ("github-actions[bot]", "41898282+github-actions[bot]@users.noreply.github.com")


class Remote:
    def __init__(self, root: Path, server: str, token: str) -> None:
        self.root, self.server = root, server
        credentials = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        self._secrets = [token, credentials] if token else []
        self._env = {"GIT_TERMINAL_PROMPT": "0"}
        if token:
            # The empty value drops a header that the checkout has left behind.
            for value in ("", f"Authorization: Basic {credentials}"):
                self._configure(f"http.{server}/.extraHeader", value)

    @classmethod
    def of_job(cls, root: Path) -> "Remote":
        server = os.environ.get("GITHUB_SERVER_URL", "https://github.com")
        origin = cls(root, server, os.environ.get("GITHUB_TOKEN", "").strip())
        # A runner has no SSH key. The checkout rewrites a submodule's address only while it runs.
        origin._configure(f"url.{server}/.insteadOf", f"git@{urlsplit(server).hostname}:")
        return origin

    def fetch_alone(self, refspec: str) -> None:
        """One commit, without its history."""
        self._fetch("--depth=1", refspec)

    def track(self, branch: str) -> bool:
        """Bring `origin/BRANCH` to its tip. False if there is no such branch."""
        ref = f"refs/heads/{branch}"
        if exists := bool(self._tips([ref])):
            self.fetch_alone(f"+{ref}:refs/remotes/origin/{branch}")
        return exists

    def fetch(self, *refs: str) -> list[str]:
        """Each ref's commit, or nothing for one that does not exist."""
        tips = self._tips(refs)
        if new := [ref for ref, tip in tips.items() if not git.commit_of(self.root, tip)]:
            self._fetch(*new)
        return [tips.get(ref, "") for ref in refs]

    def fetch_history(self, *refs: str) -> None:
        if git.ask(self.root, "rev-parse", "--is-shallow-repository") == "true":
            self._fetch("--unshallow", *refs)

    def push(self, tree: Tree, message: str, parents: list[str], ref: str, expected: str) -> str:
        """Commit the tree, unless the ref has moved from `expected`. Give the commit."""
        commit = self._commit(tree, message, parents, ref)
        is_forward = not expected or expected in parents
        lease = [] if is_forward else [f"--force-with-lease={ref}:{expected}"]
        self._push(f"{commit}:{ref}", *lease)
        return commit

    def _commit(self, tree: Tree, message: str, parents: list[str], ref: str) -> str:
        return tree.commit(message, parents, *_AUTHOR)

    def _push(self, refspec: str, *options: str) -> None:
        self._git("push", "--quiet", "--no-follow-tags", *options, "origin", refspec)

    def _configure(self, key: str, value: str) -> None:
        number = int((os.environ | self._env).get("GIT_CONFIG_COUNT") or 0)
        self._env[f"GIT_CONFIG_KEY_{number}"] = key
        self._env[f"GIT_CONFIG_VALUE_{number}"] = value
        self._env["GIT_CONFIG_COUNT"] = str(number + 1)

    def _tips(self, refs: Sequence[str]) -> dict[str, str]:
        lines = (line.split("\t") for line in self._git("ls-remote", "origin", *refs).splitlines())
        return {ref: commit for commit, ref in lines if ref in refs}

    def _fetch(self, *arguments: str) -> None:
        self._git("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "origin", *arguments)

    def _git(self, *arguments: str) -> str:
        try:
            return git.git(self.root, *arguments, env=self._env)
        except ToolError as error:
            message = str(error)
            for secret in self._secrets:
                message = message.replace(secret, "***")
            raise ToolError(f"git {arguments[0]} failed: {message}") from None
