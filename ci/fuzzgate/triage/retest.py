"""Replays the reproducers of open findings, which are expected to fail."""

from collections.abc import Iterator

from fuzzgate.engines.abilities import (
    SharesSourceFile,
)
from fuzzgate.engines.protocol import Harness
from fuzzgate.model.failure import Failure, Impact, Kind
from fuzzgate.model.record import Record, Reproducer
from fuzzgate.model.report import Retest, RetestResult
from fuzzgate.system.checkout import Checkout
from fuzzgate.system.files import sha256
from fuzzgate.triage import margins
from fuzzgate.triage.case import REGISTRY, Sighting
from fuzzgate.triage.desk import Desk, diagnose


def reproducers_for(desk: Desk, status: str) -> Iterator[tuple[Record, Reproducer]]:
    """A reproducer whose sanitizer has left the catalog is replayed on every leg of its target."""
    leg = desk.builder.leg
    sanitizers = leg.target.sanitizers or [leg.sanitizer]
    for record in desk.identities.records.values():
        for reproducer in record.reproducers if record.status == status else []:
            is_ours = (
                reproducer.sanitizer == leg.sanitizer or reproducer.sanitizer not in sanitizers
            )
            if reproducer.target == leg.target_name and is_ours:
                yield record, reproducer


def retest(desk: Desk, record: Record, reproducer: Reproducer, *, hangs: bool) -> Retest:
    result, reason = _retest(desk, record, reproducer, hangs)
    return Retest(
        id=record.id, title=record.title, since=record.found.day, result=result, reason=reason
    )


def _retest(
    desk: Desk, record: Record, reproducer: Reproducer, hangs: bool
) -> tuple[RetestResult, str]:
    file = desk.builder.root / reproducer.path
    if not file.is_file():
        return RetestResult.NOT_RUN, f"its reproducer {reproducer.path} is missing"
    if record.kind is Kind.HANG and not hangs:
        return RetestResult.NOT_RUN, "only the nightly replays open hangs"
    data = file.read_bytes()
    outcome = desk.replay(data, margins.timeout_to_pass(record.signature, desk.target))
    if outcome.failure:
        same = desk.identities.recognize(record, diagnose(desk.builder, outcome.failure, data))
        desk.admit(data, outcome, Sighting(file.name, REGISTRY))
        return (
            (RetestResult.FAILS, "")
            if same
            else (RetestResult.NOT_RUN, "another bug stops it first")
        )
    if margins.is_too_close(record.signature, outcome, desk.target):
        return RetestResult.FAILS, f"it uses {outcome.peak_mb} MB, over half of the limit"
    if not reproducer.alone:
        return RetestResult.NOT_RUN, "no single input shows this bug"
    if desk.harness.facts.lacks_sanitizer and (
        record.impact is Impact.MEMORY_SAFETY or record.kind in (Kind.LEAK, Kind.OOM)
    ):
        return RetestResult.NOT_RUN, "this toolchain has no sanitizer to show it"
    if reproducer.decoded and desk.decode(data) != reproducer.decoded:
        return RetestResult.UNPROVEN, "the bytes now decode to another value"
    source = reproducer.harness.rpartition("@")[0]
    if source and _digest(desk.builder.checkout, desk.harness, source) != reproducer.harness:
        return RetestResult.UNPROVEN, f"the harness {source} has changed"
    return RetestResult.PASSES, ""


def harness_digest(checkout: Checkout, harness: Harness, failure: Failure) -> str:
    """`FILE@HASH`. Unless the engine knows better, the harness is the outermost own file."""
    files = (
        [str(harness.facts.source)]
        if harness.facts.source
        else [f.file for f in reversed(failure.frames)]
    )
    for source in map(checkout.sources.find, files):
        if source and source.path:
            return _digest(checkout, harness, source.path)
    return ""


def _digest(checkout: Checkout, harness: Harness, path: str) -> str:
    source = checkout.sources.find(path)
    text = "\n".join(source.lines) if source else ""
    words = (harness.own_code(text) if isinstance(harness, SharesSourceFile) else text).split()
    return f"{path}@{sha256(' '.join(words).encode())[:16]}"
