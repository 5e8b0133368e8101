"""Asks the base commit about one witness. Only what the base is seen to do excuses it."""

import math
from collections.abc import Hashable
from contextlib import suppress
from functools import cached_property, partial

from fuzzgate.engines.values import FuzzJob
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import RSS_LIMIT, Failure
from fuzzgate.store.corpus import seeds_of
from fuzzgate.system.files import sha256
from fuzzgate.triage import chance, margins
from fuzzgate.triage.base import BaseCommit
from fuzzgate.triage.budget import Budget
from fuzzgate.triage.chance import Comparison
from fuzzgate.triage.literals import with_old_literals
from fuzzgate.triage.matcher import Matcher, bug_key, route_key
from fuzzgate.triage.new_target import added_place, harness_file, is_edited_harness
from fuzzgate.triage.replay import PROBE_SECONDS, Replayer
from fuzzgate.triage.rerun import fuzz_until
from fuzzgate.triage.status import Blame
from fuzzgate.triage.values import Witness

SEARCH_SECONDS = 3


class Blamer:
    """Its methods raise `ToolError` if the base cannot be asked."""

    def __init__(
        self,
        head: Replayer,
        base: BaseCommit,
        matcher: Matcher,
        budget: Budget,
        old_hangs: set[str],
    ) -> None:
        self._head = head
        self._base = base
        self._leg = head.builder.leg
        self._matcher = matcher
        self._budget = budget
        self._old_hangs = old_hangs
        self._prepared: dict[Hashable, tuple[Blame, str]] = {}

    def has_seed(self, seed: Witness) -> bool:
        """A base that lacks the target runs today's seeds."""
        return not self._base.has_target(self._leg) or sha256(seed.data) in self._base_seeds

    @cached_property
    def _base_seeds(self) -> set[str]:
        seeds = seeds_of(self._base.replayer(self._leg).builder)
        return {sha256(seed.read_bytes()) for seed in seeds}

    def prepare(self, witness: Witness, *, search: bool) -> None:
        """Find the answer now. Nothing follows from it unless `blame` asks for it."""
        self._prepared[_question(witness, search)] = self._ask(witness, search)

    def blame(self, witness: Witness, *, search: bool) -> tuple[Blame, str]:
        verdict = self._prepared.get(_question(witness, search)) or self._ask(witness, search)
        if verdict[0] is Blame.OLD and witness.is_hang:
            self._old_hangs.add(bug_key(witness.diagnosis))
        return verdict

    def _ask(self, witness: Witness, search: bool) -> tuple[Blame, str]:
        harness = harness_file(self._head, witness)
        if not self._base.has_target(self._leg):
            return self._under_todays_harness(witness, harness, search)
        verdict = self._compare(witness, self._base.replayer(self._leg), search)
        if verdict[0] is Blame.NEW and is_edited_harness(harness, self._base.diff):
            second = self._under_todays_harness(witness, harness, search=False)
            return second if second[0] is Blame.OLD else verdict
        return verdict

    def passing_alike(self, witness: Witness) -> bytes | None:
        """An input of this route that the base passes, if it fails on another by another route."""
        inputs, diff = [*dict.fromkeys([witness.data, *witness.alike])], self._base.diff
        if len(inputs) == 1 or margins.is_measured(witness.failure.kind):
            return None
        if not self._base.has_target(self._leg) or not any(
            call.file in diff.old_names for call in witness.diagnosis.route
        ):
            return None
        base = self._base.replayer(self._leg)
        with self._budget.spending():
            failures = [outcome.failure for outcome in base.replay_each(inputs, SEARCH_SECONDS)]
        is_rerouted = any(
            self._is_same(witness, base, failure)
            and base.diagnose(witness.data, failure).route_id != witness.diagnosis.route_id
            for failure in filter(None, failures)
        )
        return inputs[failures.index(None)] if is_rerouted and None in failures else None

    def _under_todays_harness(
        self, witness: Witness, harness: str | None, search: bool
    ) -> tuple[Blame, str]:
        lacks = f"the target {self._leg.target_name} is new in this change, and"
        if place := added_place(witness.diagnosis, harness, self._base.diff):
            return Blame.NEW_CODE, f"{lacks} it fails at {place}, which the change adds"
        try:
            base = self._base.replayer_with_todays_harness(self._leg, harness)
        except ToolError as error:
            return Blame.NEW_CODE, f"{lacks} its harness cannot run on the earlier code: {error}"
        blame, reason = self._compare(witness, base, search)
        reason = f"with this change's harness, {reason}"
        return Blame.NEW_CODE if blame is Blame.NEW else blame, reason

    def _compare(self, witness: Witness, base: Replayer, search: bool) -> tuple[Blame, str]:
        # A limit is judged with a margin instead, and a rerun repeats its own seed.
        is_once = margins.is_measured(witness.failure.kind) or not witness.reproduces
        steady_seconds = math.inf if witness.intermittent else chance.STEADY_SECONDS
        match chance.compare(
            partial(self._fails, witness, self._head),
            partial(self._fails, witness, base),
            0 if is_once else steady_seconds,
        ):
            case Comparison.BOTH_FAIL:
                return Blame.OLD, "the code before this change fails in the same way"
            case Comparison.TOO_RARE:
                return Blame.FLAKY, "it fails too seldom to tell whether this change caused it"
        if search and witness.reproduces and self._search(witness, base):
            return Blame.OLD, "the code before this change fails in the same way on a similar input"
        return Blame.NEW, "the code before this change does not fail in this way on this input"

    def _fails(self, witness: Witness, on: Replayer) -> bool:
        if witness.reproduces:
            return self._shows(witness, on, witness.data)
        rerun = witness.provenance.rerun
        assert rerun
        with self._budget.spending(rerun.seconds):
            return rerun.shows(on.harness(), lambda _, failure: self._is_same(witness, on, failure))

    def _shows(
        self, witness: Witness, on: Replayer, data: bytes, *, by_route: bool = False
    ) -> bool:
        kind, target = witness.failure.kind, self._head.target
        timeout = margins.timeout_to_pass(kind, target)
        is_old = bug_key(witness.diagnosis) in self._old_hangs
        if witness.is_hang and (is_old or self._matcher.is_open(witness.diagnosis)):
            # This loop is known to outlast the limit, so it is enough to be stuck in it.
            timeout = min(timeout, PROBE_SECONDS)
        with self._budget.spending(timeout if witness.is_hang else 0):
            outcome = on.replay(data, timeout)
        if outcome.failure:
            return self._is_same(witness, on, outcome.failure, by_route=by_route)
        is_limit = witness.failure.type == RSS_LIMIT and not by_route
        return is_limit and margins.is_too_close(kind, outcome, target)

    def _is_same(
        self, witness: Witness, on: Replayer, failure: Failure, *, by_route: bool = False
    ) -> bool:
        commit = "" if on is self._head else self._base.commit
        there = on.diagnose(witness.data, failure)
        return self._matcher.shows(witness, failure, there, commit) and (
            not by_route or self._matcher.is_same_route(witness.diagnosis, there, commit)
        )

    def _search(self, witness: Witness, base: Replayer) -> bool:
        """Whether an input like this one makes the base fail by the same route."""
        diagnosis, diff = witness.diagnosis, self._base.diff
        places = [place for place in (diagnosis.location, *diagnosis.route) if place and place.own]
        if self._base.has_target(self._leg) and not all(
            diff.old_lines(place.file, place.line) for place in places
        ):
            return False  # The base lacks a line of the route.
        tries = witness.intermittent * (chance.STEADY_TRIES - 1) + 1
        inputs = with_old_literals(self._head.parts(witness.data), diff, places) * tries
        timeout = min(base.target.timeout, 2 * PROBE_SECONDS)

        def is_stuck_there(data: bytes) -> bool:
            """Before the long run, which another of the base's hangs is not worth."""
            failure = base.replay(data, timeout).failure
            return failure is not None and self._is_same(witness, base, failure, by_route=True)

        def wanted(data: bytes, failure: Failure) -> bool:
            # An engine's one sample of a hang's stack does not tell its loop.
            if failure.kind is not witness.failure.kind or not (
                witness.is_hang or self._is_same(witness, base, failure, by_route=True)
            ):
                return False
            if witness.is_hang and not (
                is_stuck_there(data) and self._shows(witness, base, data, by_route=True)
            ):
                return False
            return not self._takes_another_route(witness, data, timeout)

        with self._budget.spending(SEARCH_SECONDS), base.builder.scratch() as scratch:
            for data, outcome in zip(inputs, base.replay_each(inputs, timeout), strict=True):
                if outcome.failure and wanted(data, outcome.failure):
                    return True
            job = FuzzJob(scratch / "corpus", scratch / "seeds", SEARCH_SECONDS, 1, timeout)
            job.corpus.mkdir()
            job.seeds.mkdir()
            (job.seeds / "0").write_bytes(witness.data)
            # An engine may refuse to start from an input that fails in another way.
            with suppress(ToolError):
                return fuzz_until(base.harness(), job, wanted)
        return False

    def _takes_another_route(self, witness: Witness, data: bytes, timeout: float) -> bool:
        """On today's code. Git takes two calls on one line, or in one hunk, for the same."""
        if not (failure := self._head.replay(data, timeout).failure):
            return False
        now, sought = self._head.diagnose(data, failure), witness.diagnosis
        return bug_key(now) == bug_key(sought) and now.route_id != sought.route_id


def _question(witness: Witness, search: bool) -> Hashable:
    return witness.data, route_key(witness.diagnosis), witness.reproduces, search
