"""Gives each process of a harness its own files, so that a fixed scratch name is not shared."""

import shutil
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from fuzzgate.engines.isolation.mirror import Mirror
from fuzzgate.engines.isolation.tmp_names import TmpNames
from fuzzgate.engines.workspace import Builder
from fuzzgate.system import process


class Isolation:
    """Several threads may use it at once."""

    def __init__(self, builder: Builder, program: Path) -> None:
        self._builder = builder
        self._tmp_names = TmpNames(builder, program)
        self._idle: deque[Mirror] = deque()
        builder.cleanup.callback(self._remove_idle)

    @contextmanager
    def around(self, command: process.Command) -> Iterator[process.Command]:
        """The command, with a working folder and a `$TMPDIR` that no other process has."""
        with self._mirror() as cwd, self._builder.scratch() as tmp:
            env = {**command.env, "PWD": str(cwd), "TMPDIR": str(tmp)}
            yield replace(command, cwd=cwd, env=self._tmp_names.moved_to(tmp, env))

    @contextmanager
    def _mirror(self) -> Iterator[Path]:
        builder = self._builder
        try:
            mirror = self._idle.pop()
        except IndexError:
            mirror = Mirror(builder.cwd, builder.checkout, builder.workspace.scratch)
        try:
            yield mirror.cwd
        finally:
            if mirror.is_untouched():
                self._idle.append(mirror)
            else:
                shutil.rmtree(mirror.home, ignore_errors=True)

    def _remove_idle(self) -> None:
        while self._idle:
            shutil.rmtree(self._idle.pop().home, ignore_errors=True)
