"""The repository that a command runs in."""

from functools import cached_property
from pathlib import Path

from fuzzgate.disclosure import Disclosure, disclosure_of
from fuzzgate.store.catalog import load_catalog
from fuzzgate.system import disk
from fuzzgate.system.checkout import Checkout


class Project:
    def __init__(self, *, check_paths: bool = False) -> None:
        """`check_paths` also requires the files that the catalog names."""
        self.checkout = Checkout.around(Path.cwd())
        self.root = self.checkout.root
        disk.watch(self.checkout.state, "set FUZZGATE_STATE to a folder on another disk")
        self.catalog = load_catalog(self.root, check_paths=check_paths)

    @cached_property
    def disclosure(self) -> Disclosure:
        return disclosure_of(self.catalog.settings)
