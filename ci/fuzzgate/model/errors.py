"""Exit codes, and the errors that carry them."""

from enum import IntEnum

FIRST_ERROR = "\n---- The first error, again ----\n"
"""In the log of a failed build, what follows this is the part to show."""


class Exit(IntEnum):
    PASS = 0
    FINDING = 1
    USAGE = 2
    UNPROVEN = 3
    PAUSED = 4


class FuzzgateError(Exception):
    """A failure that the user can act on. The message gives the cause and the next step."""

    exit_code = Exit.UNPROVEN


class UsageError(FuzzgateError):
    """Wrong usage or a bad file: nothing ran."""

    exit_code = Exit.USAGE


class ToolError(FuzzgateError):
    """A build or an engine is missing, broke, or gave no proof of its work."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


class InstallError(ToolError):
    """A download or an install failed, as it does when a package index is down."""


class DiskFull(FuzzgateError):
    """Not a `ToolError`, which callers take for an answer about a target or a commit."""


class Interrupted(BaseException):
    """The run was asked to stop. Not an `Exception`, so that no error handler swallows it."""
