"""The one place that decides whether two failures are the same bug.

On one build, equal signatures are one bug. The rest of this file allows for code that has
changed in between: since the base commit, or since a record was written.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping
from datetime import date
from functools import cache, partial

from fuzzgate import syntax
from fuzzgate.crashes.failure_types import ABORT, BAD_ACCESS
from fuzzgate.model.failure import RSS_LIMIT, Diagnosis, Failure, Kind, Location, Signature
from fuzzgate.model.record import Record
from fuzzgate.system import git
from fuzzgate.system.checkout import Checkout
from fuzzgate.system.diff import Diff
from fuzzgate.triage.values import Bug, Witness

_UNNAMED = re.compile(r"<\w+>|\b(?:lambda|operator|fuzz_target)\b|\$_\d+")
"""The parts of a function's name that a compiler or an interpreter has made up."""


def bug_key(diagnosis: Diagnosis) -> str:
    """Equal for the failures of one bug on one build."""
    return diagnosis.signature.id


def route_key(diagnosis: Diagnosis) -> tuple[str, str]:
    """Equal for the failures of one bug by one route on one build."""
    return bug_key(diagnosis), diagnosis.route_id


def report_key(diagnosis: Diagnosis, failure: Failure) -> Hashable:
    """Equal for an engine's reports of which only one needs verifying."""
    # One sample of a hang's stack does not tell its loop.
    functions = (frame.function for frame in failure.frames if failure.kind is Kind.HANG)
    return route_key(diagnosis), frozenset(functions)


def is_placeless(witness: Witness) -> bool:
    """A limit that many inputs reach together is blamed on whatever runs when the engine looks."""
    is_limit = witness.is_hang or witness.failure.type == RSS_LIMIT
    return is_limit and not witness.reproduces


