"""Says now and then that a build is still at work, and on what."""

import time

from fuzzgate.model.events import BuildOutput
from fuzzgate.reports.text import one_line

_FIRST_SECONDS, _EVERY_SECONDS = 3, 15


class BuildProgress:
    def __init__(self) -> None:
        self._doing: dict[str, str] = {}
        self._said_at: dict[str, float] = {}

    def doing(self, output: BuildOutput) -> str:
        """The latest line of the leg's build."""
        if line := output.text.rstrip().rpartition("\n")[2]:
            self._doing[output.leg] = one_line(line, 80)
        return self._doing.get(output.leg, "")

    def line(self, output: BuildOutput) -> str:
        """Empty unless it is time for one."""
        doing, now = self.doing(output), time.monotonic()
        is_due = now - self._said_at.get(output.leg, -_EVERY_SECONDS) >= _EVERY_SECONDS
        if output.seconds < _FIRST_SECONDS or not is_due:
            return ""
        self._said_at[output.leg] = now
        return f"{output.leg}: building ({output.seconds:.0f} s){f': {doing}' if doing else ''}"
