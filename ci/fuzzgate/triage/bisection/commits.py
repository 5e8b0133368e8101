"""Builds one old commit after another in the same place, so that each build is incremental."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from fuzzgate.engines.workspace import Workspace
from fuzzgate.model.catalog import Leg
from fuzzgate.model.errors import ToolError
from fuzzgate.system.checkout import Checkout
from fuzzgate.system.diff import Diff
from fuzzgate.system.export import export
from fuzzgate.triage.base import BaseCommit, built
from fuzzgate.triage.new_target import add_todays_harness, is_edited_harness
from fuzzgate.triage.replay import Replayer


@dataclass(frozen=True)
class Build:
    replayer: Replayer
    overlay: Diff | None
    """Given if it has today's harness, and with that all the files that were added since."""


class OldCommits:
    """Its folder is outside the checkout, and the user's `.git` knows nothing of it."""

    def __init__(self, today: Workspace) -> None:
        self.count = 0
        """Of the builds so far, failed ones too."""
        self._today = today
        self._folder = Path(tempfile.mkdtemp(dir=today.scratch))
        self._open = ExitStack()
        today.at_end(self._open.close)

    def build(self, commit: str, leg: Leg, harness: str | None) -> Build:
        """It replaces the last one. `harness` is today's file, if known. Raises `ToolError`."""
        old, errors = BaseCommit(self._today, commit), []
        for way, has_todays_harness in _ways(old, leg, harness):
            workspace = self._check_out(commit)
            if has_todays_harness:
                add_todays_harness(workspace.checkout.root, harness, old.diff)
            self.count += 1
            try:
                return Build(built(workspace, way), old.diff if has_todays_harness else None)
            except ToolError as error:
                errors.append(error)
        raise errors[0]

    def _check_out(self, commit: str) -> Workspace:
        self._open.close()
        today = self._today.checkout
        root = export(today.root, commit, self._folder / "source" / today.root.name)
        root.mkdir(parents=True, exist_ok=True)
        checkout = Checkout(root, self._folder / "state", base_of=today.base_of or today)
        return self._open.enter_context(Workspace(checkout, self._today.emit))


def _ways(old: BaseCommit, leg: Leg, harness: str | None) -> Iterator[tuple[Leg, bool]]:
    """Each with whether it needs today's harness. The second is for when the first cannot build."""
    if not old.has_target(leg):
        yield leg, True
        return
    own = old.own_leg(leg)
    if is_edited_harness(harness, old.diff):
        # Another harness may read the input in another way, and its edit would get the blame.
        yield from ((leg, True), (own, False))
        return
    yield own, False
    if own != leg:
        yield leg, True
