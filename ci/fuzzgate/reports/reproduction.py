"""A finding's input, and the command that shows its failure again."""

import base64
import gzip
import os
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass

from fuzzgate.model.errors import ToolError
from fuzzgate.model.report import Finding
from fuzzgate.system.files import sha256

MAX_INLINE_BYTES = 4096
_MAX_COMPRESSED_FROM = 1000 * MAX_INLINE_BYTES
"""gzip shrinks nothing by much more than this factor."""

Evidence = Callable[[str], bytes]
"""Reads a file of the report's folder."""


@dataclass(frozen=True)
class Reproduction:
    """For a reader who has a clone of the repository, and nothing of the run."""

    data: bytes | None
    command: str
    """Empty if the input alone does not show the failure."""
    needs_report: bool
    """The command reads the input from the report's folder."""


def reproduction_of(finding: Finding, evidence: Evidence) -> Reproduction:
    worst, data = finding.occurrences[0], input_of(finding, evidence)
    if worst.command and data is not None and (command := with_input(worst.leg, data)):
        return Reproduction(data, command, needs_report=False)
    return Reproduction(data, in_any_clone(worst.command), needs_report=bool(worst.command))


def input_of(finding: Finding, evidence: Evidence) -> bytes | None:
    """Only the very bytes that the report vouches for, which a private one never does."""
    data = read(evidence, finding.input)
    return data if data is not None and sha256(data) == finding.occurrences[0].sha256 else None


def read(evidence: Evidence, name: str | None) -> bytes | None:
    try:
        return evidence(name) if name else None
    except (ToolError, OSError):
        return None


def with_input(leg: str, data: bytes) -> str:
    """A command that holds the input itself. Empty if that is too large."""
    repro = in_any_clone(f"fuzzgate repro {shlex.quote(leg)} ")
    if len(data) <= MAX_INLINE_BYTES:
        return f"{repro}--base64 {_encoded(data)}"
    # What overflows a stack or a counter is large, but mostly one piece repeated.
    if (
        len(data) <= _MAX_COMPRESSED_FROM
        and len(packed := gzip.compress(data, 6, mtime=0)) <= MAX_INLINE_BYTES
    ):
        return f"echo {_encoded(packed)} | base64 -d | gunzip | {repro}-"
    return ""


def as_typed(command: str) -> str:
    """For whoever started this run. If they came through nox, they may have no `fuzzgate`."""
    return _through(os.environ.get("FUZZGATE_NOX"), command)


def in_any_clone(command: str) -> str:
    """For another machine, on which nothing was installed for this repository."""
    return as_typed(_through(os.environ.get("FUZZGATE_NOX_ANYWHERE"), command))


def _through(nox: str | None, command: str) -> str:
    if nox and (words := re.match(r"fuzzgate (repro|smoke|quarantine|bisect) ", command)):
        return f"{nox} -s fuzz_{words[1]} -- {command[words.end() :]}"
    return command


def _encoded(data: bytes) -> str:
    return shlex.quote(base64.b64encode(data).decode())
