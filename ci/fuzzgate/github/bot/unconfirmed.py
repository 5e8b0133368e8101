"""Remembers unconfirmed findings, which are filed only when a later run shows them again.

They are kept under a ref of their own, so that one odd night causes no pull request.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta

from pydantic import AwareDatetime, Field, ValidationError

from fuzzgate.github.remote import Remote
from fuzzgate.model.base import FindingId, Reported
from fuzzgate.model.errors import ToolError
from fuzzgate.system.trees import Tree, empty_tree

REF = "refs/fuzzgate/sightings"
SIGHTINGS_VERSION = 1
MEMORY = timedelta(days=30)

_FILE = "sightings.json"


class _Stored(Reported):
    version: int = Field(SIGHTINGS_VERSION, ge=1, le=SIGHTINGS_VERSION)
    first_seen: dict[FindingId, AwareDatetime] = Field({}, description="The start of that run.")


class UnconfirmedFindings:
    def __init__(self, origin: Remote, tonight: Mapping[str, str], started: datetime) -> None:
        """`tonight` gives each finding's id the name that it may have in public."""
        self._origin = origin
        self._tip = origin.fetch(REF)[0] if tonight else ""
        earlier = {name: at for name, at in self._read().items() if at > started - MEMORY}
        self.recurring = frozenset(
            key for key, name in tonight.items() if earlier.get(name, started) < started
        )
        self.new = [name for name in tonight.values() if name not in earlier]
        self._stored = _Stored(first_seen=earlier | dict.fromkeys(self.new, started))

    def _read(self) -> dict[str, datetime]:
        files = Tree(self._origin.root, self._tip).files(_FILE) if self._tip else {}
        try:
            return _Stored.model_validate_json(files.get(_FILE, b"{}")).first_seen
        except ValidationError:
            raise ToolError(
                f"{REF} cannot be read. Upgrade fuzzgate, or delete it: git push origin :{REF}"
            ) from None

    def save(self) -> None:
        if self.new:
            root = self._origin.root
            tree = Tree(root, self._tip) if self._tip else empty_tree(root)
            tree = tree.changed({_FILE: self._stored.model_dump_json().encode()})
            self._origin.push(tree, "Note unconfirmed findings", [], REF, self._tip)
