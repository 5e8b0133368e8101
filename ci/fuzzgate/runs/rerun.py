"""Repeats a fuzzing job with its seed and corpus, for a failure that no single input shows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fuzzgate.engines.protocol import Harness
from fuzzgate.engines.values import FailingInput, FuzzJob
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.failure import Failure
from fuzzgate.system.files import link_numbered
from fuzzgate.triage.case import Rerun


class _Recurred(Exception):
    pass


@dataclass
class _Lookout:
    wanted: Callable[[Failure], bool]

    def progress(self, executions: int, coverage: int | None) -> None:
        pass

    def failure(self, failing: FailingInput) -> None:
        if self.wanted(failing.failure):
            raise _Recurred


def rerun_of(
    builder: Builder, job: FuzzJob, corpus_names: Sequence[str], seeds: Sequence[Path], took: float
) -> Rerun:
    def shows(harness: Harness, wanted: Callable[[Failure], bool]) -> bool:
        with builder.scratch() as scratch:
            again = replace(job, corpus=scratch / "corpus", seeds=scratch / "seeds")
            link_numbered(filter(Path.exists, map(job.corpus.joinpath, corpus_names)), again.corpus)
            link_numbered(seeds, again.seeds)
            left = float(job.seconds)
            try:
                # Another bug may end a job early, which shows nothing about this one.
                while left > 0:
                    left -= harness.fuzz(again, _Lookout(wanted)).seconds
                    again = replace(again, seed=again.seed + 1, seconds=max(1, round(left)))
            except _Recurred:
                return True
        return False

    return Rerun(max(job.seconds, took), shows)
