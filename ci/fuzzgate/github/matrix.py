"""The job matrices, and the outputs that hand them to the next jobs."""

import hashlib
import os
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from fuzzgate.engines import engine_named
from fuzzgate.model.catalog import Leg, Quarantine

MAX_JOBS = 256
"""GitHub's limit for one matrix."""
MAX_STEP_MINUTES = 315
"""Leaves a job of six hours the time to install toolchains, and to upload its evidence."""

SHARED_BUILDS = "shared+builds"
"""The group of every target that shares a build. No edit of a build can move its corpus."""

MOST_NIGHTLY_SECONDS = 4 * 3600
"""Fuzzing in one shared job, were its legs to run one after another."""

_MOST_GATE_SECONDS = 15 * 60
_BUILD_MINUTES = 60
_BUILD_KEYS = {
    *("engine", "setup", "dir", "env", "build", "oss_fuzz", "cmake", "meson", "make"),
    *("package", "fuzz_dir", "features", "install", "python"),
}

Matrix = dict[str, list[dict[str, object]]]


@dataclass(frozen=True)
class Job:
    name: str
    legs: Sequence[Leg]
    group: str
    """Names the cache entry and the artifact that hold its targets' working corpus."""
    shard: int = 1
    shares: Mapping[str, int] = field(default_factory=dict)
    """Under a budget, each leg's seconds."""


def shared_group(target_name: str) -> str:
    """By hash, so that no target's corpus moves when another target comes or goes."""
    return f"shared+{hashlib.sha256(target_name.encode()).digest()[0] % MAX_JOBS}"


def possible_groups(target_name: str) -> tuple[str, ...]:
    """Wherever an earlier catalog or workflow may have put the target's corpus."""
    return target_name, shared_group(target_name), SHARED_BUILDS


def gate_jobs(legs: Sequence[Leg], *, shared: bool) -> list[Job]:
    if not shared:
        return [Job(leg.name, [leg], leg.target_name) for leg in legs]
    groups = defaultdict(list)
    for leg in legs:
        groups[shared_group(leg.target_name)].append(leg)
    return [Job(group, members, group) for group, members in groups.items()]


def nightly_jobs(jobs: Sequence[Job]) -> list[Job]:
    """Each job once for each shard. Past the limit, those with the most shards give some up."""
    wanted = [max(1 if _quarantine(leg) else leg.target.shards for leg in job.legs) for job in jobs]
    fits = (n for n in range(max(wanted), 0, -1) if sum(min(w, n) for w in wanted) <= MAX_JOBS)
    most = next(fits)
    return [
        replace(job, shard=shard)
        for job, shards in zip(jobs, wanted, strict=True)
        for shard in range(1, min(shards, most) + 1)
    ]


def jobs_of(legs: Sequence[Leg], *, in_catalog: int, nightly: bool) -> list[Job]:
    jobs = gate_jobs(legs, shared=in_catalog > MAX_JOBS)
    return nightly_jobs(jobs) if nightly else jobs


def nightly_seconds(leg: Leg) -> int:
    return leg.target.smoke_seconds if _quarantine(leg) else leg.target.deep_seconds


def sharing_builds(
    jobs: Sequence[Job],
    catalog: Sequence[Leg],
    *,
    nightly: bool,
    at_night: Callable[[Leg], int] = nightly_seconds,
) -> list[Job]:
    """Join the jobs that have one build. Each leg runs as often as before, as `report` expects."""
    if len(catalog) > MAX_JOBS:
        return list(jobs)
    builds = {leg.name: _build_of(leg) for leg in catalog}
    # Of the whole catalog, so that a corpus is in the same group whichever legs run.
    users = Counter(builds.values())
    sharers = {leg.target_name for leg in catalog if users[builds[leg.name]] > 1}
    together = defaultdict(list)
    for job in jobs:
        (leg,) = job.legs
        together[builds[leg.name], job.shard].append(leg)
    most = MOST_NIGHTLY_SECONDS if nightly else _MOST_GATE_SECONDS

    def seconds(leg: Leg) -> int:
        return at_night(leg) if nightly else leg.target.smoke_seconds

    return [
        Job(
            f"{first.name}+{len(others)}" if others else first.name,
            [first, *others],
            SHARED_BUILDS if first.target_name in sharers else first.target_name,
            shard,
        )
        for (_, shard), legs in together.items()
        for first, *others in _batches(legs, seconds, most)
    ]


