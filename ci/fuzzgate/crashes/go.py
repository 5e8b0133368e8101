"""Go."""

import re

from fuzzgate.crashes import go_log
from fuzzgate.crashes.runtime import Runtime
from fuzzgate.model.failure import Frame
from fuzzgate.syntax import Language

_MODULE = re.compile(r"/pkg/mod/([^@]+)@|(?:^|/)vendor/(.+)/[^/]+$")
# A closure's number changes when another is added above it.
_ADDED = re.compile(r"\[\.\.\.\]|[(*)]|\.(?:func|gowrap|deferwrap)\d+(?:\.\d+)*|-range\d+|-fm$")


def function_name(symbol: str) -> str:
    """`example.org/m/tar.(*Reader[...]).Next.func1` -> `tar.Reader.Next`."""
    return _ADDED.sub("", symbol.rpartition("/")[2]).replace("%2e", ".")


def dependency(frame: Frame) -> str:
    found = None if go_log.is_internal(frame) else _MODULE.search(frame.file)
    # The module cache writes a capital as `!` and the small letter.
    return re.sub(r"!(.)", lambda m: m[1].upper(), found[1] or found[2]) if found else ""


RUNTIME = Runtime(
    readers=go_log.READERS,
    language=Language.GO,
    is_internal=go_log.is_internal,
    dependency=dependency,
    raises=re.compile(r"panic\(|os\.Exit\(|\w+\.(?:Fatal|Panic|Error|Fail)(?:f|ln|Now)?\("),
    asserts=re.compile(r"(?:assert|require)\.\w+\("),
    function_name=function_name,
    titles_dependency=True,
)
