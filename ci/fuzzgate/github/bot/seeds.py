"""Gets records and reproducers into the repository: the commits, and their pull request."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatch

from fuzzgate.github.bot import texts
from fuzzgate.github.bot.api import ACTIONS, Refused, Repository
from fuzzgate.github.bot.branch import Branch
from fuzzgate.github.bot.plan import RecordChange
from fuzzgate.github.bot.replies import Pull
from fuzzgate.github.remote import Remote
from fuzzgate.model.catalog import Catalog
from fuzzgate.model.errors import ToolError, UsageError
from fuzzgate.model.record import Record
from fuzzgate.store.corpus import corpus_folder
from fuzzgate.store.registry import Changes
from fuzzgate.store.reproducers import byte_exact, patterns_for
from fuzzgate.store.snapshot import PACKED_RECORDS, ReadRegistry, snapshot_of
from fuzzgate.system.checkout import REGISTRY


class SeedCommits:
    def __init__(
        self, origin: Remote, home: Repository, catalog: Catalog, read: ReadRegistry
    ) -> None:
        settings, default = catalog.settings.bot, home.default_branch
        self._root, self._home, self._catalog = origin.root, home, catalog
        name = default if settings.commit == "direct" else settings.branch
        self.problems: list[str] = []
        self._pull: Pull | None = None
        self._may_offer = name != default and self._find_pull(name)
        merged_tip = self._pull.tip if self._pull and self._pull.merged_at else ""
        self.branch = Branch(origin, default, name, merged_tip)
        self.snapshot = snapshot_of(self.branch.tree, read)
        self.problems += [f"on {name}: {problem}" for problem in self.snapshot.unreadable.values()]
        if self.branch.conflicts:
            where = self.branch.conflicts[0]
            self.problems.append(f"{name} conflicts with {default} in {where}. Resolve that.")
        self._changes: Changes = {}
        self._is_refused = False

    def _find_pull(self, branch: str) -> bool:
        """Whether GitHub would say. Seeds and issues do not wait for that."""
        try:
            self._pull = self._home.latest_pull(branch)
        except ToolError as error:
            self.problems.append(f"{error} To open it yourself: {self._comparison(branch)}")
            return False
        return True

    def _comparison(self, branch: str) -> str:
        return f"{self._home.page}/compare/{self._home.default_branch}...{branch}"

    def corpora(self) -> dict[str, tuple[str, list[str]]]:
        """Of the targets with open findings. A folder outside the repository gets no seeds."""
        records = (record for record in self.snapshot.records.values() if record.status == "open")
        names = {r.target for record in records for r in record.reproducers}
        folders = {
            name: corpus_folder(self._root, name, target).resolve()
            for name, target in self._catalog.targets.items()
            if name in names
        }
        inside = {
            name: str(folder.relative_to(self._root))
            for name, folder in folders.items()
            if self._root in folder.parents
        }
        return {name: (path, self.branch.tree.names_in(path)) for name, path in inside.items()}

    def enter(self, saves: Sequence[RecordChange]) -> list[str]:
        """Give a line for each, fit for a commit message: no word in it comes from a report."""
        lines, patterns = [], set()
        for save in saves:
            name = self.snapshot.public_id(save.record)
            try:
                changes = self.snapshot.enter(save.record, save.changes)
            except UsageError:
                self.problems.append(f"finding {name} is too large for a record, and is left out.")
                continue
            self._changes |= changes
            patterns |= set(self._binary_patterns(save.record, changes))
            lines.append(f"{save.verb} finding {name}")
        self._changes |= byte_exact(patterns, self.branch.tree.files)
        return lines

    def _binary_patterns(self, record: Record, changes: Changes) -> Iterator[tuple[str, str]]:
        if any(fnmatch(path, PACKED_RECORDS) and content for path, content in changes.items()):
            yield REGISTRY, PACKED_RECORDS
        if any(changes.get(reproducer.path) is not None for reproducer in record.reproducers):
            yield from patterns_for(self._root, self._catalog, record)

    def publish(self, lines: Sequence[str]) -> None:
        changes, self._changes = self._changes, {}
        if self._is_refused:
            return
        subject = lines[0].capitalize() if len(lines) == 1 else "Update fuzzing findings"
        try:
            self.branch.publish(changes, "\n".join([subject, "", *(lines if lines[1:] else [])]))
        except ToolError as error:
            self._is_refused = True
            other = "`bot.commit: pull-request`" if self.branch.is_default else "`bot.branch`"
            self.problems.append(
                f"the push to {self.branch.name} was refused, so no seed was committed. The job "
                "needs `permissions: contents: write`, and no branch protection or ruleset "
                f"(Settings > Rules) may forbid the push; or else set {other}. {error}"
            )

    def open_pull(self) -> None:
        """Open the pull request, unless a person has closed one for these very commits."""
        pull, name = self._pull, self.branch.name
        is_offered = pull and (pull.is_open or pull.tip == self.branch.tip)
        if is_offered or not self._may_offer or not self.branch.unmerged:
            return
        try:
            self._pull = self._home.create_pull(name, *self._words())
        except Refused as error:
            if error.status != 403:
                raise
            raise ToolError(
                f'{error} Switch on "Allow GitHub Actions to create and approve pull requests" '
                "in Settings > Actions > General, or put a token in the secret FUZZGATE_BOT_TOKEN. "
                f"The seeds are pushed: {self._comparison(name)}"
            ) from None

    def describe(self) -> None:
        if pull := self._live_pull:
            _, body = self._words()
            if body != pull.body:
                self._home.edit_pull(pull.number, body)

    def _words(self) -> tuple[str, str]:
        return texts.pull_request(self.snapshot, self.branch.unmerged, checks_wait=self.checks_wait)

    @property
    def _live_pull(self) -> Pull | None:
        return self._pull if self._pull and self._pull.is_open and not self._is_refused else None

    @property
    def pull_url(self) -> str:
        return self._live_pull.html_url if self._live_pull else ""

    @property
    def checks_wait(self) -> bool:
        return bool(self._live_pull and self._live_pull.author.login == ACTIONS)
