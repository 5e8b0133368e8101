"""Keeps the nights' history, and holds it against the code as it is now."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from fuzzgate.change import kinds
from fuzzgate.model.catalog import Catalog
from fuzzgate.model.errors import ToolError
from fuzzgate.model.history import History
from fuzzgate.model.report import Report
from fuzzgate.store import read_sets
from fuzzgate.store.cached import read_cached
from fuzzgate.system.checkout import CORPUS, REGISTRY, Checkout
from fuzzgate.system.files import make_ignored_folder, sha256, write_atomic
from fuzzgate.system.worktree import Contents, contents_now, top_of

_FILE = "history/history.json"
_LARGEST_BYTES = 16 * 1024 * 1024
_STALE_AFTER = timedelta(days=15)
"""A history that no night renews would pick the same targets for ever."""


class PastNights:
    def __init__(self, checkout: Checkout, catalog: Catalog) -> None:
        self._checkout = checkout
        self._targets = catalog.targets
        self._codes = _codes(checkout, catalog)
        self.history = _load(checkout)
        self.standings = {leg: self.history.standing(leg, c) for leg, c in self._codes.items()}

    def record(self, report: Report) -> None:
        make_ignored_folder(self._checkout.state)
        after = self.history.after(report, self._codes, self._targets)
        write_atomic(self._checkout.state / _FILE, after.model_dump_json())


def _load(checkout: Checkout) -> History:
    """One that cannot be used is none: every leg then counts as new."""
    history = read_cached(History, checkout.state / _FILE, _LARGEST_BYTES)
    return history if history and datetime.now(UTC) - history.saved < _STALE_AFTER else History()


def _codes(checkout: Checkout, catalog: Catalog) -> dict[str, str]:
    """Of the files in each leg's read set; for a leg without one, of all that could be code."""
    contents: Contents = {}
    with suppress(ToolError):
        contents = contents_now(top_of(checkout.root))
    everything = _digest({name: entry for name, entry in contents.items() if _may_be_code(name)})
    codes = {}
    for leg in catalog.legs:
        read_set = read_sets.load(checkout.state / read_sets.FOLDER, leg.name)
        files = read_set.files if read_set else []
        codes[leg.name] = _digest({f: contents.get(f, "") for f in files}) if files else everything
    return codes


def _may_be_code(name: str) -> bool:
    is_the_bots = any(f"/{folder}/" in f"/{name}" for folder in (CORPUS, REGISTRY))
    return not (is_the_bots or kinds.is_documentation(name) or name.startswith(".github/"))


def _digest(contents: Contents) -> str:
    return sha256(ascii(sorted(contents.items())).encode())[:16]
