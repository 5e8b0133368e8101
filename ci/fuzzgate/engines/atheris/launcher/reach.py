"""Lists the imported modules and the files that run, if `$FUZZGATE_SCRATCH/reach` exists."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import FrameType, FunctionType, ModuleType

_IS_FUNCTION = 1
"""`CO_OPTIMIZED`, which the body of a module or of a class lacks."""

_NOT_ITS_OWN = (ModuleType, FunctionType, type, str, bytes, int, float, tuple, type(None))


def around(test_one_input: Callable[[bytes], object]) -> Callable[[bytes], object]:
    folder = Path(os.environ["FUZZGATE_SCRATCH"], "reach")
    return _Tracer(folder, test_one_input) if folder.is_dir() else test_one_input


class _Tracer:
    def __init__(self, folder: Path, test_one_input: Callable[[bytes], object]) -> None:
        self._folder = folder
        self._test_one_input = test_one_input
        self._executed: set[str] = set()
        self._listed = 0
        # A module may do its work through an object that it made as it was imported: a compiled
        # pattern, a grammar, or a schema whose methods are a library's.
        self._makers: dict[int, list[str]] = {}
        for file, module in _modules():
            for value in list(vars(module).values()):
                is_class = issubclass(type(value), type) and _defines(module, value)
                if is_class or not issubclass(type(value), _NOT_ITS_OWN):
                    self._makers.setdefault(id(value), []).append(file)
        threading.setprofile(self._note)

    def __call__(self, data: bytes) -> None:
        sys.setprofile(self._note)
        try:
            self._test_one_input(data)
        finally:
            sys.setprofile(None)
        if self._listed != (count := len(self._executed) + len(sys.modules)):
            self._listed = count
            self._write("executed", list(self._executed))
            self._write("imported", [file for file, _ in _modules()])
            (self._folder / "maps").write_bytes(Path("/proc/self/maps").read_bytes())

    def _note(self, frame: FrameType, event: str, argument: object) -> None:
        code = frame.f_code
        if event == "c_call":
            receiver = getattr(argument, "__self__", None)
        elif event == "call" and code.co_flags & _IS_FUNCTION:
            self._executed.add(code.co_filename)
            receiver = frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None
        else:
            return
        self._executed.update(self._makers.get(id(receiver), ()))
        self._executed.update(self._makers.get(id(type(receiver)), ()))

    def _write(self, name: str, files: list[str]) -> None:
        (self._folder / name).write_bytes(b"\0".join(map(os.fsencode, files)))


def _defines(module: ModuleType, value: object) -> bool:
    return getattr(value, "__module__", None) == vars(module).get("__name__")


def _modules() -> list[tuple[str, ModuleType]]:
    loaded = [module for module in list(sys.modules.values()) if type(module) is ModuleType]
    return [(file, m) for m in loaded if isinstance(file := vars(m).get("__file__"), str)]
