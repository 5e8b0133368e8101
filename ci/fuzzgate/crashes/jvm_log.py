"""Jazzer's findings, and the JVM's stack traces and thread dumps."""

import re
from collections import deque
from dataclasses import dataclass, field, replace

from fuzzgate.crashes import failure_types as types
from fuzzgate.crashes import native_log
from fuzzgate.crashes.text import normalize, one_line
from fuzzgate.model.failure import Failure, Frame, Kind, Stack

FINDING = "== Java Exception: "

_UNCAUGHT = re.compile(r'^Exception in thread "[^"\n]{0,200}" ', re.MULTILINE)
# A loader and a module come before the class in an exception, and before the file in a dump.
_FRAME = re.compile(
    r"\tat (?:[^/( ]*/){0,2}?(?P<owner>[\w.$-]+(?:/0x[0-9a-f]+)?)\.(?P<method>[^.(/]+)"
    r"\((?:[^/()]*/)?(?P<file>[^:/()]*)(?::(?P<line>\d{1,9}))?\)"
)
_MORE = re.compile(r"\t\.\.\. (\d{1,9}) more")
_MAIN_THREAD = re.compile(r'^(?:Thread\[(?:#\d+,)?main,.*|"main" .*)\n((?:[ \t].*\n)+)', re.M)
_FATAL = re.compile(r"^#  (SIG[A-Z]+) \(0x", re.MULTILINE)
_DETECTED = "FuzzerSecurityIssue"
_CHAIN_END = 16
_MAX_FRAMES = 2048


def read(log: str) -> Failure | None:
    """The last report. An exception that the run outlived did not end it."""
    _, finding, text = log.rpartition(FINDING)
    if not finding and (uncaught := deque(_UNCAUGHT.finditer(log), maxlen=1)):
        finding, text = uncaught[0][0], log[uncaught[0].end() :]
    # Only what follows the stack counts, because a message may quote any input.
    went_on = native_log.WENT_ON.search(text.rpartition("\n\tat ")[2])
    if report := native_log.read_report(text):
        if report.kind is Kind.HANG:
            return replace(report, frames=next(iter(main_stacks(text)[-1:]), ()), runtime="jvm")
        if report.type != types.EXIT or not finding or went_on:
            return report
    if fatal := _FATAL.search(text):
        return Failure(Kind.CRASH, f"{fatal[1]} in the JVM", runtime="jvm", readable=False)
    return _read_chain(text) if finding and not went_on else None


def main_stacks(log: str) -> list[Stack]:
    """The main thread's stack in each dump of all threads."""
    return [
        tuple(_frame(found) for found in _FRAME.finditer(block))[:_MAX_FRAMES]
        for block in _MAIN_THREAD.findall(log)
    ]


def _frame(found: re.Match[str]) -> Frame:
    package = found["owner"].rpartition(".")[0]
    # A trace has only the file's name; its package says which folder it is in.
    file = "/".join([*filter(None, package.split(".")), found["file"]])
    known = "." in found["file"]
    function = f"{found['owner']}.{found['method']}"
    return Frame(function, file if known else "", int(found["line"] or 0), module=package)


@dataclass
class _Printed:
    headline: str
    frames: list[Frame] = field(default_factory=list)

    @property
    def type(self) -> str:
        return one_line(re.split(r"[.$]", self.headline.partition(":")[0])[-1], 120)

    @property
    def message(self) -> str:
        return one_line(self.headline.partition(":")[2])


def _split_chain(text: str) -> list[_Printed]:
    """From the outermost exception to its first cause. Suppressed ones are indented further."""
    headline, *lines = text.partition("\nDEDUP_TOKEN: ")[0].split("\n")
    chain = [_Printed(headline)]
    for line in lines:
        last = chain[-1]
        if line.startswith("Caused by: ") and (last.frames or last.type.startswith(_DETECTED)):
            chain.append(_Printed(line.removeprefix("Caused by: ")))
        elif len(last.frames) >= _MAX_FRAMES:
            continue
        elif found := _FRAME.match(line):
            last.frames.append(_frame(found))
        elif (more := _MORE.match(line)) and chain[1:]:
            last.frames += chain[-2].frames[-int(more[1]) :]
    return chain


def _read_chain(text: str) -> Failure | None:
    chain = _split_chain(text)
    del chain[_CHAIN_END:-_CHAIN_END]
    failure = None
    for printed in reversed(chain):
        failure = _link(printed, failure)
    return failure if failure and failure.type else None


def _link(printed: _Printed, cause: Failure | None) -> Failure:
    frames = tuple(printed.frames)
    if not printed.type.startswith(_DETECTED):
        kind = Kind.OOM if printed.type == "OutOfMemoryError" else Kind.CRASH
        kind = Kind.OOM if cause and cause.kind is Kind.OOM else kind
        return Failure(kind, printed.type, printed.message, frames, "jvm", cause=cause)
    if cause and printed.message.startswith(("Stack overflow", "Out of memory")):
        return cause
    # What a detector saw is the bug, whichever exception led it there.
    name = normalize(printed.message.partition(":")[0])[:60] or printed.type
    message = f"{printed.message} ({printed.type})".lstrip()
    return Failure(Kind.CRASH, name, message, frames or (cause.frames if cause else ()), "jvm")
