"""Java, and the other languages of the JVM."""

import re

from fuzzgate.crashes import jvm_log
from fuzzgate.crashes.runtime import Runtime
from fuzzgate.model.failure import Frame
from fuzzgate.syntax import Language

_INTERNAL = re.compile(
    r"(?:javax?|jdk|sun|com\.sun|kotlin|scala|com\.code_intelligence\.jazzer|jaz)\."
    r"|org\.(?:junit|opentest4j|assertj|hamcrest)\.|.*\$\$Lambda"
)
_PACKAGE_PARTS = 3


def function_name(method: str) -> str:
    """`org.demo.Zip$Entry$1.lambda$read$0` -> `Zip.Entry.read`. Edits change the numbers."""
    words = ".".join(method.split(".")[-2:]).replace("$", ".").split(".")
    return ".".join(word for word in words if word and word != "lambda" and not word.isdigit())


def is_internal(frame: Frame) -> bool:
    return bool(_INTERNAL.match(frame.function))


def dependency(frame: Frame) -> str:
    """A trace does not name the jar, so the start of the package stands for it."""
    return ".".join(frame.module.split(".")[:_PACKAGE_PARTS])


RUNTIME = Runtime(
    readers=(jvm_log.read,),
    language=Language.JAVA,
    is_internal=is_internal,
    dependency=dependency,
    raises=re.compile(r"throw\b|assert false\b|System\.exit\("),
    asserts=re.compile(r"assert(?:\b|[A-Z])|(?:Objects\.)?requireNonNull\("),
    function_name=function_name,
    entry=re.compile(r"[\w.$]+\.fuzzerTestOneInput"),
    anonymous=re.compile(r"\$\d+\."),
    stack_overflows=("StackOverflowError",),
)
