"""The latest nights of a target. They travel in bundles, which name each file by its content."""

from pathlib import Path

from fuzzgate.model.night import Night
from fuzzgate.store.bundle import Section
from fuzzgate.store.cached import read_cached
from fuzzgate.store.corpus import files_in, input_name
from fuzzgate.system.files import write_atomic

_LARGEST_BYTES = 1024 * 1024


def swap_night(state: Path, target: str, tonight: Night) -> Night | None:
    """Keep `tonight`, and give the same leg's night before, with its shards joined."""
    shards = [n for n in keep_latest(state, target, beside=tonight.run) if n.leg == tonight.leg]
    content = tonight.model_dump_json().encode()
    write_atomic(state / Section.NIGHTS / target / input_name(content), content, staging=state)
    if not shards:
        return None
    best = max(shards, key=lambda night: night.coverage or 0)
    joined = {
        "corpus": max(night.corpus for night in shards),
        "per_second": sum(night.per_second for night in shards) / len(shards),
        "findings": sorted({finding for night in shards for finding in night.findings}),
    }
    return best.model_copy(update=joined)


def last_commit(state: Path, target: str) -> str:
    """Of the target's latest run; empty if that is not known."""
    nights = _read(state / Section.NIGHTS / target).values()
    return max(nights, key=lambda night: night.started).commit if nights else ""


def keep_latest(state: Path, target: str, beside: str = "") -> list[Night]:
    """Forget all but each leg's latest run, and give that. The run `beside` is left alone."""
    found = _read(state / Section.NIGHTS / target)
    nights = {file: night for file, night in found.items() if night.run != beside}
    latest = {n.leg: n.run for n in sorted(nights.values(), key=lambda night: night.started)}
    for file in [file for file, night in nights.items() if night.run != latest[night.leg]]:
        file.unlink(missing_ok=True)
        del nights[file]
    return list(nights.values())


def _read(folder: Path) -> dict[Path, Night]:
    """A comparison is not worth a failed night: what cannot be read is passed over."""
    nights = {file: read_cached(Night, file, _LARGEST_BYTES) for file in files_in(folder)}
    return {file: night for file, night in nights.items() if night}
