"""What the engines share whose programs are built the ordinary way, without instrumentation."""

import re
import shlex
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from fuzzgate.engines.compiler_flags import SANITIZER_FLAGS
from fuzzgate.model.catalog import Target, Text

PLACE = r"\$(?:(?:OUT|WORK|SRC)\b|\{(?:OUT|WORK|SRC)\})"


class PlainTarget(Target):
    known_sanitizers = ("none", *(name for name in SANITIZER_FLAGS if name != "none"))


def _joined(value: object) -> object:
    """A list of words is the line that gives these words, with `$OUT` still a variable."""
    if not isinstance(value, list) or not all(isinstance(word, str | int) for word in value):
        return value
    return " ".join(quoted(str(word)) for word in value)


def quoted(word: str) -> str:
    pieces = filter(None, re.split(f"({PLACE})", word))
    return "".join(f'"{p}"' if re.fullmatch(PLACE, p) else shlex.quote(p) for p in pieces) or "''"


WrittenLine = Annotated[Text, BeforeValidator(_joined), AfterValidator(lambda line: line.strip())]
