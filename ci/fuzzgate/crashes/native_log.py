"""Reports of the sanitizers, libFuzzer, and the C and C++ libraries."""

import re
from collections import deque
from dataclasses import replace

from fuzzgate.crashes import failure_types as types
from fuzzgate.crashes.native_stack import first_stack, stacks
from fuzzgate.crashes.symbols import function_name
from fuzzgate.crashes.text import normalize, one_line
from fuzzgate.model.failure import RSS_LIMIT, TIMEOUT, Failure, Frame, Kind, Stack

_HEADER = re.compile(
    r"(?:== ?(?:ERROR|WARNING)|WARNING(?=: Thread)): (?P<tool>\w{1,20}Sanitizer|libFuzzer): "
    r"(?P<what>.*)|: runtime error: (?P<undefined>.*)"
)
WENT_ON = re.compile(r"^(?:Executed .* in \d+ ms|Done \d+ runs|#\d+\t|Running: )", re.MULTILINE)
"""What libFuzzer prints only if the process has outlived all that stands before it."""
_SUMMARY = re.compile(r"^SUMMARY: \w+Sanitizer: ([A-Za-z][\w-]*)", re.MULTILINE)
# libFuzzer prints a short input in hex and then as text, which may resemble anything.
_INPUT_DUMP = re.compile(r"\n(?:0x[0-9a-f]{1,2},)+\n.*")
_POSITION = re.compile(r"(.+?):(\d{1,9})(?::\d+)?$")

# The start of a headline -> what it reports. Any other headline starts with its type.
_HEADLINES = {
    "timeout": (Kind.HANG, TIMEOUT),
    "out-of-memory (used": (Kind.OOM, RSS_LIMIT),
    "hard rss limit": (Kind.OOM, RSS_LIMIT),
    "specified RSS limit": (Kind.OOM, RSS_LIMIT),
    "out-of-memory": (Kind.OOM, types.OUT_OF_MEMORY),
    "out of memory": (Kind.OOM, types.OUT_OF_MEMORY),
    "allocator is out of memory": (Kind.OOM, types.OUT_OF_MEMORY),
    "requested allocation size": (Kind.OOM, types.OUT_OF_MEMORY),
    "calloc parameters overflow": (Kind.OOM, types.OUT_OF_MEMORY),
    "reallocarray parameters overflow": (Kind.OOM, types.OUT_OF_MEMORY),
    "detected memory leaks": (Kind.LEAK, types.LEAK),
    "fuzz target exited": (Kind.CRASH, types.EXIT),
    "fuzz target overwrites": (Kind.CRASH, "overwritten const input"),
    "deadly signal": (Kind.CRASH, "deadly signal"),
    "ABRT": (Kind.CRASH, types.ABORT),
    "ILL": (Kind.CRASH, "deadly signal"),
    "attempting double-free": (Kind.CRASH, "double-free"),
    "attempting free": (Kind.CRASH, "bad-free"),
    "attempting to call": (Kind.CRASH, "bad-malloc_usable_size"),
    "data race": (Kind.CRASH, "data race"),
    "thread leak": (Kind.LEAK, "thread leak"),
}
ABORTS = (types.ABORT, "deadly signal")

# For a UBSan report whose summary does not name the check.
_UNDEFINED = {
    "signed integer overflow": "signed-integer-overflow",
    "negation of": "signed-integer-overflow",
    "division by zero": "integer-divide-by-zero",
    "shift exponent": "invalid-shift-exponent",
    "left shift of": "invalid-shift-base",
    "out of bounds for type": "out-of-bounds-index",
    "null pointer": "null-pointer-use",
    "misaligned address": "misaligned-pointer-use",
    "insufficient space": "insufficient-object-size",
    "outside the range of representable": "float-cast-overflow",
}

_DECORATION = re.compile(r"[=\d ]*|\w+:DEADLYSIGNAL")
_ASSERTION = re.compile(r": Assertion [`'](.*)' failed\.$")
_ASSERTED_AT = re.compile(r"(?:^|: )([^:]+):(\d{1,9}): (.*)")
_UNCAUGHT = re.compile(
    r"terminate called after throwing an instance of '(.*)'(?:\n  what\(\): (.*))?"
    r"|terminating (?:with|due to) uncaught exception of type (.+?)(?:: (.*))?$",
    re.MULTILINE,
)
_TOO_LARGE = re.compile(
    r"std::(?:bad_alloc|bad_array_new|length_error:.*(?:vector|string|max_size))"
)
# The engine, and the scratch buffers of the C library's formatting.
_NOT_THE_PROGRAM = re.compile(r"fuzzer::|__v\w*printf|_IO_str|libc\.so")
# Room for an exception's message, between the library's last words and the report.
_LAST_WORDS = 16_000


def read_report(log: str) -> Failure | None:
    """The last report of a sanitizer or libFuzzer. What comes earlier did not end the process."""
    log = _INPUT_DUMP.sub("", log)
    for header in reversed(deque(_HEADER.finditer(log), maxlen=8)):
        before, body = log[: header.start()], log[header.end() :]
        if header["tool"]:
            return _report(header["what"], before, body)
        if failure := _undefined_behaviour(header["undefined"], before, body):
            return failure
    return None


def read_last_words(log: str) -> Failure | None:
    """A failed assertion or an uncaught exception that no stack follows."""
    return _explain_abort(log, ())


READERS = (read_report, read_last_words)


