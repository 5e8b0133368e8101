"""Has GitHub sign the bot's commits, so that they pass a rule that requires signatures.

GitHub signs a commit that its API makes for an App's or a job's token, if the request names no
author. The files reach it by git all the same, in an unsigned commit under a ref that is no
branch: no rule applies there, and any number of files takes one call.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from fuzzgate.github.bot.api import Repository
from fuzzgate.github.bot.replies import CommitReply
from fuzzgate.github.remote import Remote
from fuzzgate.model.errors import ToolError
from fuzzgate.system import git
from fuzzgate.system.trees import Tree

STAGING = "refs/fuzzgate/unsigned"


class SigningRemote(Remote):
    def __init__(
        self,
        root: Path,
        server: str,
        token: str,
        signer: Callable[[], Repository],
        warn: Callable[[str], None],
    ) -> None:
        super().__init__(root, server, token)
        self._signer, self._warn = signer, warn
        self._can_sign = True

    def _commit(self, tree: Tree, message: str, parents: list[str], ref: str) -> str:
        unsigned = super()._commit(tree, message, parents, ref)
        if not (self._can_sign and ref.startswith("refs/heads/")):
            return unsigned
        try:
            return self._signed(unsigned, message, parents)
        except ToolError as error:
            # A reproducer in an unsigned commit is better than one that expires with its artifact.
            self._can_sign = False
            self._warn(f"the commit is unsigned, which matters only under such a rule: {error}")
            return unsigned

    def _signed(self, unsigned: str, message: str, parents: list[str]) -> str:
        tree = git.git(self.root, "rev-parse", f"{unsigned}^{{tree}}").strip()
        self._push(f"+{unsigned}:{STAGING}")
        try:
            fields = {"message": message, "tree": tree, "parents": parents}
            commit = self._signer().post("signing it", "git/commits", fields, CommitReply)
        finally:
            with suppress(ToolError):
                self._push(f":{STAGING}")
        if not commit.verification.verified:
            raise ToolError(
                "GitHub signs for no personal token. Put the job's own in FUZZGATE_SIGNING_TOKEN."
            )
        self._fetch(commit.sha)
        return commit.sha
