"""Keeps fuzzgate's artifacts within a bound, and each corpus's last good copy alive."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from pathlib import Path

from fuzzgate.disclosure import Disclosure
from fuzzgate.github.artifacts import Artifact, Artifacts, Unreachable, by_age
from fuzzgate.github.matrix import Job, possible_groups
from fuzzgate.github.transfer import CORPUS_ARTIFACT, MOST_DOWNLOADS, WEEK
from fuzzgate.model.errors import ToolError
from fuzzgate.store import bundle
from fuzzgate.store.archive import CORPUS_LIMITS
from fuzzgate.system import temporary

MB = 1000 * 1000
SPARE_COPIES = 2
"""Of each corpus, beside the last good one, while there is room."""
MOST_DELETIONS = 150
"""In one night: GitHub allows 180 in a minute."""

_IN_USE = timedelta(days=1)
"""A run that is under way may still need what is younger."""
_NAME = re.compile(
    r"fuzz-(?P<kind>corpus|shard|leg)@(?P<group>[^@]+).*"
    r"|fuzz-(?P<whole>report|inputs|candidates)(?:@attempt\d+)?"
)


@dataclass(frozen=True)
class Cleanup:
    surplus: list[Artifact]
    """The largest first."""
    kept_bytes: int


def clean_up(disclosure: Disclosure, bound_mb: int | None, merged_run: int | None) -> Cleanup:
    """Gives what it has deleted. Nothing is deleted before GitHub has answered every question."""
    artifacts = Artifacts()
    cleanup = plan_cleanup(
        artifacts.recent(),
        is_own=artifacts.is_own,
        is_good=partial(_is_good_copy, artifacts, disclosure),
        bound_bytes=bound_mb and bound_mb * MB,
        merged_run=merged_run,
        now=datetime.now(UTC),
    )
    deleted, postponed = cleanup.surplus[:MOST_DELETIONS], cleanup.surplus[MOST_DELETIONS:]
    for artifact in deleted:
        artifacts.delete(artifact)
    return Cleanup(deleted, cleanup.kept_bytes + size_of(postponed))


def plan_cleanup(
    listed: Iterable[Artifact],
    *,
    is_own: Callable[[Artifact], bool],
    is_good: Callable[[Artifact], bool],
    bound_bytes: int | None,
    merged_run: int | None,
    now: datetime,
) -> Cleanup:
    """`is_own` says whether the default branch made an artifact. `merged_run` is a run whose
    corpus jobs have all succeeded.
    """
    kinds: dict[str, list[Artifact]] = defaultdict(list)
    copies: dict[str, list[Artifact]] = defaultdict(list)
    for artifact in sorted(listed, key=by_age, reverse=True):
        if (name := _NAME.fullmatch(artifact.name)) and not artifact.expired:
            kinds[name["kind"] or name["whole"]].append(artifact)
            if name["kind"] == "corpus" and is_own(artifact):
                copies[name["group"]].append(artifact)
    surplus, spares, merged = [], [], set()
    for group, newest_first in copies.items():
        if good := next(filter(is_good, newest_first[:MOST_DOWNLOADS]), None):
            older = _spares_first(newest_first[newest_first.index(good) + 1 :])
            spares += older[:SPARE_COPIES]
            surplus += older[SPARE_COPIES:]
            merged |= {group} if merged_run and good.run == merged_run else set()
    surplus += [a for a in kinds["shard"] if a.run == merged_run and _group_of(a) in merged]

    kept = size_of(artifact for kind in kinds.values() for artifact in kind) - size_of(surplus)
    # What has another copy goes before what has none, and in each kind the oldest first.
    foreign = [artifact for artifact in kinds["corpus"] if not is_own(artifact)]
    for tier in (kinds["leg"], foreign, spares, kinds["report"]):
        for artifact in sorted(tier, key=by_age):
            is_in_use = tier is not spares and now - artifact.created < _IN_USE
            if bound_bytes is not None and kept > bound_bytes and not is_in_use:
                surplus.append(artifact)
                kept -= artifact.size_in_bytes
    return Cleanup(sorted(surplus, key=lambda artifact: -artifact.size_in_bytes), kept)


def _spares_first(newest_first: Sequence[Artifact]) -> list[Artifact]:
    """The largest is a spare, in case that a later night started cold without knowing it."""
    largest = max(newest_first, key=lambda artifact: artifact.size_in_bytes, default=None)
    return sorted(newest_first, key=lambda artifact: artifact is not largest)


def _group_of(shard: Artifact) -> str:
    return shard.name.split("@")[1]


def size_of(artifacts: Iterable[Artifact]) -> int:
    return sum(artifact.size_in_bytes for artifact in artifacts)


def _is_good_copy(artifacts: Artifacts, disclosure: Disclosure, copy: Artifact) -> bool:
    """It downloads, and unpacks whole. One that is sealed is held to its zip's checksum."""
    with temporary.folder() as scratch:
        try:
            inner = artifacts.download_bundle(copy, Path(scratch), CORPUS_LIMITS.total_mb)
            if disclosure.can_open(inner):
                with disclosure.unpacking(inner, Path(scratch)) as clear:
                    bundle.verify(clear)
        except Unreachable:
            raise
        except ToolError:
            return False
    return True


def expiring_groups(
    artifacts: Artifacts, jobs: Iterable[Job], ran: Collection[str], now: datetime
) -> Iterator[str]:
    """Those whose corpus must be saved again tonight. `ran` has the legs that were ever fuzzed."""

    @cache
    def newest(group: str) -> Artifact | None:
        return next(artifacts.of_default_branch(CORPUS_ARTIFACT.format(group=group)), None)

    def is_due(job: Job) -> bool:
        if not (copy := newest(job.group)):
            # A target that has changed its group has its corpus in copies that nothing renews.
            moved = (leg.target_name for leg in job.legs if leg.name in ran)
            return any(newest(home) for target in moved for home in possible_groups(target))
        if not (copy.created_at and copy.expires_at):
            return False
        # Half of a short life, or a copy would be due as soon as it is saved.
        return copy.expires_at - now <= min(WEEK, (copy.expires_at - copy.created_at) / 2)

    yield from dict.fromkeys(job.group for job in jobs if is_due(job))
