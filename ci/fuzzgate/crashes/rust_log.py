"""Rust's panics and last words, and the sanitizers' reports on Rust code."""

import re
from collections import deque
from dataclasses import replace

from fuzzgate.crashes import failure_types as types
from fuzzgate.crashes import native_log
from fuzzgate.crashes.native_stack import MAX_FRAMES, stacks
from fuzzgate.crashes.text import one_line
from fuzzgate.model.failure import Failure, Frame, Kind, Stack

_PLACE = r"(?P<file>[^\n]{1,1000}?):(?P<line>\d{1,9}):(?P<column>\d{1,9})"
_THREAD = re.compile(r"thread '[^'\n]{0,200}'(?: \(\d+\))? panicked at ")
_PANIC_FORMATS = (
    re.compile(rf"(?!'){_PLACE}:\n(?P<message>.*(?:\n +(?:left|right): .*){{0,2}})"),
    re.compile(rf"'(?P<message>(?s:.{{0,4000}}?))', {_PLACE}$", re.MULTILINE),  # Before 1.73.
)
_LAST_WORDS = re.compile(
    r"memory allocation of \d+ bytes failed|thread '[^'\n]{0,200}'(?: \(\d+\))? has overflowed its"
    r" stack"
)
_BACKTRACE = re.compile(r"^stack backtrace:\n((?: .*\n)+)", re.MULTILINE)
_BACKTRACE_FRAME = re.compile(
    r"^ +\d+: +(?:0x[0-9a-f]+ - )?(.*)\n(?: +at (?:\./)?(.{1,1000}?):(\d{1,9})(?::\d+)?$)?", re.M
)
_STANDARD_LIBRARY = re.compile(
    r"/rustc/|/rust/deps/|/usr/src/rustc-|library/(?:core|std|alloc)/src/|.*/lib/rustlib/"
)
_UNWOUND = "fuzzgate: a panic unwound from here:"

UNWRAP_NONE, UNWRAP_ERROR, PANIC = "unwrap of None", "unwrap of Err", "panic"
UNEQUAL, EQUAL = "failed assert_eq!", "failed assert_ne!"

# The start of a panic's message -> its type. The rest of a message depends on the input.
_PANICS = {
    r"called `Option::unwrap\(\)`": UNWRAP_NONE,
    r"called `Result::unwrap\(\)`": UNWRAP_ERROR,
    r"assertion (?:failed: `\(|`)left == right": UNEQUAL,
    r"assertion (?:failed: `\(|`)left != right": EQUAL,
    r"assertion failed: ": types.ASSERTION,
    r"index out of bounds": "index out of bounds",
    # One bad range fails in any of these ways, as the input has it.
    r"range (?:start|end) index|slice index starts|(?:start |end )?byte index|begin (?:<=|>) end"
    r"|byte range starts": "bad slice range",
    r"attempt to (?:divide by zero|calculate the remainder with a divisor)": "division by zero",
    r"attempt to [a-z ]+ with overflow": "arithmetic overflow",
    r"capacity overflow": types.OUT_OF_MEMORY,
    r"internal error: entered unreachable code": "unreachable code",
    r"not (?:yet )?implemented": "unimplemented code",
    r"(?:RefCell )?already (?:mutably )?borrowed": "borrow conflict",
    r"unsafe precondition|misaligned pointer deref|null pointer deref": "undefined behaviour",
}
# Each of these on a line is a bug of its own. Several indexes on a line share one missing check.
_DELIBERATE = (UNWRAP_NONE, UNWRAP_ERROR, PANIC, UNEQUAL, EQUAL, types.ASSERTION)


def read(log: str) -> Failure | None:
    """The report that ends the log, explained by what Rust said just before it."""
    report = native_log.read_report(log)
    if report is None or report.type in native_log.ABORTS:
        frames = report.frames if report else ()
        if report and (unwound := _unwound_panic(log, frames)):
            frames = unwound
            report = Failure(Kind.CRASH, PANIC, "the panic hook printed no message", frames)
        said = log if any("begin_unwind" in frame.function for frame in frames) else _lately(log)
        report = _last_words(said, frames) or _panic(said, frames) or report
    report = report or native_log.read_last_words(log)
    if report is None:
        return None
    return replace(report, frames=_mark(report.frames), rival=_mark(report.rival), runtime="rust")


