"""Catches a harness's exceptions: Atheris would hide their causes, and stop at the first."""

from __future__ import annotations

import faulthandler
import mmap
import os
import traceback
from collections.abc import Callable
from pathlib import Path
from types import TracebackType

from . import stuck
from .threads import ThreadErrors

_MOST_INPUTS = 4096
_MOST_ROUTES = 64
"""For one kind of exception. A recursive parser has no end of them."""

_FRAMES_IN_KEY = 8
_CALLERS_IN_KEY = 3
_LONGEST_CHAIN = 8
_LONGEST_ENTRY = 4000

_Place = tuple[str, int, int]


def around(test_one_input: Callable[[bytes], object]) -> Callable[[bytes], None]:
    failing_inputs = Path(os.environ["FUZZGATE_SCRATCH"], "failing")
    on_error = _Collector(failing_inputs).add if failing_inputs.is_dir() else _replaying()
    threads = ThreadErrors()

    def guarded(data: bytes) -> None:
        try:
            test_one_input(data)
        except BaseException as error:
            # A thread's failure is often the reason for the harness's.
            on_error(data, threads.take() or error)
        else:
            if (in_thread := threads.take()) is not None:
                on_error(data, in_thread)

    return guarded


def around_mutator(mutate: Callable[..., bytes]) -> Callable[..., bytes]:
    # By this name in the stack, a mutator's failure is told from an input's, as it is in C.
    def LLVMFuzzerCustomMutator(*arguments: object) -> bytes:
        try:
            return mutate(*arguments)
        except BaseException as error:
            os.write(2, _report(error, error.__traceback__))
            os._exit(77)

    return LLVMFuzzerCustomMutator


def _replaying() -> Callable[[bytes, BaseException], None]:
    # A copy, in case the target closes or redirects its own.
    output = os.fdopen(os.dup(2), "wb", buffering=0)
    # Not while fuzzing, where it would keep libFuzzer from saving the input.
    faulthandler.enable(output, all_threads=False)
    stuck.report_on_signal(output)

    def report_and_exit(_: bytes, error: BaseException) -> None:
        output.write(_report(error, _below_guard(error)))
        os._exit(77)

    return report_and_exit


class _Collector:
    """Saves the first input of each route to each kind of exception, and counts the others."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._numbers: dict[object, dict[object, int]] = {}
        self._saved = 0
        # In a file, because libFuzzer ends the process without a word to Python.
        with (folder / "counts").open("w+b") as file:
            file.truncate(8 * _MOST_INPUTS)
            self._counts = memoryview(mmap.mmap(file.fileno(), 0)).cast("Q")

    def add(self, data: bytes, error: BaseException) -> None:
        chain = [(type(link), _places(link)) for link in chain_of(error)]
        kind = tuple((of_type, _telling(places)) for of_type, places in chain)
        # Where the stack runs out is chance.
        route = tuple(_route(places) for of_type, places in chain if of_type is not RecursionError)
        numbers = self._numbers.setdefault(kind, {})
        if route not in numbers and len(numbers) < _MOST_ROUTES:
            numbers[route] = self._save(data, error)
        self._counts[numbers.get(route, next(iter(numbers.values())))] += 1

    def _save(self, data: bytes, error: BaseException) -> int:
        if (number := self._saved) == _MOST_INPUTS:
            raise error
        self._saved += 1
        (self._folder / f"{number}.log").write_bytes(_report(error, _below_guard(error)))
        (self._folder / "next").write_bytes(data)
        (self._folder / "next").rename(self._folder / f"{number}.input")
        return number


def chain_of(error: BaseException) -> list[BaseException]:
    """The exception, and those that led to it."""
    chain = [error]
    while len(chain) <= _LONGEST_CHAIN:
        members = getattr(error, "exceptions", None)
        inner = error.__cause__ or error.__context__
        if isinstance(members, tuple) and members:
            inner = members[0]
        if not isinstance(inner, BaseException):
            break
        chain.append(error := inner)
    return chain


def _places(error: BaseException) -> list[_Place]:
    places = []
    entry = error.__traceback__
    while entry:
        code = entry.tb_frame.f_code
        places.append((code.co_filename, id(code), entry.tb_lasti))
        entry = entry.tb_next
    return places


def _route(places: list[_Place]) -> tuple[_Place, ...]:
    """The call sites, with each recursion collapsed."""
    route: dict[_Place, None] = {}
    for place in places:
        while place in route:
            route.popitem()
        route[place] = None
    return tuple(route)


def _telling(places: list[_Place]) -> object:
    """The innermost places, and those of each folder above: a library may be of any depth."""
    kept = places[-_FRAMES_IN_KEY:]
    counts: dict[str, int] = {}
    for number, place in enumerate(reversed(places)):
        folder = place[0].rpartition("/")[0]
        counts[folder] = counts.get(folder, 0) + 1
        if number >= _FRAMES_IN_KEY and counts[folder] <= _CALLERS_IN_KEY:
            kept.append(place)
    return frozenset(kept)


def _below_guard(error: BaseException) -> TracebackType | None:
    return error.__traceback__ and error.__traceback__.tb_next


def _report(error: BaseException, stack: TracebackType | None) -> bytes:
    # `raise ... from None` hides the cause that tells two bugs behind one wrapper apart.
    error.__suppress_context__ = False
    entries = traceback.format_exception(type(error), error, stack)
    text = "".join(e if len(e) < _LONGEST_ENTRY else f"{e[:_LONGEST_ENTRY]}...\n" for e in entries)
    return f"\n === Uncaught Python exception: ===\n{text}".encode(errors="backslashreplace")
