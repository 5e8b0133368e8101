"""What earlier nights have shown of each leg: the evidence by which a budget is shared out."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime

from pydantic import AwareDatetime, Field

from fuzzgate.model.base import Count, FindingId, Name, Reported
from fuzzgate.model.report import LegReport, Report
from fuzzgate.model.shares import Standing

HISTORY_VERSION = 1
PATIENCE = 2
"""A leg still gains until this many of its runs in a row have added no coverage."""


class LegHistory(Reported):
    night: Count = Field(description="The number of the last night on which it ran.")
    code: str = Field("", description="A digest of the files that it read then.")
    coverage: Count | None = Field(None, description="The best since that code.")
    idle_runs: Count = Field(0, description="Its latest runs that added no coverage.")
    build_seconds: Count | None = None
    other_seconds: Count | None = Field(None, description="Replay, triage and time lost in hangs.")


class FindingHistory(Reported):
    targets: list[Name] = Field(description="All that have shown it.")
    seems_fixed: bool = Field(False, description="Some of them have run since, without it.")


class History(Reported):
    version: int = Field(HISTORY_VERSION, ge=1, le=HISTORY_VERSION)
    saved: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    nights: Count = 0
    legs: dict[Name, LegHistory] = Field({})
    findings: dict[FindingId, FindingHistory] = Field({})

    def standing(self, leg: str, code: str) -> Standing:
        if not (last := self.legs.get(leg)):
            return Standing()
        waited = max(1, self.nights + 1 - last.night)
        return Standing(waited, gains=last.idle_runs < PATIENCE, changed=code != last.code)

    def due_together(self) -> list[list[str]]:
        """The bot calls a bug fixed only on a night on which all of its targets run."""
        return [finding.targets for finding in self.findings.values() if finding.seems_fixed]

    def after(
        self, report: Report, codes: Mapping[str, str], targets: Collection[str]
    ) -> "History":
        """`codes` has a digest for each leg of the catalog. What has left it is forgotten.

        A leg with an error has had its turn too, or a broken target would take every night.
        """
        night = self.nights + 1
        legs = {name: last for name, last in self.legs.items() if name in codes}
        for leg in (leg for leg in report.targets if leg.name in codes):
            legs[leg.name] = _after_run(legs.get(leg.name), leg, night, codes[leg.name])
        findings = dict(self._findings_after(report, targets))
        return History(nights=night, legs=legs, findings=findings)

    def _findings_after(
        self, report: Report, catalog: Collection[str]
    ) -> Iterator[tuple[str, FindingHistory]]:
        lost = {leg.target for leg in report.targets if leg.infrastructure}
        ran, shown = {leg.target for leg in report.targets} - lost, defaultdict(set)
        for leg in report.targets:
            for finding in leg.findings:
                shown[finding].add(leg.target)
        waiting = set(catalog) - ran
        for finding in sorted({*self.findings, *shown}):
            last = self.findings.get(finding, FindingHistory(targets=[]))
            if targets := shown.get(finding):
                yield finding, FindingHistory(targets=sorted({*last.targets, *targets}))
            elif waiting.intersection(last.targets):
                seems_fixed = last.seems_fixed or not ran.isdisjoint(last.targets)
                yield finding, FindingHistory(targets=last.targets, seems_fixed=seems_fixed)


def _after_run(last: LegHistory | None, leg: LegReport, night: int, code: str) -> LegHistory:
    last = last or LegHistory(night=night)
    if leg.error and not leg.stages:
        # Its job was lost, which says nothing about the leg.
        return last.model_copy(update={"night": night})
    gained = (leg.coverage or 0) > (last.coverage or 0)
    # Counts waver from run to run, and start anew with other code.
    is_new_measure = leg.coverage is not None and (gained or code != last.code)
    seconds = {stage.name: stage.seconds for stage in leg.stages if stage.name != "fuzz"}
    build = round(seconds.pop("check", 0))
    other = round(sum(seconds.values()) + leg.hang_seconds)
    return LegHistory(
        night=night,
        code=code,
        coverage=leg.coverage if is_new_measure else last.coverage,
        idle_runs=0 if gained else last.idle_runs + 1,
        build_seconds=build,
        other_seconds=other,
    )
