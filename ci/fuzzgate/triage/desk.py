"""Takes in a leg's failing inputs, verifies them, and groups them into cases."""

import re
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fuzzgate import crashes
from fuzzgate.engines.abilities import (
    DecodesInputs,
    EncodesSeeds,
)
from fuzzgate.engines.builds import harness_of
from fuzzgate.engines.protocol import Harness
from fuzzgate.engines.values import FailingInput, Outcome
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.catalog import IgnoreRule
from fuzzgate.model.failure import RSS_LIMIT, Diagnosis, Failure, Kind
from fuzzgate.system.files import sha256
from fuzzgate.triage.budget import Budget, OutOfTime
from fuzzgate.triage.case import FUZZER, INPUTS_KEPT, Case, Rerun, Sighting
from fuzzgate.triage.identity import Identities

PROBE_SECONDS = 1
"""Long enough to see which loop an input is stuck in; a verdict takes the whole limit."""

_VERIFY_ATTEMPTS = 3
_FUZZER_SOURCES_KEPT = 20
_NO_STACK = "<empty stack>"
_REPORT_LINE = re.compile(r"^.*(?:SUMMARY: |ERROR: |: runtime error: ).*$", re.MULTILINE)


def replay_bytes(builder: Builder, harness: Harness, data: bytes, timeout: float) -> Outcome:
    with builder.scratch() as scratch:
        (scratch / "input").write_bytes(data)
        return _with_stack(harness, next(harness.replay([scratch / "input"], timeout)), timeout)


def _with_stack(harness: Harness, outcome: Outcome, timeout: float) -> Outcome:
    """A hang that is stopped inside a sanitizer's unwinder prints no stack, so look again."""
    hang = outcome.failure
    if not hang or hang.kind is not Kind.HANG or hang.frames or _NO_STACK not in outcome.log:
        return outcome
    for _ in range(_VERIFY_ATTEMPTS):
        again = next(harness.replay([outcome.input], min(timeout, PROBE_SECONDS)))
        if again.failure and again.failure.kind is Kind.HANG and again.failure.frames:
            named = replace(again.failure, message=hang.message)
            return replace(outcome, failure=named, log=outcome.log + again.log)
    return outcome


def diagnose(builder: Builder, failure: Failure, data: bytes) -> Diagnosis:
    return crashes.diagnose(
        failure, builder.checkout.sources, scope=builder.leg.target_name, input_digest=sha256(data)
    )