def _build_of(leg: Leg) -> str:
    settings = engine_named(leg.target.engine).build_settings(leg, leg.target)
    return repr((settings.identity_of(leg), leg.target.setup))


def _batches(legs: Sequence[Leg], seconds: Callable[[Leg], int], most: int) -> Iterator[list[Leg]]:
    batch: list[Leg] = []
    for leg in legs:
        if batch and sum(map(seconds, [*batch, leg])) > most:
            yield batch
            batch = []
        batch.append(leg)
    yield batch


def matrix_of(jobs: Sequence[Job], *, nightly: bool) -> Matrix:
    seeds = random.sample(range(1, 2**31), len(jobs))
    return {
        "include": [
            _entry(job) | (_shard(job, seed) if nightly else _gate_limit(job))
            for job, seed in zip(jobs, seeds, strict=True)
        ]
    }


def corpus_matrix(jobs: Sequence[Job], fuzzed: Sequence[Job]) -> Matrix:
    """One job for each group. It saves the corpus of every leg, and prunes for those `fuzzed`."""
    groups: dict[str, dict[str, Leg]] = defaultdict(dict)
    for job in jobs:
        groups[job.group] |= {leg.name: leg for leg in job.legs}
    merged = (Job(group, [*legs.values()], group) for group, legs in groups.items())
    ran = {leg.name for job in fuzzed for leg in job.legs}
    return {
        "include": [
            _placement(job) | {"fuzzed": " ".join(leg.name for leg in job.legs if leg.name in ran)}
            for job in merged
        ]
    }


def _entry(job: Job) -> dict[str, object]:
    """`target`, `leg` and their like describe the first leg of a shared job."""
    leg = job.legs[0]
    entry: dict[str, object] = {
        "target": leg.target_name,
        "leg": leg.name,
        "engine": leg.target.engine,
        "sanitizer": leg.sanitizer,
        "quarantined": False,
    }
    if quarantine := _quarantine(leg):
        entry |= {"quarantined": True, "reason": quarantine.reason, "exit": quarantine.exit}
    return entry | _placement(job)


def _placement(job: Job) -> dict[str, object]:
    # The same for any of a build's legs, since a change may leave some of them out.
    recipes = {leg.sanitizer + leg.target.model_dump_json(include=_BUILD_KEYS) for leg in job.legs}
    recipe = hashlib.sha256("".join(sorted(recipes)).encode()).hexdigest()[:8]
    return {
        "job": job.name,
        "legs": " ".join(leg.name for leg in job.legs),
        "group": job.group,
        # A new entry each week: one for each commit would push the corpus out of the cache.
        "build": f"{recipe}-{datetime.now(UTC):%G-%V}",
    }


def _shard(job: Job, seed: int) -> dict[str, object]:
    shares = " ".join(f"{leg}={seconds}" for leg, seconds in job.shares.items())
    return {"shard": job.shard, "seed": seed, "shares": shares}


def _gate_limit(job: Job) -> dict[str, object]:
    targets = [leg.target for leg in job.legs]
    seconds = sum(3 * t.smoke_seconds + 3 * t.timeout + t.triage_seconds for t in targets)
    return {"minutes": min(MAX_STEP_MINUTES, 2 * _BUILD_MINUTES + seconds // 60)}


def _quarantine(leg: Leg) -> Quarantine | None:
    return leg.target.quarantine_on(datetime.now(UTC).date())


def set_outputs(outputs: Mapping[str, str]) -> None:
    """For values of one line, such as JSON."""
    if file := os.environ.get("GITHUB_OUTPUT"):
        with Path(file).open("a", encoding="utf-8") as lines:
            lines.writelines(f"{name}={value}\n" for name, value in outputs.items())
