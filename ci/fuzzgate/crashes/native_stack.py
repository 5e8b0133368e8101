"""The stack traces that the sanitizers print."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile

from fuzzgate.model.failure import Frame, Stack

# Deeper than any stack that a sanitizer prints, even with inlined frames added.
MAX_FRAMES = 1024
_MAX_FRAME_TEXT = 4000

_STACK = re.compile(r"(?:^ {1,8}#\d{1,4} .*\n?)+", re.MULTILINE)
_PREFIX = re.compile(r" *#\d+ +(?:0x[0-9a-f]+ *)?(?:in )?")
_MODULE = re.compile(r"\(([^()]*)\+(0x[0-9a-f]+)\)$")
_LINE = re.compile(r":(\d{1,9})(?::(\d{1,9}))?$")
# Above those that call back, a frame may be the program's.
_INTERCEPTOR = re.compile(r"_+interceptor_(?!qsort|bsearch|pthread|_*cxa_|raise|abort)")
_UNKNOWN = ("", "??", "<null>")


def stacks(text: str) -> Iterator[tuple[str, Stack]]:
    """Each stack in the text, with the line above it."""
    for block in _STACK.finditer(text):
        above = text[max(block.start() - 300, 0) : block.start()].rstrip("\n")
        lines = block[0].rstrip("\n").split("\n")[:MAX_FRAMES]
        yield (
            above.rpartition("\n")[2],
            _from_interceptor(tuple(takewhile(_is_below_main, map(_frame, lines)))),
        )


def first_stack(text: str) -> Stack:
    return next((stack for _, stack in stacks(text)), ())


def _from_interceptor(stack: Stack) -> Stack:
    """Without the sanitizer's own frames above its stand-in for a routine of the C library."""
    lineless = takewhile(lambda frame: not frame.line, stack)
    found = [index for index, frame in enumerate(lineless) if _INTERCEPTOR.match(frame.function)]
    return stack[max(found, default=0) :]


def _is_below_main(frame: Frame) -> bool:
    """Under libFuzzer, `main` is the engine's."""
    return not frame.function.startswith("fuzzer::FuzzerDriver")


@lru_cache(maxsize=4096)
def _frame(line: str) -> Frame:
    text = _PREFIX.sub("", line[:_MAX_FRAME_TEXT], count=1).partition(" (BuildId: ")[0].strip()
    module = offset = ""
    if found := _MODULE.search(text, max(text.rfind("("), 0)):
        module, offset, text = found[1], found[2], text[: found.start()].rstrip()
    number = _LINE.search(text, max(len(text) - 24, 0))
    function, file = _split_file(text[: number.start()] if number else text, bool(number))
    if function in _UNKNOWN or function == "(<unknown module>)":
        function = f"{module.rpartition('/')[2]}+{offset}" if module else ""
    row, column = map(int, number.groups("0")) if number else (0, 0)
    return Frame(function, "" if file in _UNKNOWN else file, row, module, call_column=column)


def _split_file(text: str, has_line: bool) -> tuple[str, str]:
    # Both a C++ name and a path may hold spaces, but only a path starts with a slash.
    function, slash, rest = text.partition(" /")
    if slash:
        return function, "/" + rest
    function, _, file = text.rpartition(" ")
    is_file = has_line or file in _UNKNOWN or ("." in file and not file.endswith((")", "]")))
    return (function, file) if function and is_file else (text, "")