class Desk:
    """`on_case` is called when a bug is first seen, and again when it is first verified."""

    def __init__(
        self, builder: Builder, identities: Identities, on_case: Callable[[Case], None]
    ) -> None:
        self.builder = builder
        self.target = builder.leg.target
        self.harness = harness_of(builder)
        self.identities = identities
        self.budget = Budget(self.target.triage_seconds)
        self.cases: dict[str, Case] = {}
        self.ignored: Counter[IgnoreRule] = Counter()
        self.slow_inputs: dict[str, float] = {}
        self.suspects: dict[str, bytes] = {}
        """Inputs that an engine called hangs, but that have also been seen to finish."""
        self._on_case = on_case
        self._settled: dict[Hashable, Case | IgnoreRule] = {}
        self._elusive: dict[Hashable, Case | IgnoreRule] = {}
        self._claims: Counter[Hashable] = Counter()
        self._lock = threading.RLock()

    def replay(self, data: bytes, timeout: float | None = None) -> Outcome:
        return replay_bytes(self.builder, self.harness, data, timeout or self.target.timeout)

    def decode(self, data: bytes) -> str:
        if not isinstance(self.harness, DecodesInputs):
            return ""
        with self.builder.scratch() as scratch:
            (scratch / "input").write_bytes(data)
            return self.harness.decode(scratch / "input")

    def examine(self, files: Sequence[Path], describe: Callable[[Path], Sighting]) -> list[Path]:
        """Replay files from anywhere, take in the failing ones, and give back those that pass."""
        passed: list[Path] = []
        since_failure: list[Path] = []
        for outcome in self._outcomes(files):
            since_failure.append(outcome.input)
            if outcome.failure is None:
                passed.append(outcome.input)
                self.slow_inputs[outcome.input.name] = outcome.seconds
                continue
            data = outcome.input.read_bytes()
            if isinstance(self.harness, EncodesSeeds):
                data = self.harness.as_seed(data)
            sighting = describe(outcome.input)
            verified = outcome if outcome.alone else self._verify(data, outcome.failure)
            if verified.failure:
                self.admit(data, verified, sighting)
            else:
                rerun = self._batch_rerun(since_failure)
                self.admit(data, outcome, replace(sighting, rerun=rerun), reproduces=False)
            since_failure = []
        return passed

    def _outcomes(self, files: Sequence[Path]) -> Iterator[Outcome]:
        """After one hang, more inputs stuck in the same loop do not each cost the whole limit."""
        hangs: set[str] = set()
        outcomes = self.harness.replay(files, self.target.timeout)
        for done in range(1, len(files) + 1):
            outcome = _with_stack(self.harness, next(outcomes), PROBE_SECONDS)
            if hangs and (hang := self._hang_id(outcome)) and hang not in hangs:
                outcome = next(self.harness.replay([outcome.input], self.target.timeout))
                outcome = _with_stack(self.harness, outcome, PROBE_SECONDS)
            if (hang := self._hang_id(outcome)) and self.target.timeout > PROBE_SECONDS:
                if not hangs:
                    outcomes = self.harness.replay(files[done:], PROBE_SECONDS)
                hangs.add(hang)
            yield outcome

    def _hang_id(self, outcome: Outcome) -> str | None:
        if outcome.failure and outcome.failure.kind is Kind.HANG:
            return diagnose(self.builder, outcome.failure, b"").signature.id
        return None

    def _batch_rerun(self, files: Sequence[Path]) -> Rerun:
        def shows(harness: Harness, wanted: Callable[[Failure], bool]) -> bool:
            failures = (outcome.failure for outcome in harness.replay(files, self.target.timeout))
            return any(failure and wanted(failure) for failure in failures)

        return Rerun(sum(self.slow_inputs.get(file.name, 0) for file in files), shows)

    def follow(self, lead: FailingInput, sighting: Sighting, timeout: int) -> None:
        """Take in what a fuzzer reported under the time limit `timeout`."""
        claim = self._claim(lead)
        if settled := self._known_claim(claim, lead.data):
            self._count(settled, sighting)
            return
        reported = Outcome(Path(lead.name), 0, lead.failure, lead.log)
        past_limit = (lead.timeout or timeout) >= self.target.timeout
        # A hang's identity only names its command, and a replay may find its stack.
        identity = lead.failure.identity if lead.failure.kind is not Kind.HANG else ""
        is_named = bool(lead.failure.frames or identity)
        verified = None
        # Saved as it was reported, even if there is no time to verify it or the run is stopped.
        try:
            with suppress(OutOfTime), self.budget.spending():
                verified = self._verify(lead.data, lead.failure)
        finally:
            if verified and verified.failure:
                found = self.admit(lead.data, verified, sighting, past_limit=past_limit)
                if is_named:
                    self._settled[claim] = found
            elif past_limit or lead.failure.kind is not Kind.HANG:
                found = self.admit(lead.data, reported, sighting, reproduces=False)
                if isinstance(found, Case) and verified and found.is_hang and not found.reproduces:
                    found.seconds = verified.seconds
                if is_named and lead.failure.kind is not Kind.HANG:
                    self._elusive[claim] = found
            elif verified:
                self.suspects[sighting.name] = lead.data

    def _known_claim(self, claim: Hashable, data: bytes) -> Case | IgnoreRule | None:
        """What a report counts towards, unless its input is worth verifying."""
        self._claims[claim] += 1
        settled = self._settled.get(claim)
        if isinstance(settled, Case) and not settled.is_hang and len(settled.inputs) < INPUTS_KEPT:
            settled = settled if data in settled.inputs else None
        if settled:
            return settled
        # Tried ever more rarely, or a bug that needs earlier inputs would use up its rerun's time.
        is_due = self._claims[claim].bit_count() == 1
        return None if is_due else self._elusive.get(claim)

    def _claim(self, lead: FailingInput) -> Hashable:
        """Reports that agree in this are one bug, and need not each be verified."""
        signature = diagnose(self.builder, lead.failure, lead.data).signature
        is_hang = lead.failure.kind is Kind.HANG
        return signature.id, frozenset(frame.function for frame in lead.failure.frames if is_hang)

    def _verify(self, data: bytes, reported: Failure) -> Outcome:
        if reported.kind is Kind.HANG:
            return self.replay(data, PROBE_SECONDS)
        for _ in range(_VERIFY_ATTEMPTS):
            if (outcome := self.replay(data)).failure:
                break
        return outcome

    def admit(
        self,
        data: bytes,
        outcome: Outcome,
        sighting: Sighting,
        *,
        reproduces: bool = True,
        past_limit: bool = True,
    ) -> Case | IgnoreRule:
        assert outcome.failure
        diagnosis = diagnose(self.builder, outcome.failure, data)
        if rule := self.rule_for(diagnosis, outcome.log):
            self._count(rule, sighting)
            return rule
        if sighting.seed_path:
            self.identities.recognize_seed(sighting.seed_path, diagnosis)
        reproduces = reproduces and not outcome.failure.unsteady
        seen = Case(diagnosis, outcome.failure, outcome.log, [data], sighting, reproduces)
        seen.peak_mb, seen.past_limit = outcome.peak_mb, past_limit
        with self._lock:
            case = self.cases.setdefault(diagnosis.signature.id, seen)
            is_news = case is seen or (reproduces and not case.reproduces)
            if case is not seen and reproduces:
                _add_input(case, seen)
            if data in case.inputs:
                case.provenances.setdefault(data, _provenance(sighting, outcome))
            self._count(case, sighting)
            if is_news:
                self._on_case(case)
        return case

    def restate(self, case: Case, data: bytes, outcome: Outcome) -> None:
        """Given the whole limit, a suspected hang may end in another loop, or in a crash."""
        assert outcome.failure
        diagnosis = diagnose(self.builder, outcome.failure, data)
        del self.cases[case.diagnosis.signature.id]
        if rule := self.rule_for(diagnosis, outcome.log):
            self.ignored[rule] += case.count
            return
        case.diagnosis, case.failure, case.log = diagnosis, outcome.failure, outcome.log
        case.inputs, case.seconds = [data], outcome.seconds if case.is_hang else None
        twin = self.cases.setdefault(diagnosis.signature.id, case)
        if twin is not case:
            twin.absorb(case)

    def fold_memory_reports(self) -> None:
        """The engine blames its memory limit on whatever runs when it looks.

        Such a report is a bug of its own only while nothing better explains it.
        """
        cases = [case for case in self.cases.values() if case.failure.type == RSS_LIMIT]
        cases.sort(key=lambda case: (not case.reproduces, not case.diagnosis.signature.sites))
        for case in cases[1:]:
            if not case.reproduces or not case.diagnosis.signature.sites:
                cases[0].absorb(self.cases.pop(case.diagnosis.signature.id))

    def rule_for(self, diagnosis: Diagnosis, log: str) -> IgnoreRule | None:
        if not self.target.ignore:
            return None
        lines = [diagnosis.title, f"{diagnosis.signature.type}: {diagnosis.message}"]
        lines += [f"{frame.function} {frame}" for frame in diagnosis.stack]
        text = "\n".join([*lines, *_REPORT_LINE.findall(log)])
        return next((r for r in self.target.ignore if re.search(r.match, text, re.MULTILINE)), None)

    def _count(self, found: Case | IgnoreRule, sighting: Sighting) -> None:
        with self._lock:
            if isinstance(found, IgnoreRule):
                self.ignored[found] += sighting.count
                return
            found.count += sighting.count
            if sighting.found_by != FUZZER or len(found.sources) < _FUZZER_SOURCES_KEPT:
                found.sources.append(sighting.name)
            if sighting.seed_path:
                found.seeds.append(sighting.seed_path)


def _provenance(sighting: Sighting, outcome: Outcome) -> dict[str, object]:
    seed = {"seed_file": sighting.seed_path, "mutations": []} if sighting.seed_path else {}
    return {**seed, **sighting.provenance, **outcome.provenance}


def _add_input(case: Case, seen: Case) -> None:
    """Lead with the smallest input; for a hang, with the first that outlasted the limit."""
    data = seen.inputs[0]
    if case.is_hang:
        is_better = seen.past_limit and not case.past_limit
    else:
        is_better = len(data) < len(case.inputs[0])
    others = [kept for kept in case.inputs if case.reproduces and kept != data]
    if is_better or not case.reproduces:
        case.inputs = [data, *others][:INPUTS_KEPT]
        case.diagnosis, case.failure, case.log = seen.diagnosis, seen.failure, seen.log
        case.reproduces, case.peak_mb, case.past_limit = True, seen.peak_mb, seen.past_limit
        case.seconds = None
    elif data not in case.inputs:
        case.inputs = [*others, data][:INPUTS_KEPT]
