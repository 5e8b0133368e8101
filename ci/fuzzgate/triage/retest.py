"""Replays the reproducers of open findings, which are expected to fail."""

from collections.abc import Mapping

from fuzzgate.engines.abilities import SharesSourceFile
from fuzzgate.model.catalog import Leg
from fuzzgate.model.failure import Failure, Impact, Kind
from fuzzgate.model.record import Record, Reproducer
from fuzzgate.model.report import RetestResult
from fuzzgate.store.reproducers import read_reproducer, require_as_committed
from fuzzgate.system.files import sha256
from fuzzgate.triage import chance, margins
from fuzzgate.triage.budget import Budget, OutOfTime
from fuzzgate.triage.collector import Collector
from fuzzgate.triage.matcher import Matcher
from fuzzgate.triage.replay import Replayer
from fuzzgate.triage.values import REGISTRY, Provenance

Result = tuple[RetestResult, str]
"""With its reason."""


def reproducers_on(
    leg: Leg, records: Mapping[str, Record], status: str
) -> list[tuple[Record, list[Reproducer]]]:
    """A reproducer whose sanitizer has left the catalog is replayed on every leg of its target."""
    others = set(leg.target.sanitizers) - {leg.sanitizer}
    found = (
        (
            record,
            [
                r
                for r in record.reproducers
                if r.target == leg.target_name and r.sanitizer not in others
            ],
        )
        for record in records.values()
        if record.status == status
    )
    return [(record, reproducers) for record, reproducers in found if reproducers]


class Retester:
    def __init__(
        self, replayer: Replayer, matcher: Matcher, collector: Collector, budget: Budget
    ) -> None:
        self._replayer = replayer
        self._matcher = matcher
        self._collector = collector
        self._budget = budget
        self._root = replayer.builder.root

    def recognize(self, record: Record, reproducer: Reproducer) -> None:
        """Only learn where its bug is today, for a run that reports on other inputs."""
        file = self._root / reproducer.path
        if not margins.is_measured(record.kind) and file.is_file():
            data = file.read_bytes()
            if failure := self._replayer.replay(data).failure:
                self._matcher.recognize(record, self._replayer.diagnose(data, failure))

    def retest(self, record: Record, reproducer: Reproducer, *, hangs: bool) -> Result:
        file, target = self._root / reproducer.path, self._replayer.target
        if not file.is_file():
            return RetestResult.NOT_RUN, f"its reproducer {reproducer.path} is missing"
        data = read_reproducer(self._root, record, reproducer)
        if record.kind is Kind.HANG and not hangs:
            return RetestResult.NOT_RUN, "only the nightly replays open hangs"
        timeout = margins.timeout_to_pass(record.kind, target)
        outcome = self._replayer.replay(data, timeout)
        try:
            for _ in chance.tries(reproducer.rate) if reproducer.alone else ():
                if outcome.failure or margins.is_too_close(record.kind, outcome, target):
                    break
                with self._budget.spending(target.triage_seconds / 2):
                    outcome = self._replayer.replay(data, timeout)
        except OutOfTime:
            return RetestResult.NOT_RUN, "there was no time to try it often enough"
        if outcome.failure:
            witness = self._replayer.witness(data, outcome, Provenance(file.name, REGISTRY))
            if is_same := self._matcher.recognize(record, witness.diagnosis):
                self._matcher.add_route(record, witness.diagnosis)
            self._collector.add(witness)
            if is_same:
                return RetestResult.FAILS, ""
            return RetestResult.NOT_RUN, "another bug stops it first"
        if margins.is_too_close(record.kind, outcome, target):
            return RetestResult.FAILS, f"it uses {outcome.peak_mb} MB, over half of the limit"
        require_as_committed(self._root, record, reproducer)
        return self._worth_of_pass(record, reproducer, data)

    def _worth_of_pass(self, record: Record, reproducer: Reproducer, data: bytes) -> Result:
        if not reproducer.alone:
            return RetestResult.NOT_RUN, "no single input shows this bug"
        if self._replayer.harness().facts.lacks_sanitizer and (
            record.impact is Impact.MEMORY_SAFETY or record.kind in (Kind.LEAK, Kind.OOM)
        ):
            return RetestResult.NOT_RUN, "this toolchain has no sanitizer to show it"
        if reproducer.decoded and self._replayer.decode(data) != reproducer.decoded:
            return RetestResult.UNPROVEN, "the bytes now decode to another value"
        source = reproducer.harness.rpartition("@")[0]
        if source and _digest(self._replayer, source) != reproducer.harness:
            return RetestResult.UNPROVEN, f"the harness {source} has changed"
        return RetestResult.PASSES, ""


def harness_digest(replayer: Replayer, failure: Failure) -> str:
    """`FILE@HASH`. Unless the engine knows better, the harness is the outermost own file."""
    known = replayer.harness().facts.source
    files = [str(known)] if known else [frame.file for frame in reversed(failure.frames)]
    for source in map(replayer.builder.checkout.sources.find, files):
        if source and source.path:
            return _digest(replayer, source.path)
    return ""


def _digest(replayer: Replayer, path: str) -> str:
    source, harness = replayer.builder.checkout.sources.find(path), replayer.harness()
    text = "\n".join(source.lines) if source else ""
    words = (harness.own_code(text) if isinstance(harness, SharesSourceFile) else text).split()
    return f"{path}@{sha256(' '.join(words).encode())[:16]}"
