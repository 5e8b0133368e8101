"""What all the legs of one run share."""

import os
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from fuzzgate import __version__
from fuzzgate.change.affected import select
from fuzzgate.engines.workspace import Workspace
from fuzzgate.model.catalog import Catalog, Leg
from fuzzgate.model.events import Emit
from fuzzgate.model.findings import merge_findings
from fuzzgate.model.report import Base, Finding, LegReport, Origin, Report, Selection
from fuzzgate.model.status import Verdict
from fuzzgate.runs.change_coverage import ChangeCoverage
from fuzzgate.runs.findings import FindingWriter
from fuzzgate.store.pending import known_records
from fuzzgate.store.snapshot import ReadRegistry
from fuzzgate.system import disk, git, machine, stop
from fuzzgate.system.checkout import Checkout
from fuzzgate.triage.base import BaseCommit
from fuzzgate.triage.excuses import added_excuses
from fuzzgate.triage.hangs.shared import Cores, Loops
from fuzzgate.triage.matcher import Matcher


@dataclass(frozen=True)
class Options:
    out: Path = Path("fuzz-out")
    jobs: int | None = None
    seed: int | None = None
    seconds: int | None = None
    base: str | None = None
    minimize: bool = True
    within: int | None = None
    """Seconds in which the whole run must end, triage included."""
    candidates: Path | None = None
    """Holds a folder for each target, of inputs that failed elsewhere."""
    may_skip: bool = False
    """Follow `gate.targets`, and leave out the legs that the change cannot reach."""
    shares: Mapping[str, int] = field(default_factory=dict)
    """Each leg's part of a budget, as its `deep_seconds`. The legs then run one after another."""


@dataclass
class Run:
    name: str
    catalog: Catalog
    legs: Sequence[Leg]
    selection: Sequence[Selection]
    """Empty if every leg runs, whatever the change."""
    options: Options
    emit: Emit
    workspace: Workspace
    matcher: Matcher
    findings: FindingWriter
    base: BaseCommit | None
    change: ChangeCoverage | None
    cores: int
    seed: int
    core_use: Cores
    loops: Loops = field(default_factory=Loops)
    errors: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    _clock: float = field(default_factory=time.monotonic)

    @property
    def checkout(self) -> Checkout:
        return self.workspace.checkout

    @property
    def affected(self) -> list[Leg]:
        left_out = {one.leg for one in self.selection if not one.runs}
        return [leg for leg in self.legs if leg.name not in left_out]

    @property
    def jobs(self) -> int:
        """How many legs run at once."""
        return 1 if self.options.shares else self.cores

    @property
    def cores_each(self) -> int:
        return max(1, self.cores // min(self.jobs, len(self.affected)))

    def report(self, legs: Sequence[LegReport], findings: Sequence[Finding]) -> Report:
        """Adds the legs that were left out."""
        affected = {leg.name for leg in self.affected}
        legs = [*legs, *(_unaffected(leg) for leg in self.legs if leg.name not in affected)]
        interrupted = stop.requested()
        errors = [*self.errors, *(["the run was interrupted"] if interrupted else [])]
        # Steps that may fail without harm say nothing of it.
        if (full := disk.complaint()) and not any(full in (leg.error or "") for leg in legs):
            errors.append(full)
        return Report(
            verdict=Verdict.overall(
                [*(leg.verdict for leg in legs), *(Verdict.ERROR for _ in errors)]
            ),
            run=self.name,
            fuzzgate=__version__,
            started=self.started,
            seconds=round(time.monotonic() - self._clock, 2),
            interrupted=interrupted,
            origin=origin_of(self.checkout),
            base=self._base_report(),
            change=self.change.report(legs, findings) if self.change else None,
            selection=list(self.selection),
            errors=errors,
            notices=self.notices,
            targets=list(legs),
            findings=merge_findings(findings),
        )

    def _base_report(self) -> Base | None:
        if not (base := self.base):
            return None
        added = [] if base.problem else added_excuses(base, self.catalog, self.matcher.records)
        return Base(ref=base.ref, commit=base.commit, problem=base.problem, added=added)


@contextmanager
def open_run(
    name: str,
    checkout: Checkout,
    catalog: Catalog,
    legs: Sequence[Leg],
    options: Options,
    emit: Emit,
    read_registry: ReadRegistry,
) -> Iterator[Run]:
    with Workspace(checkout, emit) as workspace:
        # The gate judges a change by the records in it, and by no others.
        git_problem = git.problem(checkout.root)
        unmerged = name in ("deep", "repro", "bisect") and not git_problem
        records = known_records(
            checkout.root, catalog.settings, workspace.scratch, read_registry, unmerged=unmerged
        )
        matcher = Matcher(checkout, records, datetime.now(UTC).date())
        base = BaseCommit(workspace, options.base) if options.base else None
        skips = options.may_skip and catalog.settings.gate.targets == "affected"
        cores = options.jobs or machine.default_jobs(max(leg.target.rss_limit_mb for leg in legs))
        yield Run(
            name=name,
            catalog=catalog,
            legs=[_with_share(leg, options.shares) for leg in legs],
            selection=select(checkout, legs, base.ref) if base and skips else [],
            options=options,
            emit=emit,
            workspace=workspace,
            matcher=matcher,
            findings=FindingWriter(options.out, catalog.settings.gate, matcher, emit),
            base=base,
            change=ChangeCoverage(workspace, base, catalog.targets)
            if base and name in ("smoke", "coverage")
            else None,
            cores=cores,
            core_use=Cores(max(cores, machine.cores())),
            seed=secrets.randbelow(2**31) + 1 if options.seed is None else options.seed,
            notices=[f"the repository's history cannot be read. {git_problem}"]
            if git_problem
            else [],
        )


def _with_share(leg: Leg, shares: Mapping[str, int]) -> Leg:
    if leg.name not in shares:
        return leg
    return replace(leg, target=leg.target.model_copy(update={"deep_seconds": shares[leg.name]}))


def _unaffected(leg: Leg) -> LegReport:
    return LegReport.of(leg, verdict=Verdict.UNAFFECTED)


def origin_of(checkout: Checkout) -> Origin:
    env = os.environ
    repository, run_id = env.get("GITHUB_REPOSITORY", ""), env.get("GITHUB_RUN_ID")
    server = env.get("GITHUB_SERVER_URL", "https://github.com")
    commit = ref = ""
    if not git.problem(checkout.root):
        commit = git.commit_of(checkout.root)
        ref = git.ask(checkout.root, "symbolic-ref", "--quiet", "HEAD")
    return Origin(
        commit=commit,
        # A pull request or a tag keeps its `refs/` prefix, so it never passes for a branch.
        branch=(env.get("GITHUB_REF") or ref).removeprefix("refs/heads/"),
        repository=repository,
        event=env.get("GITHUB_EVENT_NAME", ""),
        run_url=f"{server}/{repository}/actions/runs/{run_id}" if run_id else "",
    )
