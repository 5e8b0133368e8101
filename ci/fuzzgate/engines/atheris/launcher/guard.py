"""Catches a harness's exceptions: Atheris would hide their causes, and stop at the first."""

from __future__ import annotations

import faulthandler
import mmap
import os
import traceback
from collections.abc import Callable
from pathlib import Path

from . import stuck

_MOST_LEADS = 4096
_FRAMES_IN_KEY = 8
_CALLERS_IN_KEY = 3
_LONGEST_ENTRY = 4000


def around(test_one_input: Callable[[bytes], object]) -> Callable[[bytes], None]:
    failing_inputs = Path(os.environ["TMPDIR"], "failing")
    on_error = _Collector(failing_inputs).add if failing_inputs.is_dir() else _replaying()

    def guarded(data: bytes) -> None:
        try:
            test_one_input(data)
        except BaseException as error:
            on_error(data, error)

    return guarded


def _replaying() -> Callable[[bytes, BaseException], None]:
    # A copy, in case the target closes or redirects its own.
    output = os.fdopen(os.dup(2), "wb", buffering=0)
    # Not while fuzzing, where it would keep libFuzzer from saving the input.
    faulthandler.enable(output, all_threads=False)
    stuck.report_on_signal(output)

    def report_and_exit(_: bytes, error: BaseException) -> None:
        output.write(_report(error))
        os._exit(77)

    return report_and_exit


class _Collector:
    """Saves the first input of each kind of exception, and counts the others."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._numbers: dict[object, int] = {}
        # In a file, because libFuzzer ends the process without a word to Python.
        with (folder / "counts").open("w+b") as file:
            file.truncate(8 * _MOST_LEADS)
            self._counts = memoryview(mmap.mmap(file.fileno(), 0)).cast("Q")

    def add(self, data: bytes, error: BaseException) -> None:
        key = _key(error)
        if key not in self._numbers:
            if len(self._numbers) == _MOST_LEADS:
                raise error
            number = self._numbers[key] = len(self._numbers)
            (self._folder / f"{number}.log").write_bytes(_report(error))
            (self._folder / "next").write_bytes(data)
            (self._folder / "next").rename(self._folder / f"{number}.input")
        self._counts[self._numbers[key]] += 1


def _key(error: BaseException, depth: int = 0) -> object:
    """Finer than a signature, and far cheaper."""
    places = []
    entry = error.__traceback__
    while entry:
        code = entry.tb_frame.f_code
        places.append((code.co_filename, id(code), entry.tb_lasti))
        entry = entry.tb_next
    members = getattr(error, "exceptions", None)
    inner = (
        members[0]
        if isinstance(members, tuple) and members
        else error.__cause__ or error.__context__
    )
    cause = _key(inner, depth + 1) if isinstance(inner, BaseException) and depth < 8 else None
    return type(error), _telling(places), cause


def _telling(places: list[tuple[str, int, int]]) -> object:
    """The innermost places, and those of each folder above: a library may be of any depth."""
    kept = places[-_FRAMES_IN_KEY:]
    counts: dict[str, int] = {}
    for number, place in enumerate(reversed(places)):
        folder = place[0].rpartition("/")[0]
        counts[folder] = counts.get(folder, 0) + 1
        if number >= _FRAMES_IN_KEY and counts[folder] <= _CALLERS_IN_KEY:
            kept.append(place)
    return frozenset(kept)


def _report(error: BaseException) -> bytes:
    below_guard = error.__traceback__ and error.__traceback__.tb_next
    # `raise ... from None` hides the cause that tells two bugs behind one wrapper apart.
    error.__suppress_context__ = False
    entries = traceback.format_exception(type(error), error, below_guard)
    text = "".join(e if len(e) < _LONGEST_ENTRY else f"{e[:_LONGEST_ENTRY]}...\n" for e in entries)
    return f"\n === Uncaught Python exception: ===\n{text}".encode(errors="backslashreplace")
