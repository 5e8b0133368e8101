"""A floor under green: fuzzing that ran none of the repository's own code proves nothing."""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from fuzzgate.engines import starters
from fuzzgate.engines.abilities import Reach, TellsReach
from fuzzgate.engines.builds import engine_of, harness_of
from fuzzgate.engines.coverage import MeasuresCoverage
from fuzzgate.engines.measured_reach import MeasuredReach
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError
from fuzzgate.store.corpus import WorkingCorpus

_FIRST_TRY = 8
_FEW_EDGES = 20
"""Below this, a second build is worth its time, for a program that cannot tell what it ran."""
_HOLDS_NO_PRODUCT = re.compile(r"fuzz(?!y)|harness|(?<![a-z])(unit)?test", re.IGNORECASE)


def require_own_code_ran(builder: Builder, seeds: Sequence[Path], edges: int | None) -> None:
    """After fuzzing that met no failure: an input that fails is in no corpus, whatever it ran."""
    harness, engine, complaint = harness_of(builder), engine_of(builder.leg), ""
    # A program that cannot tell gets the benefit of the doubt.
    with suppress(ToolError):
        if isinstance(harness, TellsReach):
            complaint = _complaint(builder, harness.reach(), seeds)
        elif isinstance(engine, MeasuresCoverage) and builder.recipe and (edges or 0) < _FEW_EDGES:
            meter = engine.meter(builder, builder.leg.target)
            complaint = _complaint(builder, MeasuredReach(meter, seeds), seeds)
    if complaint:
        raise ToolError(complaint)


@contextmanager
def looking_early(
    builder: Builder, seeds: Sequence[Path], after: float, is_wanted: Callable[[], bool]
) -> Iterator[Future[bool]]:
    """Beside the fuzzer, `after` seconds in. True saves the wait for `require_own_code_ran`."""
    harness, has_ended = harness_of(builder), threading.Event()

    def has_met_floor() -> bool:
        if isinstance(harness, TellsReach) and not has_ended.wait(after) and is_wanted():
            # The fuzzer may remove a file from the corpus meanwhile.
            with suppress(ToolError, OSError):
                return not _complaint(builder, harness.reach(), seeds)
        return False

    with ThreadPoolExecutor(1) as beside:
        try:
            yield beside.submit(has_met_floor)
        finally:
            has_ended.set()


def _complaint(builder: Builder, reach: Reach, seeds: Sequence[Path]) -> str:
    if (harness := reach.harness_file()) is None:
        return ""
    starter = starters().get(builder.leg.target.engine)
    if starter and starter.is_untouched((builder.root / harness).read_text(errors="replace")):
        return (
            f"{harness} is still the starter that `init` wrote, and fuzzes none of your code. "
            "Make it call a function that reads untrusted input."
        )
    is_outside, is_product = _tests_of_place(harness)
    tracked = set(builder.checkout.sources.files)
    linked = next((file for file in reach.linked() if is_outside(file) and file in tracked), None)
    if linked is None or _has_run(builder, reach, seeds, is_product):
        return ""
    return (
        f"none of the repository's code ran: {harness} links or imports {linked}, but no input "
        "got past the harness. Add a seed that it accepts, and check that it finds its data "
        "files and calls that code."
    )


def _tests_of_place(harness: str) -> tuple[Callable[[str], bool], Callable[[str], bool]]:
    """Whether a file is outside the harness's folder, and whether it counts if it runs.

    A harness may lie among the code that it tests. Its neighbours then count too.
    """
    folder = PurePosixPath(harness).parent

    def is_outside(file: str) -> bool:
        path = PurePosixPath(file)
        return not path.is_relative_to(folder) if folder.parts else path.parent != folder

    if _HOLDS_NO_PRODUCT.search(folder.name):
        return is_outside, is_outside
    return is_outside, lambda file: file != harness


def _has_run(
    builder: Builder, reach: Reach, seeds: Sequence[Path], counts: Callable[[str], bool]
) -> bool:
    corpus = WorkingCorpus(builder.checkout, builder.leg.target_name).files()
    # The latest additions went deepest.
    inputs = [*seeds, *sorted(corpus, key=_written)]
    half = _FIRST_TRY // 2
    if inputs and any(map(counts, reach.executed([*inputs[:half], *inputs[half:][-half:]]))):
        return True
    # An engine does not save the inputs that it starts from when it has no seeds.
    with builder.as_files([*(bytes([byte]) for byte in range(256)), b""]) as starts:
        return any(map(counts, reach.executed([*inputs, *starts])))


def _written(file: Path) -> float:
    """Another leg of the target may be pruning the corpus."""
    with suppress(FileNotFoundError):
        return file.stat().st_mtime
    return 0