def _unwound_panic(log: str, abort: Stack) -> Stack:
    """Where the panic began, if the process aborted because one came to the end of Rust code."""
    caller = next((f.function for f in _mark(abort) if f.file.endswith(".rs")), "")
    is_caught = caller.endswith(("test_input_wrap", "LLVMFuzzerTestOneInput"))
    if not is_caught and not any("panic_cannot_unwind" in frame.function for frame in abort):
        return ()
    panics = [stack for above, stack in stacks(log) if above == _UNWOUND]
    first_thrown = (s for s in panics[::-1] if not any("resume_unwind" in f.function for f in s))
    return next(first_thrown, ())


def _lately(log: str) -> str:
    """Without the panics that the run outlived."""
    return log[max((found.end() for found in native_log.WENT_ON.finditer(log)), default=0) :]


def _last_words(said: str, frames: Stack) -> Failure | None:
    found = _LAST_WORDS.search(said)
    if not found:
        return None
    if found[0].startswith("memory"):
        return Failure(Kind.OOM, types.OUT_OF_MEMORY, found[0], frames or _backtrace(said))
    return Failure(Kind.CRASH, types.STACK_OVERFLOW, "the stack overflowed", frames)


def _panic(said: str, frames: Stack) -> Failure | None:
    """The last panic, unless that one only reports that an earlier one could not unwind."""
    for start in reversed(deque(_THREAD.finditer(said), maxlen=8)):
        found = next(filter(None, (form.match(said, start.end()) for form in _PANIC_FORMATS)), None)
        if found and not found["message"].startswith(("panic in a ", "panic during ")):
            return _explain(found, frames or _backtrace(said[found.end() :]))
    return None


def _explain(panic: re.Match[str], frames: Stack) -> Failure:
    message = one_line(panic["message"])
    name = next((name for start, name in _PANICS.items() if re.match(start, message)), PANIC)
    if name == types.ASSERTION:
        message = message.removeprefix("assertion failed: ")
    column = int(panic["column"]) if name in _DELIBERATE else 0
    place = Frame("", panic["file"], int(panic["line"]), column=column)
    kind = Kind.OOM if name == types.OUT_OF_MEMORY else Kind.CRASH
    return Failure(kind, name, message, _from_place(frames, place))


def _from_place(frames: Stack, place: Frame) -> Stack:
    """The stack from the line that the panic blames.

    That line is exact where the optimizer has merged two panics' code, and it passes over
    functions that are marked `#[track_caller]`.
    """
    if not frames:
        return (place,)
    ending = "/" + re.sub(r"^(?:\.{0,2}/)+", "", place.file)
    in_file = [index for index, frame in enumerate(frames) if f"/{frame.file}".endswith(ending)]
    if not in_file or _STANDARD_LIBRARY.match(place.file):
        return frames
    # A relative name such as src/lib.rs also fits the engine's panic hook.
    in_file = [index for index in in_file if "libfuzzer-sys" not in frames[index].file]
    exact = (index for index in in_file if frames[index].line == place.line)
    lineless = (index for index in in_file if not frames[index].line)
    for index in (*exact, *lineless, *in_file):
        return (replace(frames[index], line=place.line, column=place.column), *frames[index + 1 :])
    return frames


def _backtrace(text: str) -> Stack:
    block = _BACKTRACE.search(text)
    found = _BACKTRACE_FRAME.findall(block[1])[:MAX_FRAMES] if block else []
    return tuple(Frame(function, file, int(line or 0)) for function, file, line in found)


def _mark(frames: Stack) -> Stack:
    return tuple(map(mark_standard_library, frames))


def mark_standard_library(frame: Frame) -> Frame:
    """Its source is not on this machine, and its src/fmt.rs must not pass for the user's."""
    if not _STANDARD_LIBRARY.match(frame.file):
        return frame
    return Frame(frame.function, "", frame.line, module=f"rust:{frame.file.split('library/')[-1]}")
