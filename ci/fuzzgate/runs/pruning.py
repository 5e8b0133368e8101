"""Keeps a target's working corpus small.

Nothing is replaced: files that every leg can do without are deleted one by one, so after a kill
at any point the corpus still has all its coverage.
"""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from fuzzgate.engines.abilities import Prunes
from fuzzgate.engines.batches import LARGEST_BATCH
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
    harnesses = [harness for harness in map(harness_of, builders) if isinstance(harness, Prunes)]
    if len(harnesses) < len(builders):
        return Pruned(len(files), len(files), possible=False)
    with builders[0].scratch() as scratch:
        needed: dict[str, Path] = {}
        for number, harness in enumerate(harnesses):
            needed |= _covering(harness, corpus, scratch / str(number))
        names = dict(_named(files))
        # An engine may cut an input to its length limit, and so keep bytes that are new.
        for name in needed.keys() - names.values():
            corpus.add(needed[name].read_bytes())
    spare = [file for file, name in names.items() if name not in needed]
    with ThreadPoolExecutor(run.cores) as pool:
        failing: set[Path] = set()
        for builder in builders:
            failing.update(*pool.map(partial(_failing, builder), _batches(spare)))
        list(pool.map(_delete, _batches([file for file in spare if file not in failing])))
    return Pruned(len(files), len(corpus.files()), len(failing))


def _covering(harness: Prunes, corpus: WorkingCorpus, kept: Path) -> dict[str, Path]:
    kept.mkdir()
    harness.prune(corpus.folder, kept)
    if covering := {name: file for file, name in _named(files_in(kept))}:
        return covering
    raise ToolError("the engine kept no input at all")


def _named(files: Iterable[Path]) -> Iterator[tuple[Path, str]]:
    """By content. A running fuzzer may have replaced some with smaller ones."""
    for file in files:
        stop.checkpoint()
        with suppress(FileNotFoundError):
            yield file, input_name(file.read_bytes())


def _batches(files: Sequence[Path]) -> Iterator[Sequence[Path]]:
    return (files[start : start + LARGEST_BATCH] for start in range(0, len(files), LARGEST_BATCH))


def _failing(builder: Builder, files: Sequence[Path]) -> list[Path]:
    """An engine's merge drops a failing input in silence."""
    outcomes = Replayer(builder).replay_files(files)
    return [file for file, outcome in zip(files, outcomes, strict=True) if outcome.failure]


def _delete(files: Iterable[Path]) -> None:
    for file in files:
        stop.checkpoint()
        file.unlink(missing_ok=True)
