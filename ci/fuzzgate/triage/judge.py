"""Step 4: gather the evidence on a bug, and give it its status."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from fuzzgate.model.errors import ToolError
from fuzzgate.model.status import Status
from fuzzgate.triage import chance, margins
from fuzzgate.triage.blame import Blamer
from fuzzgate.triage.budget import Budget, OutOfTime
from fuzzgate.triage.hangs.timing import Hangs
from fuzzgate.triage.matcher import Matcher, bug_key, is_placeless, route_key
from fuzzgate.triage.replay import Replayer
from fuzzgate.triage.status import Blame, Evidence, Registered, status_of
from fuzzgate.triage.values import Bug, Provenance, Witness


@dataclass(frozen=True)
class _Answer:
    witness: Witness
    blame: Blame
    reason: str
    is_seed: bool = False


class Judge:
    def __init__(
        self,
        head: Replayer,
        blamer: Blamer | None,
        matcher: Matcher,
        hangs: Hangs,
        budget: Budget,
    ) -> None:
        self.base_error: ToolError | None = None
        self._head = head
        self._blamer = blamer
        self._matcher = matcher
        self._hangs = hangs
        self._budget = budget

    def judge(self, bug: Bug) -> Bug:
        try:
            return self._judged(bug)
        except OutOfTime:
            reason = "there was no time to find out whether this change caused it"
            return replace(bug, status=Status.UNTRIAGED, reason=reason)

    def _judged(self, bug: Bug) -> Bug:
        if self._hangs.needs_timing(bug):
            raise OutOfTime
        record = self._matcher.record_of(bug.diagnosis)
        registered = self._registered(bug)
        answers: list[_Answer] = []
        for answer in self._answers(bug, registered):
            answers.append(answer)
            if _status(registered, [answer]) in (Status.NEW, Status.REGRESSION):
                break
        status = _status(registered, answers)
        if status is Status.KNOWN:
            return replace(bug, status=status, reason=_as_known(record.reason if record else None))
        decisive = next(answer for answer in answers if _status(registered, [answer]) is status)
        reason, shown = decisive.reason, decisive.witness
        route = shown.diagnosis.route_id
        others = [witness for witness in bug.witnesses if witness.diagnosis.route_id != route]
        if decisive.blame is Blame.NEW and not decisive.is_seed and not self.base_error:
            reason += _by_way_of(shown) if others or registered is Registered.OPEN else ""
        if status is Status.REGRESSION and not decisive.is_seed:
            reason = f"this bug was fixed once and is back; {reason}"
        return replace(bug, status=status, reason=reason, witnesses=(shown, *others))

    def _registered(self, bug: Bug) -> Registered:
        if self._matcher.is_open(bug.diagnosis):
            return Registered.OPEN
        record = self._matcher.record_of(bug.diagnosis)
        return Registered.FIXED if record and record.status == "fixed" else Registered.NO

    def _answers(self, bug: Bug, registered: Registered) -> Iterator[_Answer]:
        """Lazily: each may take a while, and the first that blocks is enough."""
        seeds = sorted(self._matcher.unnamed_seeds(bug), key=lambda seed: len(seed.data))
        for seed in seeds:
            # The route's own witness may have been timed since.
            yield self._of_seed(next((w for w in bug.witnesses if w.data == seed.data), seed), seed)
        is_open, answered = registered is Registered.OPEN, {seed.data for seed in seeds}
        for witness in bug.witnesses if self._blamer or not is_open else ():
            # Where such a report points is chance, so it is no route of its own.
            is_stray = is_placeless(witness) and (is_open or witness is not bug.witness)
            if is_stray or (is_open and self._matcher.has_route(witness.diagnosis, as_stored=True)):
                continue
            is_recorded = is_open and self._matcher.has_route(witness.diagnosis)
            if not (is_recorded or witness.data in answered):
                yield self._of_route(witness)
            if hidden := self._hidden_by(witness):
                yield self._of_route(hidden)

    def _hidden_by(self, witness: Witness) -> Witness | None:
        """A new caller in front of an old one also takes the old one's inputs, which look old."""
        data = None
        # The witness's own answer reports a base that cannot be asked, or a record excuses it.
        with suppress(ToolError):
            data = self._blamer.passing_alike(witness) if self._blamer else None
        if data is None or not (outcome := self._head.replay(data)).failure:
            return None
        found = self._head.witness(data, outcome, Provenance("", witness.provenance.found_by))
        return found if route_key(found.diagnosis) == route_key(witness.diagnosis) else None

    def _of_seed(self, witness: Witness, seed: Witness) -> _Answer:
        place = seed.provenance.seed_place or seed.provenance.seed_path
        fails = f"the repository's own test input {place} fails"
        # A seed that crashed has failed, whereas time and memory may have been the machine's.
        is_certain = not (margins.is_measured(witness.failure.kind) or witness.failure.unsteady)
        is_old_seed = self._base_has_seed(witness)
        if is_certain and not is_old_seed:
            return _Answer(witness, Blame.NEW if self._blamer else Blame.NO_BASE, fails, True)
        answer = self._of_route(witness, search=False) if is_old_seed else self._confirm(witness)
        if answer.blame is not Blame.FLAKY:
            answer = replace(answer, reason=f"{fails}; {answer.reason}" if is_old_seed else fails)
        return replace(answer, is_seed=True)

    def _base_has_seed(self, seed: Witness) -> bool:
        try:
            return self._blamer is not None and self._blamer.has_seed(seed)
        except ToolError as error:
            self.base_error = error
            return False

    def _of_route(self, witness: Witness, *, search: bool = True) -> _Answer:
        answer = self._confirm(witness)
        if self._blamer and answer.blame is not Blame.FLAKY:
            try:
                answer = _Answer(answer.witness, *self._blamer.blame(answer.witness, search=search))
            except ToolError as error:
                self.base_error = error
                unknown = "it may be an old bug, but the code before this change could not be run"
                answer = _Answer(answer.witness, Blame.NEW, f"{unknown}: {error}")
        is_untimed = witness.is_hang and witness.timed_seconds is None
        if answer.blame is Blame.NEW and is_untimed and not self._hangs.is_proven_new(witness):
            # Only one route of a hang has been timed so far.
            timed = self._hangs.timed(witness)
            if not (timed and timed.reproduces):
                return _Answer(
                    witness, Blame.FLAKY, "the input was slow, but finished within the limit"
                )
        if answer.blame is Blame.FLAKY or answer.witness.reproduces:
            return answer
        needs = "it fails only after other inputs, and did so again when the whole run was repeated"
        return replace(answer, reason=f"{answer.reason}; {needs}")

    def _confirm(self, witness: Witness) -> _Answer:
        """What can be said with no base."""
        if witness.failure.unsteady:
            return _Answer(witness, Blame.FLAKY, "the same input gives different results")
        if not witness.reproduces and not margins.is_measured(witness.failure.kind):
            witness = self._tried_alone(witness)
        if witness.reproduces or self._recurs(witness):
            unknown = (
                "every bug counts as new, since --base named no earlier commit to compare with"
            )
            return _Answer(witness, Blame.NO_BASE, unknown)
        seconds = witness.timed_seconds
        took = "" if seconds is None else f"; alone, it took {seconds:.1f} s"
        once = "it failed once, but not when the input or the whole run was repeated"
        return _Answer(witness, Blame.FLAKY, once + took)

    def _tried_alone(self, witness: Witness) -> Witness:
        for _ in chance.tries(None):
            with self._budget.spending():
                outcome = self._head.replay(witness.data)
            if outcome.failure:
                again = self._head.witness(witness.data, outcome, witness.provenance)
                if bug_key(again.diagnosis) == bug_key(witness.diagnosis):
                    return replace(again, intermittent=True)
        return witness

    def _recurs(self, witness: Witness) -> bool:
        is_only_slow = (witness.timed_seconds or 0) > self._head.target.timeout * margins.WELL_UNDER
        if is_only_slow or not (rerun := witness.provenance.rerun):
            return False
        with self._budget.spending(rerun.seconds):
            return rerun.shows(
                self._head.harness(),
                lambda data, failure: self._matcher.shows(
                    witness, failure, self._head.diagnose(witness.data, failure)
                ),
            )


def _status(registered: Registered, answers: Sequence[_Answer]) -> Status:
    seeds = frozenset(answer.blame for answer in answers if answer.is_seed)
    routes = frozenset(answer.blame for answer in answers if not answer.is_seed)
    return status_of(Evidence(registered, seeds, routes))


def _as_known(remark: str | None) -> str:
    return f"the repository lists it as a known bug{f' ({remark})' if remark else ''}"


def _by_way_of(witness: Witness) -> str:
    calls = [f"{call.function} ({call})" for call in witness.diagnosis.route[:3]]
    return f", which gets there by way of {', called from '.join(calls)}" if calls else ""
