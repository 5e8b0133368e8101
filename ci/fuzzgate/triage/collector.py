"""Step 3: group witnesses into bugs. All of triage's changing state is here."""

import re
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from fuzzgate.model.catalog import IgnoreRule
from fuzzgate.model.failure import RSS_LIMIT
from fuzzgate.model.record import MAX_ROUTES
from fuzzgate.triage.matcher import bug_key
from fuzzgate.triage.values import FUZZER, Bug, Provenance, Witness

_FUZZER_SOURCES_KEPT = 20
_ALIKE_KEPT = 12
_REPORT_LINE = re.compile(r"^.*(?:SUMMARY: |ERROR: |: runtime error: ).*$", re.MULTILINE)


def rule_for(witness: Witness, rules: Sequence[IgnoreRule]) -> IgnoreRule | None:
    if not rules:
        return None
    diagnosis = witness.diagnosis
    lines = [diagnosis.title, f"{diagnosis.signature.type}: {diagnosis.message}"]
    lines += [f"{frame.function} {frame}" for frame in diagnosis.stack]
    text = "\n".join([*lines, *_REPORT_LINE.findall(witness.log)])
    return next((rule for rule in rules if re.search(rule.match, text, re.MULTILINE)), None)


@dataclass
class _Group:
    first: Provenance
    by_route: dict[str, Witness] = field(default_factory=dict)
    count: int = 0
    sources: list[str] = field(default_factory=list)
    seeds: list[Witness] = field(default_factory=list)
    has_more_routes: bool = False
    judged: Bug | None = None

    def bug(self) -> Bug:
        return replace(
            self.judged or Bug(tuple(sorted(self.by_route.values(), key=_rank)), self.first),
            count=self.count,
            sources=tuple(self.sources),
            seeds=tuple(self.seeds),
            has_more_routes=self.has_more_routes,
        )

    def has_room_for(self, witness: Witness) -> bool:
        return witness.diagnosis.route_id in self.by_route or len(self.by_route) < MAX_ROUTES

    def keep(self, witness: Witness) -> bool:
        """Whether that is news: a route not seen before, or not verified before."""
        route = witness.diagnosis.route_id
        kept = self.by_route.get(route)
        if not self.has_room_for(witness):
            self.has_more_routes = True
            return False
        if kept is None or _rank(witness) < _rank(kept):
            self.by_route[route] = replace(witness, alike=kept.alike if kept else ())
        return kept is None or witness.reproduces > kept.reproduces

    def remember(self, route: str, data: bytes) -> None:
        kept = self.by_route.get(route)
        if kept and len(kept.alike) < _ALIKE_KEPT and data not in kept.alike:
            self.by_route[route] = replace(kept, alike=(*kept.alike, data))

    def absorb(self, other: "_Group") -> None:
        self.count += other.count
        self.sources += other.sources
        self.seeds += other.seeds


def _rank(witness: Witness) -> tuple[bool, bool, float, int]:
    """The best is the least: the surest, and then the smallest. A hang's size says little."""
    size = len(witness.data) if witness.reproduces and not witness.is_hang else 0
    return not witness.reproduces, witness.timed_seconds is None, -witness.stopped_after, size


class Collector:
    """`on_news` hears of each new bug and route at once, so that a kill loses no input."""

    def __init__(self, rules: Sequence[IgnoreRule], on_news: Callable[[Bug], None]) -> None:
        self.ignored: Counter[IgnoreRule] = Counter()
        self.has_ignored_a_hang = False
        self._rules = rules
        self._on_news = on_news
        self._groups: dict[str, _Group] = {}
        self._lock = threading.RLock()

    def bugs(self) -> list[Bug]:
        with self._lock:
            return [group.bug() for group in self._groups.values()]

    def bug(self, key: str) -> Bug | None:
        with self._lock:
            return group.bug() if (group := self._groups.get(key)) else None

    def alike(self, witness: Witness) -> tuple[bytes, ...]:
        """The first few inputs that have been reported by its route so far."""
        with self._lock:
            group = self._groups[bug_key(witness.diagnosis)]
            return group.by_route[witness.diagnosis.route_id].alike

    def add(self, witness: Witness) -> None:
        with self._lock:
            is_news = False
            if not rule_for(witness, self._rules):
                group = self._groups.setdefault(
                    bug_key(witness.diagnosis), _Group(witness.provenance)
                )
                is_news = group.keep(witness)
                if witness.provenance.seed_path:
                    group.seeds.append(witness)
            self.count(witness, witness)
            if is_news:
                group.judged = None
                self._on_news(group.bug())

    def has_room_for(self, witness: Witness) -> bool:
        group = self._groups.get(bug_key(witness.diagnosis))
        return group is None or group.has_room_for(witness)

    def count(self, witness: Witness, like: Witness) -> bool:
        """Count one more failure like an earlier one. False if that one's bug is gone."""
        provenance = witness.provenance
        with self._lock:
            if rule := rule_for(like, self._rules):
                self.ignored[rule] += provenance.count
                self.has_ignored_a_hang |= like.is_hang
            elif group := self._groups.get(bug_key(like.diagnosis)):
                group.count += provenance.count
                group.remember(like.diagnosis.route_id, witness.data)
                if provenance.found_by != FUZZER or len(group.sources) < _FUZZER_SOURCES_KEPT:
                    group.sources.append(provenance.name)
            return bool(rule or group)

    def settle(self, bug: Bug) -> None:
        """Keep what judging or minimizing made of a bug, until it shows by another route."""
        with self._lock:
            self._groups[bug_key(bug.diagnosis)].judged = bug

    def correct(self, witness: Witness, instead: Witness | None) -> None:
        """For a witness that, given more time, passed or failed in another way."""
        with self._lock:
            key = bug_key(witness.diagnosis)
            group = self._groups[key]
            group.by_route.pop(witness.diagnosis.route_id, None)
            group.judged = None
            emptied = _Group(group.first) if group.by_route else self._groups.pop(key)
            if instead and (rule := rule_for(instead, self._rules)):
                self.ignored[rule] += emptied.count or 1
            elif instead:
                home = self._groups.setdefault(bug_key(instead.diagnosis), _Group(group.first))
                home.keep(instead)
                home.absorb(emptied)
                home.count, home.judged = home.count or 1, None

    def fold_memory_reports(self) -> None:
        """The engine blames its memory limit on whatever runs when it looks.

        Such a report is a bug of its own only while nothing better explains it.
        """

        def doubts(witness: Witness) -> tuple[bool, bool]:
            return not witness.reproduces, not witness.diagnosis.signature.sites

        with self._lock:
            reports = [b.witness for b in self.bugs() if b.witness.failure.type == RSS_LIMIT]
            reports.sort(key=doubts)
            for witness in reports[1:]:
                if any(doubts(witness)):
                    folded = self._groups.pop(bug_key(witness.diagnosis))
                    self._groups[bug_key(reports[0].diagnosis)].absorb(folded)
