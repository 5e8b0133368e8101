"""The base commit: built only when there is something to ask it."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace

from fuzzgate.engines.abilities import (
    LocatesCode,
)
from fuzzgate.engines.builds import builder_of, engine_of, harness_of
from fuzzgate.engines.workspace import Builder, Workspace
from fuzzgate.model.catalog import LIMIT_KEYS, Catalog, Leg
from fuzzgate.model.errors import FuzzgateError, ToolError
from fuzzgate.model.record import Record
from fuzzgate.store.catalog import parse_catalog
from fuzzgate.store.registry import parse_record, record_path
from fuzzgate.system import git
from fuzzgate.system.checkout import CATALOG, REGISTRY, Checkout


class BaseCommit:
    def __init__(self, workspace: Workspace, ref: str) -> None:
        self._workspace = workspace
        self._root = workspace.checkout.root
        self.ref = ref
        self.commit = git.commit_of(self._root, ref)
        self.problem = "" if self.commit else (
            f"the base {ref} is not in this clone, which may be shallow. "
            f"Fetch it: git fetch --depth=1 origin {ref}"
        )  # fmt: skip

    def builder_for(self, leg: Leg) -> Builder:
        """The base's own harness and build, under today's limits. Raises `ToolError`."""
        if self.problem:
            raise ToolError(self.problem)
        target = self._catalog().targets.get(leg.target_name)
        if target is None or target.engine != leg.target.engine:
            raise ToolError(f"the base has no {leg.target.engine} target {leg.target_name}")
        limits = {key: getattr(leg.target, key) for key in LIMIT_KEYS}
        try:
            workspace = self._workspace.once("base workspace", self._check_out)
            builder = builder_of(workspace, replace(leg, target=target.model_copy(update=limits)))
            if isinstance(engine := engine_of(builder.leg), LocatesCode):
                builder.require_base_program(engine.code_path(builder, builder.leg.target))
            harness_of(builder)
        except ToolError as error:
            raise ToolError(f"the base does not build: {error}", error.log) from error
        return builder

    def _check_out(self) -> Workspace:
        stack = ExitStack()
        self._workspace.at_end(stack.close)
        folder = self._workspace.scratch / "base"
        root = stack.enter_context(git.worktree(self._root, self.commit, folder / self._root.name))
        checkout = Checkout(root, folder / ".fuzzgate", base_of=self._workspace.checkout)
        return stack.enter_context(Workspace(checkout))

    def _catalog(self) -> Catalog:
        def read() -> Catalog:
            try:
                return parse_catalog(self._read(CATALOG))
            except FuzzgateError as error:
                raise ToolError(f"the base has no usable catalog: {error}") from error

        return self._workspace.once("base catalog", read)

    def _read(self, path: str) -> bytes:
        blob = git.git(self._root, "cat-file", "blob", f"{self.commit}:./{path}")
        return blob.encode(errors="surrogateescape")

    def additions(self, catalog: Catalog, records: Mapping[str, Record]) -> list[str]:
        """What the change adds that excuses a failure, for its reviewer to see."""
        if self.problem:
            return []
        try:
            before = self._catalog()
        except ToolError:
            before = Catalog(catalog.settings, {})
        added = [
            f"open finding {record.id}: {record.title}"
            + (f" ({record.reason})" if record.reason else "")
            for record in self._newly_excused(records)
        ]
        for name, target in catalog.targets.items():
            old = before.targets.get(name)
            rules = (rule for rule in target.ignore if not old or rule not in old.ignore)
            added += [f"ignore rule for {name}: {rule.match} ({rule.reason})" for rule in rules]
            if target.quarantine and (not old or old.quarantine != target.quarantine):
                added.append(f"quarantine of {name}: {target.quarantine.reason}")
        added += [
            f"removal of the target {name}"
            for name in before.targets
            if name not in catalog.targets
        ]
        unblocked = (s for s in before.settings.gate.block if s not in catalog.settings.gate.block)
        return added + [f"{status} findings no longer block" for status in unblocked]

    def _newly_excused(self, records: Mapping[str, Record]) -> list[Record]:
        if not records:
            return []
        listing = ("--name-only", "-z", self.commit, "--", f"{REGISTRY}/")
        existed = set(git.ask(self._root, "ls-tree", *listing).split("\0"))
        edited = set(git.ask(self._root, "diff", "--relative", *listing).split("\0"))

        def excuses_more(record: Record) -> bool:
            path = record_path(record.id)
            if path not in existed or path not in edited:
                return path not in existed
            try:
                old = parse_record(self._read(path), path)
            except FuzzgateError:
                return True
            terms = ("status", "seeds", "until", "signature")
            return any(getattr(old, term) != getattr(record, term) for term in terms)

        return [r for r in records.values() if r.status == "open" and excuses_more(r)]