def _report(headline: str, before: str, body: str) -> Failure:
    kind, name = _classify(headline)
    message = one_line(re.split(r" at pc | \(pc | \(pid=", headline)[0])
    failure = Failure(kind, name, message, first_stack(body))
    if name in ABORTS:
        return _explain_abort(before, failure.frames) or _signal(failure)
    if name == types.STACK_OVERFLOW and not failure.frames:
        # ASan prints no stack if it overflowed while ASan was recording an allocation's.
        return replace(failure, readable=False)
    if name == RSS_LIMIT and any(frame.function == "main" for frame in failure.frames[:3]):
        # The peak had passed, and the largest block that is left is the engine's own.
        return replace(failure, frames=())
    if name == types.LEAK:
        return replace(failure, frames=_leak_stack(body))
    if name == "data race":
        accesses = [stack for above, stack in stacks(body) if " of size " in above.split(" at ")[0]]
        return replace(failure, rival=accesses[1] if len(accesses) > 1 else ())
    if name == "heap-use-after-free" and _freed_by_engine(body):
        failure = replace(failure, type=types.WILD_ACCESS)
    if access := re.match(r"\n((?:READ|WRITE) of size \d+)", body):
        return replace(failure, message=f"{message}: {access[1]}")
    return failure


def _classify(headline: str) -> tuple[Kind, str]:
    for start, meaning in _HEADLINES.items():
        if headline.startswith(start):
            return meaning
    name = re.split(r" on | in | at |[:(]", one_line(headline, 80))[0]
    return Kind.CRASH, normalize(name) or "sanitizer report"


def _signal(failure: Failure) -> Failure:
    aborted = any(frame.function in ("abort", "__GI_abort") for frame in failure.frames)
    return replace(failure, type=types.ABORT) if aborted else failure


def _leak_stack(body: str) -> Stack:
    """Leaks are listed by size, which the input decides; so choose by name instead."""

    def order(leak: tuple[str, Stack]) -> tuple[bool, list[tuple[str, int]]]:
        above, stack = leak
        return above.startswith("Indirect"), [(frame.function, frame.line) for frame in stack]

    return min(stacks(body), key=order, default=("", ()))[1]


def _freed_by_engine(body: str) -> bool:
    """A stray pointer may land in a block that the program never had."""
    freed = next((stack for above, stack in stacks(body) if above.startswith("freed by")), ())
    names = [frame.function for frame in freed]
    in_engine = any(map(_NOT_THE_PROGRAM.match, names[:3]))
    return in_engine and "LLVMFuzzerTestOneInput" not in names


def _undefined_behaviour(what: str, before: str, body: str) -> Failure | None:
    summary = _SUMMARY.search(body)
    position = _POSITION.match(before[-1000:].rpartition("\n")[2])
    guess = next((name for text, name in _UNDEFINED.items() if text in what), "")
    frames = first_stack(body[: summary.start()] if summary else body)
    if not (summary or frames or (position and guess)):
        return None  # A program may well print "runtime error" itself.
    if not frames and position:
        frames = (Frame("", position[1], int(position[2])),)
    name = summary[1] if summary else "undefined-behavior"
    if name == "undefined-behavior":
        name = guess or name
    return Failure(Kind.CRASH, one_line(name, 80), one_line(what), frames)


def _explain_abort(before: str, frames: Stack) -> Failure | None:
    """Why the C or C++ library aborted, if it said so."""
    before = before[-_LAST_WORDS:]
    lines = [line[-2000:] for line in before.split("\n") if not _DECORATION.fullmatch(line)]
    # Without a stack to confirm it, the words count only if little but a shell's remark follows.
    reach = 1 if frames and not any("assert" in frame.function for frame in frames) else 3
    for line in reversed(lines[-reach:]):
        if asserted := _ASSERTION.search(line):
            return _assertion(asserted[1], line[: asserted.start()], frames)
    thrown = deque(_UNCAUGHT.finditer(before), maxlen=1)
    # A stack that does not pass through the C++ library shows that the words were noise.
    if thrown and (not frames or any(map(_is_cxx_library, frames))):
        found = thrown[0]
        return _exception(found[1] or found[3] or "", found[2] or found[4] or "", frames)
    return None


def _is_cxx_library(frame: Frame) -> bool:
    return "c++" in frame.module or "terminate" in frame.function


def _assertion(condition: str, place: str, frames: Stack) -> Failure:
    if at := _ASSERTED_AT.search(place):
        frames = _with_frame(frames, Frame(at[3], at[1], int(at[2])))
    condition = one_line(condition)
    return Failure(Kind.CRASH, types.ASSERTION, condition, frames, identity=condition)


def _with_frame(frames: Stack, asserting: Frame) -> Stack:
    """An optimizer may merge two assertions' calls and lose the line, which the message has."""
    if not frames:
        return (asserting,)
    name = function_name(asserting.function)
    for index, frame in enumerate(frames):
        if frame.file and function_name(frame.function) == name:
            return (*frames[:index], replace(frame, line=asserting.line), *frames[index + 1 :])
    return frames


def _exception(thrown: str, what: str, frames: Stack) -> Failure:
    name = one_line(function_name(thrown[:1000]), 120)
    if _TOO_LARGE.match(f"{name}:{what}"):
        return Failure(Kind.OOM, types.OUT_OF_MEMORY, one_line(f"{name}: {what}"), frames)
    # Once the stack is unwound it no longer shows the throw, and only the message is left.
    unwound = not any(frame.function == "__cxa_throw" for frame in frames)
    identity = normalize(what) if unwound else ""
    return Failure(Kind.CRASH, types.UNCAUGHT + name, one_line(what), frames, identity=identity)
