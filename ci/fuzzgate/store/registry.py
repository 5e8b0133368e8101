"""The registry: one record for each bug, and the files that move as it opens and is fixed.

Changes are worked out as data first, so that the bot can commit what a person would write.
"""

import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from pathlib import Path, PurePosixPath

from ruamel.yaml import YAML

from fuzzgate.model.record import MAX_ROUTES, Moment, Record, Reproducer
from fuzzgate.model.report import Finding, Occurrence, SavedWitness
from fuzzgate.store.document import Document, encoding_of, read_limited
from fuzzgate.system.checkout import QUARANTINE, REGISTRY
from fuzzgate.system.files import sha256, write_atomic

Changes = dict[str, bytes | None]
"""New contents by path from the repository's root; None removes the file."""


def record_path(finding_id: str) -> str:
    return f"{REGISTRY}/{finding_id}.yml"


def load_registry(root: Path) -> dict[str, Record]:
    names = (f"{REGISTRY}/{file.name}" for file in sorted((root / REGISTRY).glob("*.yml")))
    records = (parse_record(read_limited(root / name, name), name) for name in names)
    return {record.id: record for record in records}


# The work tree and the bot's branch hold mostly the same texts, and each takes milliseconds.
@lru_cache(maxsize=10_000)
def parse_record(content: bytes, name: str) -> Record:
    document = Document.parse(content, name)
    keys = document.mapping((), document.data)
    record = document.validate(Record, {k: v for k, v in keys.items() if v is not None})
    if PurePosixPath(name).stem != record.id:
        raise document.error(("id",), f"differs from the file's name. Name it {record.id}.yml.")
    return record


def record_text(record: Record, previous: bytes | None = None) -> bytes:
    """With the record's `previous` text, the comments in it are kept."""
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    fields = _fields(record)
    if previous:
        old = _fields(parse_record(previous, record_path(record.id)))
        kept = yaml.load(re.sub(r"\r\n?", "\n", previous.decode(encoding_of(previous))))
        for key in old.keys() - fields.keys():
            kept.pop(key, None)
        # An unquoted id can read as a number, and would be written back as one.
        kept.update({k: v for k, v in fields.items() if k == "id" or old.get(k) != v})
        fields = kept
    output = io.BytesIO()
    yaml.dump(fields, output)
    return output.getvalue()


def _fields(record: Record) -> dict[str, object]:
    fields = record.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    return {"version": record.version, **fields}


def opened(
    finding: Finding, existing: Record | None, now: Moment, evidence: Callable[[str], bytes]
) -> tuple[Record, Changes]:
    """The open record of a finding, and the reproducers to add for legs and routes that it lacks.

    `evidence` reads a file of the finding's report.
    """
    still_open = existing if existing and existing.status == "open" else None
    reproducers = list(still_open.reproducers) if still_open else []
    changes: Changes = {}
    for seen in finding.occurrences:
        for witness in seen.witnesses:
            if witness.input is None or not _is_wanted(witness, seen, reproducers):
                continue
            path = _quarantine_path(finding.id, seen, witness, reproducers)
            changes[path] = content = evidence(witness.input)
            reproducers.append(
                Reproducer(
                    target=seen.target,
                    sanitizer=seen.sanitizer,
                    path=path,
                    sha256=sha256(content),
                    route=witness.route,
                    rate=witness.rate,
                    harness=seen.harness,
                    decoded=witness.decoded,
                    alone=seen.reproduces or witness is not seen,
                )
            )
    seeds = {seed for seen in finding.occurrences for seed in seen.seeds}
    if existing:
        # A fixed finding's reproducers are seeds by now, and fail again.
        seeds |= {*existing.seeds, *([] if still_open else (r.path for r in existing.reproducers))}
    record = Record(
        id=finding.id,
        status="open",
        title=finding.title,
        kind=finding.kind,
        impact=finding.impact,
        targets=sorted({*finding.targets, *(existing.targets if existing else [])}),
        found=existing.found if existing else now,
        fixed=existing.fixed if existing else None,
        issue=existing.issue if existing else None,
        reason=still_open.reason if still_open else None,
        until=still_open.until if still_open else None,
        reproducers=reproducers,
        seeds=sorted(seeds),
        location=existing.location if existing else finding.location,
        signature=existing.signature if existing else finding.signature,
    )
    return record, changes


def _is_wanted(witness: SavedWitness, seen: Occurrence, kept: list[Reproducer]) -> bool:
    routes = [r.route for r in kept if (r.target, r.sanitizer) == (seen.target, seen.sanitizer)]
    is_verified = seen.reproduces or witness is not seen
    is_another = (
        witness.route and is_verified and not witness.recorded and witness.route not in routes
    )
    return not routes or bool(is_another and len(routes) < MAX_ROUTES)


def _quarantine_path(
    finding_id: str, seen: Occurrence, witness: SavedWitness, kept: list[Reproducer]
) -> str:
    """The plainest name that is free."""
    plain = f"{QUARANTINE}/{seen.target}/{finding_id}"
    if (seen.target, seen.sanitizer) in {(r.target, r.sanitizer) for r in kept}:
        return f"{plain}-{seen.sanitizer}-{witness.route}"
    return f"{plain}-{seen.sanitizer}" if any(r.target == seen.target for r in kept) else plain


def fixed(
    record: Record,
    now: Moment,
    read: Callable[[str], bytes],
    corpora: Mapping[str, tuple[str, Iterable[str]]],
) -> tuple[Record, Changes]:
    """The fixed record, and the moves that make its reproducers permanent seeds.

    `read` reads a file of the repository. `corpora` gives each target's corpus folder and the
    names in it; a reproducer of any other target stays where it is.
    """
    changes: Changes = {}
    reproducers = []
    for reproducer in record.reproducers:
        if reproducer.target in corpora and reproducer.path.startswith(f"{QUARANTINE}/"):
            folder, names = corpora[reproducer.target]
            content = read(reproducer.path)
            path = _seed_path(record, folder, list(names), changes, content)
            changes |= {path: content, reproducer.path: None}
            reproducer = reproducer.model_copy(update={"path": path})
        reproducers.append(reproducer)
    update = {"status": "fixed", "fixed": now, "reproducers": reproducers, "seeds": []}
    return record.model_copy(update=update | {"reason": None, "until": None}), changes


def _seed_path(
    record: Record, folder: str, names: list[str], changes: Changes, content: bytes
) -> str:
    """A readable name with the corpus's usual suffix, which replaces no other seed."""
    words = "-".join(re.findall(r"[a-z0-9_]+", record.title.lower()))[:60].strip("-")
    stem = "-".join(filter(None, [record.kind, words.removeprefix(f"{record.kind}-"), record.id]))
    suffixes = Counter(PurePosixPath(name).suffix for name in names if not name.startswith("."))
    suffix = suffixes.most_common(1)[0][0] if suffixes else ""
    name, number = f"{stem}{suffix}", 1
    while name in names or changes.get(f"{folder}/{name}", content) != content:
        number += 1
        name = f"{stem}-{number}{suffix}"
    return f"{folder}/{name}"


def save(root: Path, record: Record, changes: Changes) -> None:
    """New files, then the record, then removals: a kill between any two loses nothing."""
    for path, content in changes.items():
        if content is not None:
            write_atomic(root / path, content)
    file = root / record_path(record.id)
    write_atomic(file, record_text(record, file.read_bytes() if file.exists() else None))
    for path, content in changes.items():
        if content is None:
            (root / path).unlink(missing_ok=True)
