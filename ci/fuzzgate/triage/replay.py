"""Steps 1 and 2: run an input on a built leg, and read its failure against the source."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from fuzzgate import crashes
from fuzzgate.engines.abilities import (
    DecodesInputs,
    EncodesSeeds,
    Parts,
    ReplaysInForks,
    SplitsInputs,
)
from fuzzgate.engines.builds import harness_of
from fuzzgate.engines.protocol import Harness
from fuzzgate.engines.values import Outcome
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.catalog import Target
from fuzzgate.model.failure import Diagnosis, Failure, Kind
from fuzzgate.system.files import sha256
from fuzzgate.triage.values import Provenance, Witness

PROBE_SECONDS = 1
"""Long enough to see which loop an input is stuck in; a verdict takes the whole limit."""

_STACK_ATTEMPTS = 3


class Replayer:
    """For today's code and the base's alike. The first replay builds the leg."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder

    @property
    def target(self) -> Target:
        return self.builder.leg.target

    def harness(self) -> Harness:
        return harness_of(self.builder)

    def replay(self, data: bytes, timeout: float | None = None) -> Outcome:
        """Alone, in a clean process."""
        (outcome,) = self.replay_each([data], timeout)
        return outcome

    def replay_each(
        self, inputs: Sequence[bytes], timeout: float | None, *, in_forks: bool = False
    ) -> Generator[Outcome]:
        with self.builder.as_files(inputs) as files:
            yield from self.replay_files(files, timeout, in_forks=in_forks)

    def replay_files(
        self, files: Sequence[Path], timeout: float | None = None, *, in_forks: bool = False
    ) -> Iterator[Outcome]:
        """Many to a process, and only as far as the caller reads."""
        timeout, harness = timeout or self.target.timeout, self.harness()
        if in_forks and isinstance(harness, ReplaysInForks):
            outcomes = harness.replay_in_forks(files, timeout)
        else:
            outcomes = harness.replay(files, timeout)
        for outcome in outcomes:
            yield self._with_stack(outcome, min(timeout, PROBE_SECONDS))

    def diagnose(self, data: bytes, failure: Failure) -> Diagnosis:
        checkout, scope = self.builder.checkout, self.builder.leg.target_name
        checkout.require_base_code(frame.file for frame in failure.frames if frame.file)
        return crashes.diagnose(failure, checkout.sources, scope=scope, input_digest=sha256(data))

    def witness(self, data: bytes, outcome: Outcome, provenance: Provenance) -> Witness:
        assert outcome.failure
        return Witness(
            data=data,
            failure=outcome.failure,
            diagnosis=self.diagnose(data, outcome.failure),
            log=outcome.log,
            provenance=replace(provenance, details={**provenance.details, **outcome.provenance}),
            peak_mb=outcome.peak_mb,
            reproduces=not outcome.failure.unsteady,
        )

    def as_seed(self, data: bytes) -> bytes:
        harness = self.harness()
        return harness.as_seed(data) if isinstance(harness, EncodesSeeds) else data

    def decode(self, data: bytes) -> str:
        if not isinstance(harness := self.harness(), DecodesInputs):
            return ""
        with self.builder.as_files([data]) as (file,):
            return harness.decode(file)

    def parts(self, data: bytes) -> Parts:
        harness = self.harness()
        return harness.parts(data) if isinstance(harness, SplitsInputs) else Parts([data])

    def _with_stack(self, outcome: Outcome, timeout: float) -> Outcome:
        """A hang that is stopped inside a sanitizer's unwinder prints no stack, so look again."""
        hang = outcome.failure
        if (
            not hang
            or hang.kind is not Kind.HANG
            or hang.frames
            or "<empty stack>" not in outcome.log
        ):
            return outcome
        for _ in range(_STACK_ATTEMPTS):
            again = next(self.harness().replay([outcome.input], timeout))
            if again.failure and again.failure.kind is Kind.HANG and again.failure.frames:
                named = replace(again.failure, message=hang.message)
                return replace(outcome, failure=named, log=outcome.log + again.log)
        return outcome
