"""Keeps a target's working corpus small.

Nothing is replaced: files that every leg can do without are deleted one by one, so after a kill
at any point the corpus still has all its coverage.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fuzzgate.engines.abilities import (
    Prunes,
)
from fuzzgate.engines.builds import builder_of, harness_of
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError
from fuzzgate.runs.context import Run
from fuzzgate.store.corpus import WorkingCorpus, files_in, input_name
from fuzzgate.system import stop
from fuzzgate.triage.replay import Replayer


@dataclass(frozen=True)
class Pruned:
    before: int
    after: int
    failing: int = 0
    """Kept, for the next run to report and set aside."""
    possible: bool = True
    """False if the engine cannot tell what an input covers."""


def prune(run: Run, target_name: str) -> Pruned:
    corpus = WorkingCorpus(run.checkout, target_name)
    # Listed first: an input that a running fuzzer adds later was never judged.
    files = [file for file in corpus.files() if file.is_file()]
    if not files:
        return Pruned(0, 0)
    builders = [
        builder_of(run.workspace, leg) for leg in run.catalog.legs if leg.target_name == target_name
    ]
    needed: set[str] = set()
    for builder in builders:
        if (covering := _covering(builder, corpus)) is None:
            return Pruned(len(files), len(files), possible=False)
        needed |= covering
    spare = [file for file in files if file.exists() and _name_of(file) not in needed]
    failing = {file for builder in builders for file in _failing(builder, spare)}
    for file in set(spare) - failing:
        stop.checkpoint()
        file.unlink(missing_ok=True)
    return Pruned(len(files), len(corpus.files()), len(failing))


def _covering(builder: Builder, corpus: WorkingCorpus) -> set[str] | None:
    if not isinstance(harness := harness_of(builder), Prunes):
        return None
    with builder.scratch() as kept:
        harness.prune(corpus.folder, kept)
        names = {_name_of(file): file for file in files_in(kept)}
        if not names:
            raise ToolError("the engine kept no input at all")
        # An engine may cut an input to its length limit, and so keep bytes that are new.
        for name in names.keys() - map(_name_of, files_in(corpus.folder)):
            corpus.add(names[name].read_bytes())
    return set(names)


def _failing(builder: Builder, files: Sequence[Path]) -> list[Path]:
    """An engine's merge drops a failing input in silence."""
    outcomes = Replayer(builder).replay_files(files) if files else ()
    return [file for file, outcome in zip(files, outcomes, strict=True) if outcome.failure]


def _name_of(file: Path) -> str:
    return input_name(file.read_bytes())
