"""Gives each case its status."""

from collections.abc import Callable
from contextlib import suppress

from fuzzgate.engines.builds import harness_of
from fuzzgate.engines.values import Outcome
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import RSS_LIMIT, Failure, Kind
from fuzzgate.model.report import TimedHang
from fuzzgate.model.status import Status
from fuzzgate.triage import margins
from fuzzgate.triage.base import BaseCommit
from fuzzgate.triage.budget import OutOfTime
from fuzzgate.triage.case import FUZZER, Case, Sighting
from fuzzgate.triage.desk import Desk, diagnose, replay_bytes

_BASE_ATTEMPTS = 3


class Judge:
    def __init__(self, desk: Desk, base: BaseCommit | None) -> None:
        self._desk = desk
        self._identities = desk.identities
        self._base = base
        self.base_error: ToolError | None = None
        self.timings: list[TimedHang] = []

    def has_hangs_to_time(self) -> bool:
        return bool(self._desk.suspects) or any(map(self._needs_timing, self._desk.cases.values()))

    def time_hangs(self) -> None:
        """Call while nothing else runs, so that load is not called a bug."""
        desk = self._desk
        for case in list(filter(self._needs_timing, desk.cases.values())):
            with suppress(OutOfTime):
                self._time(case)
        # They only inform, so they leave half of the budget to verdicts.
        reserve = max(desk.budget.left / 2, desk.target.timeout)
        with suppress(OutOfTime):
            for name in list(desk.suspects):
                with desk.budget.spending(reserve):
                    self._time_suspect(name, desk.suspects.pop(name))

    def _time_suspect(self, name: str, data: bytes) -> None:
        outcome = self._desk.replay(data)
        self._rank(name, outcome)
        if outcome.failure:
            found = self._desk.admit(data, outcome, Sighting(name, FUZZER))
            if isinstance(found, Case) and found.is_hang:
                found.seconds = found.seconds or outcome.seconds

    def _rank(self, name: str, outcome: Outcome) -> None:
        if not outcome.failure or outcome.failure.kind is Kind.HANG:
            rank, seconds = margins.hang_rank(outcome), round(outcome.seconds, 2)
            name = name.encode(errors="replace").decode()
            self.timings.append(TimedHang(name=name, seconds=seconds, rank=rank))

    def _needs_timing(self, case: Case) -> bool:
        settled = self._identities.is_known(case.diagnosis) and not self._unexcused_seeds(case)
        return case.is_hang and case.reproduces and case.seconds is None and not settled

    def _time(self, case: Case) -> None:
        desk = self._desk
        for data in case.inputs:
            with desk.budget.spending(desk.target.timeout):
                outcome = desk.replay(data)
            if outcome.failure:
                self._rank(case.first.name, outcome)
                desk.restate(case, data, outcome)
                return
        self._rank(case.first.name, outcome)
        case.reproduces, case.seconds = False, outcome.seconds
        desk.slow_inputs[case.first.name] = outcome.seconds
        if not case.past_limit:
            del desk.cases[case.diagnosis.signature.id]

    def judge_all(self) -> None:
        """Quick verdicts first, in case the budget ends."""
        self._desk.fold_memory_reports()
        for case in sorted(self._desk.cases.values(), key=lambda c: (not c.reproduces, c.is_hang)):
            try:
                case.status, case.reason = self._verdict(case)
            except OutOfTime:
                case.status = Status.UNTRIAGED
                case.reason = "there was no time to judge it. Raise `triage_seconds`"

    def will_block(self) -> bool:
        """Whether the leg is red already, whatever else it finds."""
        return self._base is None and any(
            case.reproduces and case.past_limit and not self._identities.is_known(case.diagnosis)
            for case in list(self._desk.cases.values())
        )

    def _verdict(self, case: Case) -> tuple[Status, str]:
        record = self._identities.record_of(case.diagnosis)
        seeds = self._unexcused_seeds(case)
        if self._identities.is_known(case.diagnosis) and not seeds:
            return Status.KNOWN, (record and record.reason) or "it is an open finding"
        if self._needs_timing(case):
            raise OutOfTime
        if case.failure.unsteady:
            return Status.FLAKY, "the same input gives different results"
        # A seed that crashed has failed, whereas time and memory may have been the machine's.
        seed_crashed = seeds and case.failure.kind not in (Kind.HANG, Kind.OOM)
        if not (case.reproduces or seed_crashed or self._recurs(case)):
            took = f"; alone, it took {case.seconds:.1f} s" if case.seconds is not None else ""
            return Status.FLAKY, f"neither the input nor a rerun showed it again{took}"
        if seeds:
            return Status.REGRESSION, f"the committed seed {seeds[0]} fails"
        is_old, reason = self._ask_base(case)
        if not case.reproduces:
            reason += "; it needs earlier inputs, and recurs with the same seed and corpus"
        if is_old:
            return Status.PREEXISTING, reason
        if record and record.status == "fixed":
            return Status.REGRESSION, f"it was fixed, and {reason}"
        return Status.NEW, reason

    def _unexcused_seeds(self, case: Case) -> list[str]:
        if not case.seeds:
            return []
        records = (
            r for r in self._identities.records.values() if r.excuses_on(self._identities.today)
        )
        named = {path for r in records for path in (*r.seeds, *(p.path for p in r.reproducers))}
        return [seed for seed in case.seeds if seed not in named]

    def _recurs(self, case: Case) -> bool:
        slow_only = (case.seconds or 0) > self._desk.target.timeout * margins.WELL_UNDER
        return not slow_only and self._reruns(case, self._desk.builder)

    def _reruns(self, case: Case, builder: Builder) -> bool:
        if not (rerun := case.first.rerun):
            return False
        with self._desk.budget.spending(rerun.seconds):
            return rerun.shows(harness_of(builder), self._same_bug_on(builder, case))

    def _ask_base(self, case: Case) -> tuple[bool, str]:
        if self._base is None:
            return False, "there is no base to compare with"
        try:
            builder = self._base.builder_for(self._desk.builder.leg)
            is_old = (
                self._replays(case, builder) if case.reproduces else self._reruns(case, builder)
            )
        except ToolError as error:
            self.base_error = error
            return False, f"the base could not be asked: {error}"
        return is_old, "the base has it too" if is_old else "the base does not have it"

    def _replays(self, case: Case, builder: Builder) -> bool:
        bug, target = case.diagnosis.signature, self._desk.target
        timeout = margins.timeout_to_pass(bug, target)
        is_same = self._same_bug_on(builder, case)
        attempts = _BASE_ATTEMPTS if case.failure.kind is Kind.CRASH else 1
        for data in case.inputs:
            for _ in range(attempts):
                with self._desk.budget.spending(timeout if case.is_hang else 0):
                    outcome = replay_bytes(builder, harness_of(builder), data, timeout)
                is_close = case.failure.type == RSS_LIMIT and margins.is_too_close(
                    bug, outcome, target
                )
                if outcome.failure is None and is_close:
                    return True
                if outcome.failure and is_same(outcome.failure):
                    return True
                if outcome.failure or outcome.seconds > 1:
                    break
        return False

    def _same_bug_on(self, builder: Builder, case: Case) -> Callable[[Failure], bool]:
        commit = self._base.commit if self._base and builder.checkout.base_of else ""

        def is_same(failure: Failure) -> bool:
            builder.checkout.require_base_code(frame.file for frame in failure.frames if frame.file)
            # A limit that many inputs reach together is crossed in an arbitrary place.
            if not case.reproduces and (case.is_hang or case.failure.type == RSS_LIMIT):
                return failure.type == case.failure.type
            there = diagnose(builder, failure, case.inputs[0])
            # A signature's type is a family; once the code differs, that is too loose.
            if there.kind is not Kind.OOM and failure.type != case.failure.type:
                return there.signature == case.diagnosis.signature
            return self._identities.is_same_bug(
                case.diagnosis, there.signature, there.location, commit
            )

        return is_same
