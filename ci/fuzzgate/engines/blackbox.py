"""Running and reading a program that was not built for a fuzzer, in a language we are not told."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from fuzzgate import crashes
from fuzzgate.crashes.runtimes import RUNTIMES
from fuzzgate.crashes.text import one_line, plain
from fuzzgate.engines.sanitizers import BLACK_BOX, sanitizer_environment
from fuzzgate.engines.symbolizer import Symbolizer
from fuzzgate.engines.workspace import Builder
from fuzzgate.model.errors import ToolError
from fuzzgate.model.failure import RSS_LIMIT, TIMEOUT, Failure, Kind
from fuzzgate.system.process import Finished

_HEAD_CHARACTERS = 2000
_LAST_LINES = 5
_GIST_WORDS = 8


def environment(builder: Builder) -> dict[str, str]:
    """Makes runtimes print a stack, and a sanitizer's report end in a signal."""
    defaults = {"PYTHONFAULTHANDLER": "1", "PYTHONHASHSEED": "0", "RUST_BACKTRACE": "1"}
    return sanitizer_environment(builder.environment(defaults), BLACK_BOX)


def legible(builder: Builder, log: str) -> str:
    """With the raw frames of a sanitizer named, if a symbolizer is installed."""
    if "+0x" in log:
        with suppress(ToolError):
            return Symbolizer.of(builder.workspace).symbolize(log)
    return log


def known_report(log: str) -> Failure | None:
    """What any runtime makes of the log. One that finds a stack knows best."""
    reports = [report for runtime in RUNTIMES if (report := crashes.parse(log, runtime))]
    return max(reports, key=lambda report: bool(report.frames), default=None)


def limit_failure(done: Finished, timeout: float, memory_mb: int) -> Failure | None:
    if done.out_of_memory:
        return Failure(Kind.OOM, RSS_LIMIT, f"used {done.peak_mb} MB; the limit is {memory_mb} MB")
    if done.timed_out:
        return Failure(Kind.HANG, TIMEOUT, f"still running after {timeout:g} s")
    return None


def bare_failure(returncode: int, log: str, data: bytes) -> Failure:
    """A death with no report, told from others by its last words if it chose to die."""
    failure = replace(crashes.exit_failure(returncode, log), readable=True)
    if returncode < 0 and "SIGABRT" not in failure.type:
        return failure
    lines = plain(log[-20_000:]).rstrip().split("\n")[-_LAST_LINES:]
    return replace(failure, identity=next(filter(None, (gist(s, data) for s in lines[::-1])), ""))


def gist(message: str, data: bytes) -> str:
    """The words of a message that are the program's own, and not an echo of its input."""
    words = re.findall(r"(?<![<\w])[A-Za-z_]{3,}(?![>\w])", crashes.normalize(message))
    echoed = data.lower()
    return " ".join([word for word in words if word.lower().encode() not in echoed][:_GIST_WORDS])


def labelled(failure: Failure, label: str) -> Failure:
    """With no stack, the command that failed is part of which bug it is."""
    if failure.frames or not label:
        return failure
    return replace(failure, identity=": ".join(filter(None, [one_line(label), failure.identity])))


def ending(argv: Iterable[str], done: Finished) -> Mapping[str, object]:
    """How a process ended, as a finding's provenance."""
    stopped = done.timed_out or done.out_of_memory
    return {
        "argv": list(argv),
        "exit_code": None if stopped else done.returncode,
        "stderr_head": done.log[:_HEAD_CHARACTERS],
    }
