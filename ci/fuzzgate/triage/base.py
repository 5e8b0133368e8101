"""The base commit: checked out and built only when there is something to ask it."""

import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from fuzzgate.engines.abilities import LocatesCode
from fuzzgate.engines.builds import builder_of, engine_of, harness_of
from fuzzgate.engines.workspace import Workspace
from fuzzgate.model.catalog import LIMIT_KEYS, Catalog, Leg
from fuzzgate.model.errors import ToolError, UsageError
from fuzzgate.store.catalog import parse_catalog
from fuzzgate.system import git
from fuzzgate.system.checkout import CATALOG, Checkout
from fuzzgate.system.diff import Diff
from fuzzgate.system.export import export
from fuzzgate.system.trees import Tree
from fuzzgate.triage.new_target import add_todays_harness
from fuzzgate.triage.replay import Replayer


class BaseCommit:
    """Its methods raise `ToolError` if the base cannot be asked."""

    def __init__(self, workspace: Workspace, ref: str) -> None:
        self._workspace = workspace
        root = workspace.checkout.root
        self.ref = ref
        self.problem = git.problem(root)
        self.commit = "" if self.problem else git.commit_of(root, ref)
        if not self.commit and not self.problem:
            self.problem = (
                f"the commit to compare with, {ref}, is not in this clone, which may be shallow. "
                f"Fetch it: {git.how_to_fetch(ref)}"
            )
        self.tree = Tree(root, self.commit)
        self.diff = Diff(root, self.commit)

    def catalog(self) -> Catalog | None:
        """None if it has none, or none that can be read."""

        def read() -> Catalog | None:
            if self.problem:
                raise ToolError(self.problem)
            content = self.tree.files(CATALOG).get(CATALOG)
            try:
                return parse_catalog(content) if content else None
            except UsageError:
                return None

        return self._workspace.once(("catalog", self.commit), read)

    def has_target(self, leg: Leg) -> bool:
        catalog = self.catalog()
        target = catalog.targets.get(leg.target_name) if catalog else None
        return target is not None and target.engine == leg.target.engine

    def own_leg(self, leg: Leg) -> Leg:
        """For a target that it has: its own harness and build, under today's limits."""
        catalog = self.catalog()
        assert catalog
        limits = {key: getattr(leg.target, key) for key in LIMIT_KEYS}
        target = catalog.targets[leg.target_name].model_copy(update=limits)
        return replace(leg, target=target)

    def replayer(self, leg: Leg) -> Replayer:
        own = self.own_leg(leg)
        workspace = self._workspace.once("base", lambda: self._open(self._export()))
        try:
            return built(workspace, own)
        except ToolError as error:
            raise ToolError(f"the earlier commit does not build: {error}", error.log) from error

    def replayer_with_todays_harness(self, leg: Leg, harness: str | None) -> Replayer:
        """For a target that the base lacks."""
        # One that the change adds comes along anyway, so such targets can share a build.
        edited = harness if harness and self.diff.old_names.get(harness) else None

        def check_out() -> Workspace:
            checkout = self._export()
            add_todays_harness(checkout.root, edited, self.diff)
            return self._open(checkout)

        return built(self._workspace.once(("base", edited), check_out), leg)

    def _export(self) -> Checkout:
        today = self._workspace.checkout
        folder = Path(tempfile.mkdtemp(dir=self._workspace.scratch))
        root = export(today.root, self.commit, folder / today.root.name)
        root.mkdir(parents=True, exist_ok=True)
        return Checkout(root, folder / ".fuzzgate", base_of=today)

    def _open(self, checkout: Checkout) -> Workspace:
        stack = ExitStack()
        self._workspace.at_end(stack.close)
        return stack.enter_context(Workspace(checkout))


def built(workspace: Workspace, leg: Leg) -> Replayer:
    builder = builder_of(workspace, leg)
    if isinstance(engine := engine_of(leg), LocatesCode):
        builder.require_base_program(engine.code_path(builder, leg.target))
    harness_of(builder)
    return Replayer(builder)
