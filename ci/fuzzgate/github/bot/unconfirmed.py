"""Remembers what is filed only if it repeats: unconfirmed findings, and infrastructure errors.

Also since when a target is broken, which decides its place among the issues to file.

They are kept under a ref of their own, so that one odd night causes no pull request.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from pydantic import AwareDatetime, Field, ValidationError

from fuzzgate.github.bot.state import is_broken, was_tried
from fuzzgate.github.remote import Remote
from fuzzgate.model.base import FindingId, Name, Reported
from fuzzgate.model.catalog import Catalog
from fuzzgate.model.errors import ToolError
from fuzzgate.model.report import LegReport, Report
from fuzzgate.system.trees import Tree, empty_tree

REF = "refs/fuzzgate/sightings"
SIGHTINGS_VERSION = 1
MEMORY = timedelta(days=30)

_FILE = "sightings.json"


class _Stored(Reported):
    version: int = Field(SIGHTINGS_VERSION, ge=1, le=SIGHTINGS_VERSION)
    first_seen: dict[FindingId, AwareDatetime] = Field({}, description="The start of that run.")
    outages: dict[Name, AwareDatetime] = Field(
        {}, description="By leg: the run since which it has had only infrastructure errors."
    )
    breakages: dict[Name, AwareDatetime] = Field(
        {}, description="By leg: the run since which it has been broken."
    )


class Unconfirmed:
    def __init__(
        self, origin: Remote, catalog: Catalog, report: Report, findings: Mapping[str, str]
    ) -> None:
        """`findings` gives each unconfirmed finding's id the name that it may have in public."""
        self._origin = origin
        (self._tip,) = origin.fetch(REF)
        before, started = self._read(), report.started
        earlier = {name: at for name, at in before.first_seen.items() if at > started - MEMORY}
        self.recurring = frozenset(
            key for key, name in findings.items() if earlier.get(name, started) < started
        )
        self.new = [name for name in findings.values() if name not in earlier]
        lost = (leg for leg in report.targets if leg.infrastructure)
        self.outages = _since(report, lost, before.outages, catalog)
        broken = filter(is_broken, report.targets)
        self.breakages = _since(report, broken, before.breakages, catalog)
        self.new_outages = [leg for leg in self.outages if leg not in before.outages]
        first_seen = earlier | dict.fromkeys(self.new, started)
        self._stored = _Stored(
            first_seen=first_seen, outages=self.outages, breakages=self.breakages
        )
        errors = (self.outages, self.breakages)
        self._has_changed = bool(self.new) or errors != (before.outages, before.breakages)

    def _read(self) -> _Stored:
        files = Tree(self._origin.root, self._tip).files(_FILE) if self._tip else {}
        try:
            return _Stored.model_validate_json(files.get(_FILE, b"{}"))
        except ValidationError:
            raise ToolError(
                f"{REF} cannot be read. Upgrade fuzzgate, or delete it: git push origin :{REF}"
            ) from None

    def save(self) -> None:
        if self._has_changed:
            root = self._origin.root
            tree = Tree(root, self._tip) if self._tip else empty_tree(root)
            tree = tree.changed({_FILE: self._stored.model_dump_json().encode()})
            self._origin.push(tree, "Note what is filed if it repeats", [], REF, self._tip)


def _since(
    report: Report, failed: Iterable[LegReport], before: Mapping[str, datetime], catalog: Catalog
) -> dict[str, datetime]:
    """When each leg began to fail in one way. That ends with a later run in which it does not."""
    hit = {leg.name: report.started for leg in failed}
    through = {leg.name for leg in report.targets if was_tried(leg)} - hit.keys()
    lasting = {leg: at for leg, at in before.items() if leg not in through or at > report.started}
    since = hit | lasting
    return {leg.name: since[leg.name] for leg in catalog.legs if leg.name in since}
