"""Says which of the lines in `$FUZZGATE_SCRATCH/lines` each input runs, if that file exists."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import CodeType, FrameType


def around(test_one_input: Callable[[bytes], object]) -> Callable[[bytes], object]:
    wanted = Path(os.environ["FUZZGATE_SCRATCH"], "lines")
    return _Tracer(wanted, test_one_input) if wanted.exists() else test_one_input


class _Tracer:
    def __init__(self, wanted: Path, test_one_input: Callable[[bytes], object]) -> None:
        self._test_one_input = test_one_input
        # By the file's own name, since an installed copy may be what runs.
        self._wanted = {(name, line) for name, line in json.loads(wanted.read_text())}
        self._is_wanted: dict[CodeType, bool] = {}
        self._ran: set[tuple[str, int]] = set()
        self._answers = wanted.with_name("ran").open("w", buffering=1)

    def __call__(self, data: bytes) -> None:
        self._ran.clear()
        sys.settrace(self._on_call)
        try:
            with suppress(Exception):
                self._test_one_input(data)
        finally:
            sys.settrace(None)
        print(json.dumps(list(self._ran)), file=self._answers)

    def _on_call(
        self, frame: FrameType, event: str, argument: object
    ) -> Callable[..., None] | None:
        code = frame.f_code
        if code not in self._is_wanted:
            name = Path(code.co_filename).name
            self._is_wanted[code] = any((name, n) in self._wanted for _, _, n in code.co_lines())
        return self._on_line if self._is_wanted[code] else None

    def _on_line(self, frame: FrameType, event: str, argument: object) -> None:
        self._ran.add((frame.f_code.co_filename, frame.f_lineno))
