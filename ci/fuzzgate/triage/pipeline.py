"""Triage for one leg: takes failing inputs through the five steps."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

from fuzzgate.engines.workspace import Builder
from fuzzgate.model.report import Shrink
from fuzzgate.model.status import Status
from fuzzgate.triage import chance, margins
from fuzzgate.triage.base import BaseCommit
from fuzzgate.triage.blame import Blamer
from fuzzgate.triage.budget import Budget, OutOfTime
from fuzzgate.triage.collector import Collector
from fuzzgate.triage.hangs.shared import Cores, Loops
from fuzzgate.triage.hangs.timing import Hangs
from fuzzgate.triage.judge import Judge
from fuzzgate.triage.matcher import Matcher
from fuzzgate.triage.minimize import Allowance, minimize
from fuzzgate.triage.replay import Replayer
from fuzzgate.triage.retest import Retester
from fuzzgate.triage.values import Bug, Witness
from fuzzgate.triage.verify import Verifier

_NOT_THE_CHANGES = (Status.PREEXISTING, Status.KNOWN)
_OLD_SHARE = 0.2
"""Of the gate's time for minimizing. The author waits for it, and the nightly will do it again."""


class Triage:
    """Inputs come in through `examine`, `take` and `retest`, and leave as `bugs`."""

    def __init__(
        self,
        builder: Builder,
        matcher: Matcher,
        base: BaseCommit | None,
        loops: Loops,
        cores: Cores,
        on_news: Callable[[Bug], None],
    ) -> None:
        def tell(bug: Bug) -> None:
            on_news(bug)
            self.hangs.watch(bug)

        self._leg, self._matcher, self._base = builder.leg, matcher, base
        self._budget = budget = Budget(builder.leg.target.triage_seconds)
        self._collector = collector = Collector(builder.leg.target.ignore, tell)
        self.replayer = replayer = Replayer(builder)
        blamer = Blamer(replayer, base, matcher, budget, loops.old) if base else None
        self.hangs: Hangs = Hangs(replayer, blamer, matcher, collector, budget, loops, cores)
        self.judge = Judge(replayer, blamer, matcher, self.hangs, budget)
        verifier = Verifier(replayer, matcher, collector, self.hangs, budget)
        self.examine, self.take = verifier.examine, verifier.take
        retester = Retester(replayer, matcher, collector, budget)
        self.retest, self.recognize = retester.retest, retester.recognize
        self.bugs, self.ignored = collector.bugs, collector.ignored

    def is_sure_to_block(self) -> bool:
        """Before anything is judged. So far, the base has been asked only about hangs."""
        return any(
            self.hangs.is_proven_new(bug.witness)
            if self._base
            else not self.hangs.needs_timing(bug)
            for bug in self.bugs()
            if bug.witness.reproduces and not self._matcher.is_open(bug.diagnosis)
        )

    def has_hangs_to_time(self) -> bool:
        return bool(self.hangs.timings) or any(map(self.hangs.needs_proof, self.bugs()))

    def judge_all(self) -> None:
        """Quick verdicts first, in case the budget ends."""
        self._collector.fold_memory_reports()
        unjudged = [bug for bug in self.bugs() if bug.status is Status.UNTRIAGED]
        for bug in sorted(unjudged, key=lambda b: (not b.witness.reproduces, b.witness.is_hang)):
            self._collector.settle(self.judge.judge(bug))

    def minimize_all(self, seconds_each: float | None, workers: int) -> None:
        """With what is left of the budget. Given `seconds_each`, only the witnesses to show."""
        factor = self.replayer.harness().facts.minimize_time_factor
        bugs = sorted(self.bugs(), key=lambda b: (b.witness.is_hang, list(Status).index(b.status)))
        queue = [
            (index, number)
            for index, bug in enumerate(bugs)
            for number, witness in enumerate(bug.witnesses[: 1 if seconds_each else None])
            if self._is_worth_keeping(bug, witness)
        ]
        for done, (index, number) in enumerate(sorted(queue, key=lambda pair: pair[1])):
            share = self._budget.left / (len(queue) - done)
            is_old = seconds_each and bugs[index].status in _NOT_THE_CHANGES
            seconds = min(share, (seconds_each or share) * factor * (_OLD_SHARE if is_old else 1))
            witnesses = list(bugs[index].witnesses)
            witnesses[number] = self._minimized(witnesses[number], seconds, workers)
            bugs[index] = self._settle(bugs[index], witnesses)

    def describe_all(self) -> None:
        """Add what a record will need to know of each witness."""
        for bug in self.bugs():
            self._settle(bug, (self._described(bug, witness) for witness in bug.witnesses))

    def _settle(self, bug: Bug, witnesses: Iterable[Witness]) -> Bug:
        self._collector.settle(bug := replace(bug, witnesses=tuple(witnesses)))
        return bug

    def _is_worth_keeping(self, bug: Bug, witness: Witness) -> bool:
        """Whether it would become a reproducer, were the finding recorded now."""
        record = self._matcher.record_of(bug.diagnosis)
        here = (self._leg.target_name, self._leg.sanitizer)
        if bug.status is Status.KNOWN and record and self._matcher.has_route(witness.diagnosis):
            has_one = any((r.target, r.sanitizer) == here for r in record.reproducers)
            return witness.reproduces and witness is bug.witness and not has_one
        return witness.reproduces and bug.status is not Status.UNTRIAGED

    def _minimized(self, witness: Witness, seconds: float, workers: int) -> Witness:
        allowance = Allowance(seconds, workers=workers, keeps_route=True)
        with self._budget.counting():
            return minimize(self.replayer, witness, allowance)

    def _described(self, bug: Bug, witness: Witness) -> Witness:
        def fails() -> bool:
            with self._budget.spending():
                return self.replayer.replay(witness.data).failure is not None

        shrunk = witness.minimization
        is_unsure = witness.intermittent or (shrunk and shrunk.result is Shrink.INCONCLUSIVE)
        is_cheap = not margins.is_measured(witness.failure.kind)
        if is_unsure and is_cheap and self._is_worth_keeping(bug, witness):
            with suppress(OutOfTime):
                witness = replace(witness, rate=chance.measure(fails))
        return replace(witness, decoded=self.replayer.decode(witness.data))