class Matcher:
    """Shared by all the legs of a run, so that they agree on each finding's id."""

    def __init__(self, checkout: Checkout, records: Mapping[str, Record], today: date) -> None:
        self.records = records
        self.today = today
        self._checkout = checkout
        self._diff_since = cache(partial(Diff, checkout.root))
        self._ids = {record.signature.id: record.id for record in records.values()}
        self._replayed_routes: dict[str, set[str]] = defaultdict(set)
        """By record: where its reproducers go today."""
        self._recognized: set[str] = set()
        self._guess = cache(self._guess_id)
        self._seen: dict[str, Diagnosis] = {}

    def id_of(self, diagnosis: Diagnosis) -> str:
        """A stored id is only a name: a record keeps it when its bug's signature changes."""
        key = bug_key(diagnosis)
        self._seen.setdefault(key, diagnosis)
        return self._ids.get(key) or self._guess(key)

    def record_of(self, diagnosis: Diagnosis) -> Record | None:
        return self.records.get(self.id_of(diagnosis))

    def is_open(self, diagnosis: Diagnosis) -> bool:
        record = self.record_of(diagnosis)
        return record is not None and record.excuses_on(self.today)

    def has_route(self, diagnosis: Diagnosis, *, as_stored: bool = False) -> bool:
        """Whether the bug's open record names this route, or its reproducer takes it today."""
        record = self.record_of(diagnosis)
        if record is None or record.status != "open":
            return False
        stored = {reproducer.route for reproducer in record.reproducers}
        today = set() if as_stored else self._replayed_routes[record.id]
        return diagnosis.route_id in stored | today

    def unnamed_seeds(self, bug: Bug) -> list[Witness]:
        """Its committed seeds that no open record names."""
        if not bug.seeds:
            return []
        records = (r for r in self.records.values() if r.excuses_on(self.today))
        named = {path for r in records for path in (*r.seeds, *(p.path for p in r.reproducers))}
        return [seed for seed in bug.seeds if seed.provenance.seed_path not in named]

    def recognize(self, record: Record, now: Diagnosis) -> bool:
        """Whether the failure of a record's own reproducer is still that record's bug."""
        key = bug_key(now)
        if key not in self._ids and self._is_same_bug(
            now, record.signature, record.location, record.found.commit
        ):
            self._ids[key] = record.id
        if self.id_of(now) != record.id:
            return False
        self._recognized.add(record.id)
        self._guess.cache_clear()
        return True

    def add_route(self, record: Record, now: Diagnosis) -> None:
        self._replayed_routes[record.id].add(now.route_id)

    def recognize_seed(self, path: str, now: Diagnosis) -> None:
        """A fixed bug that returns on its own seed keeps its id, though its line was edited."""
        for record in self.records.values():
            if any(reproducer.path == path for reproducer in record.reproducers):
                self.recognize(record, now)

    def shows(self, witness: Witness, failure: Failure, there: Diagnosis, commit: str = "") -> bool:
        """Whether a failure on `commit`, or else on today's code, is the witness's bug."""
        if is_placeless(witness):
            return failure.type == witness.failure.type
        # A signature's type is a family; once the code differs, that is too loose.
        if there.kind is not Kind.OOM and failure.type != witness.failure.type:
            return bug_key(there) == bug_key(witness.diagnosis)
        return self._is_same_bug(witness.diagnosis, there.signature, there.location, commit)

    def was_rewritten(
        self, witness: Witness, failure: Failure, there: Diagnosis, then: "Matcher"
    ) -> bool:
        """Whether the input fails with the same words, in a function that replaced the old one.

        This is too weak to excuse a change. It lets a bisection follow code that a diff loses.
        """
        here, old = witness.diagnosis.location, there.location
        if not (here and old and here.own and old.own):
            return False
        is_alike = _wording(witness.failure) == _wording(failure)
        return is_alike and not (self._has_function(old) or then._has_function(here))

    def is_same_route(self, now: Diagnosis, then: Diagnosis, commit: str) -> bool:
        return len(now.route) == len(then.route) and all(
            (here.function, here.text) == (there.function, there.text)
            or self._git_maps(here, there, commit)
            for here, there in zip(now.route, then.route, strict=True)
        )

    def _guess_id(self, key: str) -> str:
        """For a record whose reproducer has not shown today where its bug is."""
        now = self._seen[key]
        for record in self.records.values():
            if record.id not in self._recognized and (
                record.signature.id in now.earlier_ids or self._was_renamed(record, now)
            ):
                return record.id
        return key

    def _is_same_bug(
        self, now: Diagnosis, then: Signature, there: Location | None, commit: str
    ) -> bool:
        """For one input, replayed on today's code and on `commit`."""
        today, here = now.signature, now.location
        if then.id in (today.id, *now.earlier_ids):
            return True
        # Whether memory's owner is caught in the act depends on when the engine looks.
        if today.kind is then.kind and RSS_LIMIT in (today.type, then.type):
            return True
        if today.kind is not then.kind or not _is_same_type(today.type, then.type):
            return False
        # Only one of them takes the failing function for a helper, and so names its caller too.
        shorter, longer = sorted((today.sites, then.sites), key=len)
        if shorter and shorter == longer[: len(shorter)] and today.detail == then.detail:
            return True
        if not (here and there and here.own and there.own):
            return _same_but_for_names(today, then)
        is_in_place = here.function == there.function or not self._has_function(there)
        if _same_but_for_names(today, then) and (is_in_place or not self._remains(there, here)):
            return True
        # This needs no history, which a shallow clone lacks.
        was_edited = is_in_place and here.file == there.file and not self._remains(there, here)
        return (was_edited and today.detail == then.detail) or self._git_maps(here, there, commit)

    def _git_maps(self, here: Location, there: Location, commit: str) -> bool:
        if not (commit and git.commit_of(self._checkout.root, commit)):
            return False
        diff = self._diff_since(commit)
        old_lines = diff.old_lines(here.file, here.line)
        return (
            there.file in (here.file, diff.old_names.get(here.file))
            and there.line in old_lines
            and (len(old_lines) == 1 or here.function == there.function)
        )

    def _was_renamed(self, record: Record, now: Diagnosis) -> bool:
        """The same failing line, with the recorded function gone from its file, or that file."""
        there, here = record.location, now.location
        if not (there and here and _same_but_for_names(record.signature, now.signature)):
            return False
        if there.file != here.file:
            return there.own and here.own and not self._checkout.sources.find(there.file)
        is_gone = not self._has_function(there) and not self._remains(there, here)
        return there.function != here.function and is_gone

    def _remains(self, there: Location, here: Location) -> bool:
        """Whether the old line is still in its function, and is not the one that fails today."""
        source, functions = self._checkout.sources.find(there.file), self._functions_named(there)
        return any(
            line.split() == there.text.split()
            and (there.file, number) != (here.file, here.line)
            and (not functions or any(f.line <= number <= f.last_line for f in functions))
            for number, line in enumerate(source.lines if source else (), 1)
        )

    def _has_function(self, place: Location) -> bool:
        """A closure is there for as long as the function around it is, or may be."""
        if not self._checkout.sources.find(place.file):
            return False
        return not _declared_name(place) or bool(self._functions_named(place))

    def _functions_named(self, place: Location) -> list[syntax.Function]:
        source, language = self._checkout.sources.find(place.file), syntax.language_of(place.file)
        if not (source and language):
            return []
        functions = syntax.parse("\n".join(source.lines), language).functions
        return [f for f in functions if _declared_name(place) in re.findall(r"\w+", f.name)]


def _wording(failure: Failure) -> tuple[str, str]:
    return failure.type, re.sub(r"0x[0-9a-f]+|\d+", "", failure.message.partition("\n")[0])


def _is_same_type(today: str, then: str) -> bool:
    """libFuzzer's handler does not name a signal, and the first release left some to it."""
    return today == then or (then == "deadly signal" and today in (ABORT, BAD_ACCESS, "FPE"))


def _declared_name(place: Location) -> str:
    """The innermost name that the source spells out; none if it cannot be read."""
    words = re.findall(r"\w+", _UNNAMED.sub("", place.function))
    return words[-1] if words and syntax.language_of(place.file) else ""


def _same_but_for_names(a: Signature, b: Signature) -> bool:
    """Whether only functions have been renamed."""
    if (a.kind, a.type, a.detail) != (b.kind, b.type, b.detail):
        return False
    return a.sites == b.sites or _lines(a, renamed_from=b) == _lines(b, renamed_from=a)


def _lines(signature: Signature, renamed_from: Signature) -> list[str]:
    """The sites' lines, without the names that only this signature's functions have."""

    def names(of: Signature) -> set[str]:
        return {re.split(r"\W", site.function)[-1] for site in of.sites}

    renamed = names(signature) - names(renamed_from)

    def anonymous(call: re.Match[str]) -> str:
        return "(" if call[1] in renamed else call[0]

    # With no source, the function's name is the only evidence.
    return sorted(
        re.sub(r"\b(\w+)\(", anonymous, site.text) or site.function for site in signature.sites
    )
