"""One leg's way through its stages, and its report."""

import heapq
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fuzzgate.engines.builds import builder_of, harness_of
from fuzzgate.engines.protocol import Harness
from fuzzgate.model.catalog import EXPIRY_WARNING_DAYS, Leg, Target
from fuzzgate.model.errors import FuzzgateError, InstallError, Interrupted, ToolError
from fuzzgate.model.events import LegEnded, StageEnded, StageStarted
from fuzzgate.model.record import MAX_ROUTES
from fuzzgate.model.report import Finding, Ignored, LegReport, SlowInput, Stage
from fuzzgate.model.status import Status, Verdict
from fuzzgate.runs.context import Run
from fuzzgate.store.corpus import corpus_folder
from fuzzgate.system import disk, git, stop
from fuzzgate.system.checkout import CATALOG
from fuzzgate.triage.pipeline import Triage
from fuzzgate.triage.values import FUZZER, STEERING, Bug

_SLOWEST_LISTED = 5
_WORTH_LISTING_SECONDS = 0.1


@dataclass(frozen=True)
class Step:
    name: str
    act: Callable[["LegRun"], str]
    """Gives a line on what it did, or raises `ToolError`."""
    is_needed: Callable[["LegRun"], bool] = lambda _: True


class LegRun:
    def __init__(self, run: Run, leg: Leg) -> None:
        self.run = run
        self.leg = leg
        corpus = corpus_folder(run.checkout.root, leg.target_name, leg.target)
        self.report = LegReport.of(leg, corpus=run.checkout.relative(corpus))
        self.log = ""
        """Of the stage in progress."""
        self.passing_seeds: list[Path] = []
        self.findings: list[Finding] = []
        self.bug_watchers: list[Callable[[Bug], None]] = []
        """Each hears of a bug as soon as its input is saved."""
        self.cut_short = False
        """Fuzzing ended early, because a finding seemed sure to block."""
        self.builder = builder_of(run.workspace, leg)
        self.triage = Triage(
            self.builder, run.matcher, run.base, run.loops, run.core_use, self._keep
        )
        self._harness: Harness | None = None
        self._note_quarantine()

    @property
    def target(self) -> Target:
        """Once it is built, with the settings that the build has left beside the harness."""
        return self.builder.leg.target

    @property
    def is_built(self) -> bool:
        return self._harness is not None

    def harness(self) -> Harness:
        """Builds it on first use."""
        self._harness = self._harness or harness_of(self.builder)
        return self._harness

    def perform(self, steps: Sequence[Step]) -> None:
        """Stops at the first step that cannot be shown to pass."""
        for step in steps:
            if step.is_needed(self) and not self._perform(step):
                break

    def _perform(self, step: Step) -> bool:
        started, self.log = time.monotonic(), ""
        verdict, is_infrastructure = Verdict.ERROR, False
        try:
            stop.checkpoint()
            self.run.emit(StageStarted(self.leg.name, step.name))
            with disk.blamed():
                detail, verdict = step.act(self), Verdict.PASS
        except Interrupted:
            detail, is_infrastructure = "interrupted", True
        except (FuzzgateError, OSError) as error:
            detail, is_infrastructure = str(error), isinstance(error, InstallError)
            self.log = (error.log if isinstance(error, ToolError) else "") or self.log
            if isinstance(error, ToolError) and self.report.quarantine and step.name != "check":
                # What keeps a target from being fuzzed is often why it is in quarantine.
                verdict = Verdict.QUARANTINED
                self.report.notices.append(f"it still cannot be fuzzed: {detail}")
        except Exception as error:
            detail = disk.complaint() or f"fuzzgate failed with {error!r}. Please report it."
            self.log = "" if disk.complaint() else traceback.format_exc()
        stage = Stage(
            name=step.name,
            verdict=verdict,
            seconds=round(time.monotonic() - started, 2),
            detail=detail,
            log=f"logs/{self.leg.name}/{step.name}.log" if self.log else None,
        )
        self.report.stages.append(stage)
        if verdict is Verdict.ERROR and not self.report.error:
            self.report.error = f"{step.name}: {detail}"
            self.report.infrastructure = is_infrastructure
        self.run.emit(StageEnded(self.leg.name, stage, self.log))
        return verdict is Verdict.PASS

    def finish(self) -> None:
        report = self.report
        findings = [self.run.findings.keep(self.triage.replayer, bug) for bug in self.triage.bugs()]
        if report.quarantine:
            report.notices += [f"it still fails: {finding.title}" for finding in findings]
        else:
            self.findings = findings
        report.findings = [*dict.fromkeys(finding.id for finding in self.findings)]
        for producer in report.producers:
            credited = (f for f in self.findings if f.occurrences[0].found_by == producer.name)
            producer.findings = [*dict.fromkeys(finding.id for finding in credited)]
        report.verdict = self._verdict()
        report.notices += self.leg.target.ineffective_keys()
        if self._harness:
            self._note_counts(self._harness)
            self.builder.cleanup.close()
        self.run.emit(LegEnded(report))

    def _verdict(self) -> Verdict:
        failing = [finding for finding in self.findings if self._fails_for(finding)]
        fuzzers = {FUZZER, STEERING, *(producer.name for producer in self.report.producers)}
        found_in = {"fuzz" if f.occurrences[0].found_by in fuzzers else "replay" for f in failing}
        for stage in self.report.stages:
            if stage.name in found_in:
                stage.verdict = Verdict.FAIL
        if failing:
            return Verdict.FAIL
        if any(finding.status is Status.UNTRIAGED for finding in self.findings):
            self.report.error = self.report.error or "a failure was left untriaged"
        if self.cut_short and not self.report.quarantine:
            self.report.error = self.report.error or (
                "fuzzing ended early for a finding that then did not block. Run it again."
            )
        if self.report.error:
            return Verdict.ERROR
        return Verdict.QUARANTINED if self.report.quarantine else Verdict.PASS

    def _fails_for(self, finding: Finding) -> bool:
        """`triage` asks whether an input fails, and the others whether a bug blocks."""
        is_confirmed = finding.status not in (Status.FLAKY, Status.UNTRIAGED)
        return finding.blocks or (self.run.name == "triage" and is_confirmed)

    def _keep(self, bug: Bug) -> None:
        self.run.findings.keep(self.triage.replayer, bug)
        for watcher in self.bug_watchers:
            watcher(bug)

    def _note_counts(self, harness: Harness) -> None:
        self.report.toolchain = harness.facts.toolchain
        if harness.facts.lacks_sanitizer:
            self.report.sanitizer = "none"
        self.report.notices += harness.notices
        self.report.notices += [
            f"{bug.diagnosis.title} shows by more than {MAX_ROUTES} routes; the rest are unjudged."
            for bug in self.triage.bugs()
            if bug.has_more_routes
        ]
        self.report.ignored = [
            Ignored(match=rule.match, reason=rule.reason, count=self.triage.ignored[rule])
            for rule in self.target.ignore
        ]
        slowest = heapq.nlargest(
            _SLOWEST_LISTED, self.triage.hangs.seconds_of.items(), key=lambda item: item[1]
        )
        self.report.slowest = [
            SlowInput(name=name.encode(errors="replace").decode(), seconds=round(seconds, 2))
            for name, seconds in slowest
            if seconds >= _WORTH_LISTING_SECONDS
        ]

    def _note_quarantine(self) -> None:
        quarantine, today = self.target.quarantine, self.run.matcher.today
        if quarantine is None:
            return
        lift = f"`fuzzgate quarantine lift {self.leg.target_name}`"
        if not quarantine.holds_on(today):
            self.report.notices.append(
                f"its quarantine ended on {quarantine.until}, so it is fuzzed again. "
                f"Remove the entry with {lift}."
            )
            return
        # Only the first words: YAML may fold a long reason over several lines.
        opening = " ".join(quarantine.reason.split()[:4])
        since = quarantine.since or git.day_written(self.run.checkout.root, CATALOG, opening)
        self.report.quarantine = quarantine.model_copy(update={"since": since})
        if quarantine.until and (quarantine.until - today).days <= EXPIRY_WARNING_DAYS:
            self.report.notices.append(
                f"its quarantine ends on {quarantine.until}; after that it is fuzzed again."
            )
