"""Answers a producer's `fuzzgate repro` from the run's own build.

A second build for each input would be slow, and could replace the program that is being fuzzed.
"""

import os
import pickle
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from fuzzgate.model.errors import FuzzgateError, ToolError
from fuzzgate.runs.leg import LegRun
from fuzzgate.runs.single import Reproduction, reproduce
from fuzzgate.system import process, stop
from fuzzgate.system.files import write_atomic

VARIABLE = "FUZZGATE_REPRO_SERVER"
FOLDER = "repro"


class ReproServer:
    """A folder for each name of the leg. Only bytes come in; only the asker unpickles."""

    def __init__(self, home: Path, leg: LegRun) -> None:
        self._folder = home / FOLDER
        self._leg = leg
        for name in {leg.leg.name, leg.leg.target_name}:
            (self._folder / name).mkdir(parents=True)

    def serve(self, is_closed: Callable[[], bool]) -> None:
        while not is_closed():
            if question := next(self._folder.glob("*/*.input"), None):
                data = question.read_bytes()
                question.unlink()
                write_atomic(question.with_suffix(".answer"), pickle.dumps(self._answer(data)))
            else:
                stop.checkpoint(wait=process.TICK_SECONDS)

    def _answer(self, data: bytes) -> Reproduction | FuzzgateError:
        try:
            return reproduce(self._leg.run, self._leg.leg, data)
        except FuzzgateError as error:
            return error


def ask(name: str, data: bytes) -> Reproduction | None:
    """None unless we are a producer's command, and `name` is the target that it serves."""
    served = Path(os.environ[VARIABLE]).iterdir() if VARIABLE in os.environ else ()
    folder = next((folder for folder in served if folder.name == name), None)
    if folder is None:
        return None
    reply = folder / f"{uuid.uuid4().hex}.answer"
    write_atomic(reply.with_suffix(".input"), data)
    while not reply.exists():
        if not folder.is_dir():
            raise ToolError("the run that started this producer has ended.")
        time.sleep(process.TICK_SECONDS)
    answer: Reproduction | FuzzgateError = pickle.loads(reply.read_bytes())
    reply.unlink()
    if isinstance(answer, FuzzgateError):
        raise answer
    return answer
