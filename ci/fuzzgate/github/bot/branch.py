"""The branch that gets the records: the rolling one, or the default branch itself."""

import re
from pathlib import PurePosixPath

from fuzzgate.github.remote import Remote
from fuzzgate.model.errors import ToolError
from fuzzgate.store.registry import Changes
from fuzzgate.system.ancestry import is_ancestor
from fuzzgate.system.trees import Tree, merged

_ID = re.compile(r"(?<![0-9a-f])[0-9a-f]{12}(?![0-9a-f])")


class Branch:
    """`tree` is the default branch as it would be with this one merged."""

    def __init__(self, origin: Remote, default: str, name: str, merged_tip: str = "") -> None:
        """`merged_tip` is where the branch stood when its last pull request was merged."""
        self.name = name
        self.is_default = name == default
        self._origin = origin
        self._refs = (f"refs/heads/{default}", f"refs/heads/{name}")
        self._merged_tip = merged_tip
        self._read()

    def _read(self) -> None:
        root = self._origin.root
        default, self.tip = self._origin.fetch(*self._refs)
        if not default:
            raise ToolError(f"origin has no {self._refs[0]}. Check the remote's address.")
        self.default = self.tree = Tree(root, default)
        self.conflicts: list[str] = []
        """In people's commits, and so theirs to resolve."""
        self._parents, self._resolved = [default], False
        # After a squash, git alone cannot tell that the branch is merged.
        if self.tip in ("", default, self._merged_tip):
            return
        self._origin.fetch_history(*self._refs)
        if not self.contains(self.tip):
            is_behind = not is_ancestor(root, default, self.tip)
            self._parents = [self.tip, default] if is_behind else [self.tip]
            self._merge()

    def _merge(self) -> None:
        """Where both changed a finding, the default branch wins, and the plan starts from that."""
        tree, conflicts = merged(self.default, Tree(self._origin.root, self.tip))
        disputed = {found for path in conflicts for found in _ids_in(path)}
        undone = [path for path in self.default.differences(tree) if disputed & _ids_in(path)]
        self.tree = tree.changed(dict.fromkeys(undone) | self.default.files(*undone))
        self.conflicts = [path for path in conflicts if not _ids_in(path)]
        self._resolved = bool(disputed) and not self.conflicts

    def contains(self, commit: str) -> bool:
        """Whether the default branch has the commit."""
        if commit != self.default.name:
            self._origin.fetch_history(self._refs[0])
        return is_ancestor(self._origin.root, commit, self.default.name)

    @property
    def unmerged(self) -> list[str]:
        return [] if self.is_default else self.default.differences(self.tree)

    def publish(self, changes: Changes, message: str) -> None:
        if not (changes or self._resolved):
            return
        try:
            self._push(changes, message)
        except ToolError:
            before = self.tip
            self._read()
            if self.tip == before:
                raise
            self._push(changes, message)

    def _push(self, changes: Changes, message: str) -> None:
        tree = committed = self.tree.changed(changes)
        parents, waiting = self._parents, []
        if self.conflicts or self._should_merge_wait(changes):
            committed = Tree(self._origin.root, self.tip).changed(changes)
            parents, waiting = parents[:1], parents[1:]
        self.tip = self._origin.push(committed, message, parents, self._refs[1], self.tip)
        self.tree, self._parents, self._resolved = tree, [self.tip, *waiting], False

    def _should_merge_wait(self, changes: Changes) -> bool:
        """GitHub may refuse a job's token a push that changes a workflow, even by a merge."""
        if self._resolved or len(self._parents) == 1:
            return False
        brought = Tree(self._origin.root, self.tip).differences(self.tree)
        has_workflow = any(path.startswith(".github/workflows/") for path in brought)
        return has_workflow and changes.keys().isdisjoint(brought)


def _ids_in(path: str) -> set[str]:
    return set(_ID.findall(PurePosixPath(path).name))
