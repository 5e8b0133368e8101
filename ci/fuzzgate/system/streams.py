"""Standard output and error that never stop a run, when their reader leaves or their disk fills."""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

_READER_LEFT = (errno.EPIPE, errno.ECONNRESET, errno.EIO)
"""The last is what a terminal gives once it has been closed."""


class _Lenient(io.FileIO):
    def __init__(self, fd: int, losses: list[OSError]) -> None:
        super().__init__(fd, "w", closefd=False)
        self._losses = losses

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in _READER_LEFT and not self._losses:
                self._losses.append(error)
            return len(data)


@contextmanager
def lenient() -> Iterator[list[OSError]]:
    """Gives a list that gets the error, if standard output that someone still wanted is lost."""
    losses: list[OSError] = []
    with ExitStack() as stack:
        for stream, original, redirect, noted in (
            (sys.stdout, sys.__stdout__, redirect_stdout, losses),
            (sys.stderr, sys.__stderr__, redirect_stderr, []),
        ):
            if stream is not original:
                continue  # A program that calls us has its own use for it.
            text: TextIO
            if original is None:
                text = io.TextIOWrapper(io.FileIO(os.devnull, "w"), "utf-8", "replace")
            else:
                original.flush()
                buffer = io.BufferedWriter(_Lenient(original.fileno(), noted))
                text = io.TextIOWrapper(
                    buffer, original.encoding, original.errors, line_buffering=True
                )
            stack.callback(text.flush)
            stack.enter_context(redirect(text))
        yield losses
