"""Python."""

import re

from fuzzgate.crashes import python_log
from fuzzgate.crashes.runtime import Runtime
from fuzzgate.model.failure import Frame
from fuzzgate.syntax import Language

_PACKAGE = re.compile(r"(?:^|/)(?:site-packages|dist-packages|_?vendor(?:ed)?|third_party)/(\w+)")
_INTERNAL_FILE = re.compile(r"^<|/lib(?:64)?/(?:python|pypy)3[\d.]*t?/")


def dependency(frame: Frame) -> str:
    found = _PACKAGE.search(frame.file)
    return found[1] if found else ""


def is_internal(frame: Frame) -> bool:
    if python_log.is_launcher(frame):
        return True
    package = dependency(frame)
    return package == "atheris" if package else bool(_INTERNAL_FILE.search(frame.file))


RUNTIME = Runtime(
    readers=python_log.READERS,
    language=Language.PYTHON,
    is_internal=is_internal,
    dependency=dependency,
    raises=re.compile(r"raise\b|assert (?:False|0)\b|(?:sys\.exit|os\.abort|os\._exit|exit)\("),
    asserts=re.compile(r"assert\b"),
    declared_name=lambda function: ".".join(function.path),
    stack_overflows=("RecursionError",),
)
