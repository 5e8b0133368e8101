"""Repeats a fuzzing job or a batch of files, for a failure that no single input shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fuzzgate.engines.protocol import Harness
from fuzzgate.engines.values import FailingInput, FuzzJob, Outcome
from fuzzgate.engines.workspace import Builder
from fuzzgate.system.files import link_numbered
from fuzzgate.triage.replay import Replayer
from fuzzgate.triage.values import Rerun, Wanted


class _Found(Exception):
    pass


@dataclass
class _StopWhenFound:
    wanted: Wanted

    def progress(self, executions: int, coverage: int | None) -> None:
        pass

    def failure(self, failing: FailingInput) -> None:
        if self.wanted(failing.data, failing.failure):
            raise _Found


def fuzz_until(harness: Harness, job: FuzzJob, wanted: Wanted) -> bool:
    left = float(job.seconds)
    try:
        # Another bug may end a job early, which shows nothing about this one.
        while left > 0:
            left -= harness.fuzz(job, _StopWhenFound(wanted)).seconds
            job = replace(job, seed=job.seed + 1, seconds=max(1, round(left)))
    except _Found:
        return True
    return False


def rerun_of_job(
    builder: Builder, job: FuzzJob, corpus_names: Sequence[str], seeds: Sequence[Path]
) -> Rerun:
    """With the job's seed, and the corpus as it was at the job's start."""

    def shows(harness: Harness, wanted: Wanted) -> bool:
        with builder.scratch() as scratch:
            corpus = scratch / "corpus"
            again = replace(job, corpus=corpus, seeds=scratch / "seeds", quick_timeout=None)
            link_numbered(filter(Path.exists, map(job.corpus.joinpath, corpus_names)), again.corpus)
            link_numbered(seeds, again.seeds)
            return fuzz_until(harness, again, wanted)

    return Rerun(job.seconds, shows)


def rerun_of_files(batch: Sequence[Outcome], replayer: Replayer) -> Rerun:
    def shows(harness: Harness, wanted: Wanted) -> bool:
        outcomes = harness.replay([outcome.input for outcome in batch], replayer.target.timeout)
        return any(o.failure and wanted(o.input.read_bytes(), o.failure) for o in outcomes)

    return Rerun(sum(outcome.seconds for outcome in batch[:-1]), shows)
